import os
import shutil
from itertools import pairwise
from pathlib import Path

import pytest

from crnn import CrnnError, Recognizer
from crnn.data.lmdb_writer import LmdbWriter
from crnn.data.sources import open_source
from crnn.labelling.lines import Lines
from crnn.labelling.store import Decision, Store
from crnn.labelling.worklist import Change
from crnn.reading.reader import Reader
from tests.drawing import typed

RELEASED = Path(__file__).parent / "released"  # What the second release wrote for its lines.lmdb.
DATABASE = Path(__file__).parent.parent / "released" / "v2" / "lines.lmdb"


@pytest.fixture
def folder(tmp_path):
    (folder := tmp_path / "lines").mkdir()
    for name, text in zip("abc", ["天气很好", "ABC123", "欢迎光临"], strict=True):
        typed(text).save(folder / f"{name}.png")
    return folder


def opened(data, output):
    """The store, and its decisions in the data's order."""
    store = Store(lines := Lines(data, output))
    return store, [tuple(store[line]) for line in lines.ids]


def confirm(data, output, texts):
    lines = Lines(data, output)
    Store(lines).record({lines.ids[place]: Decision("confirmed", text) for place, text in texts.items()})


def reversed_copy(database, path):
    source = open_source(database)
    with LmdbWriter(path) as writer:
        for index in reversed(range(len(source))):
            writer.add(source.image_bytes(index), source.label(index))
    return path


def test_near_copies_do_not_come_in_a_row_and_a_broken_image_says_why(server, tmp_path):
    for place, text in enumerate(["联系电话1", "联系电话2", "联系电话3", "欢迎光临", "天气很好", "下午开会"]):
        typed(text).save(tmp_path / f"{place}.png")
    (tmp_path / "broken.png").write_text("junk")
    worklist = server.start(tmp_path)
    lines = [worklist.describe(line) for line in worklist.next_lines("doubtful", "", [], 20)]
    assert len(lines) == 7 and [line["title"] for line in lines if line["error"]] == ["broken.png"]
    assert lines[0]["confidence"] == min(line["confidence"] for line in lines if not line["error"])
    assert not any(one["text"][:4] == other["text"][:4] for one, other in pairwise(lines[:4]))


def test_an_output_inside_the_folder_is_no_source_and_edits_by_hand_are_kept(server, folder):
    server.output = output = folder / "out.tsv"
    confirm(folder, output, {0: "甲"})
    worklist = server.start(folder)
    assert not worklist.lines.source and worklist.progress()["confirmed"] == 1
    output.write_text("a.png\t改过\r\nelsewhere.png\t丙\r\n", encoding="utf-16")
    worklist.decide([Change(worklist.lines.ids[1], Decision(), Decision("confirmed", " 乙 "))])
    assert output.read_text("utf-8") == "a.png\t改过\nelsewhere.png\t丙\nb.png\t乙\n"


def test_a_spreadsheets_quotes_are_no_part_of_a_label_but_typed_ones_are(folder, tmp_path):
    confirm(folder, output := tmp_path / "out.tsv", {0: "1,200", 1: '"甲""乙"'})
    assert [text for _, text in opened(folder, output)[1]] == ["1,200", '"甲""乙"', ""]
    output.write_text('lines/a.png\t"1,200"\r\nlines/b.png\t"""乙"""\r\nlines/c.png\t"3,4"\r\n', "gb18030")
    assert [text for _, text in opened(folder, output)[1]] == ["1,200", '"乙"', "3,4"]
    assert open_source(output).label(0) == "1,200"


def test_the_source_is_never_the_output(tmp_path):
    (tmp_path / "list.txt").write_text("a.png x\n")
    with pytest.raises(CrnnError, match="the data itself"):
        Lines(tmp_path / "list.txt", tmp_path / "list.txt")


@pytest.mark.parametrize("was_an_output", [False, True])
@pytest.mark.parametrize(
    "text", ["name\tsalary\n张三\t100\n", "val/a.png\t甲\n", "lines/a.png\t甲\t0.9\n", "some notes\n"]
)
def test_an_unrelated_file_is_left_alone(folder, tmp_path, text, was_an_output):
    output = tmp_path / "other.tsv"
    if was_an_output:
        confirm(folder, output, {1: "乙"})
    output.write_text(text, "utf-8")
    before = {file: file.read_bytes() for file in tmp_path.glob("*other*")}
    with pytest.raises(CrnnError, match="left alone"):
        opened(folder, output)
    assert before == {file: file.read_bytes() for file in tmp_path.glob("*other*")}


def test_one_output_collects_several_folders(folder, tmp_path):
    (more := tmp_path / "more").mkdir()
    typed("另外").save(more / "a.png")
    confirm(folder, output := tmp_path / "out.tsv", {0: "甲"})
    confirm(more, output, {0: "乙"})
    assert output.read_text("utf-8") == "lines/a.png\t甲\nmore/a.png\t乙\n"


@pytest.mark.parametrize("path", ["./lines/b.png", "lines\\b.png", ".\\lines\\..\\lines//b.png", "{}/b.png"])
def test_a_path_names_its_line_however_it_is_spelt(folder, tmp_path, path):
    (output := tmp_path / "out.tsv").write_text(f"{path.format(folder)}\t乙\n", "utf-8")
    assert opened(folder, output)[1] == [("open", ""), ("confirmed", "乙"), ("open", "")]
    confirm(folder, output, {1: "改"})
    assert output.read_text("utf-8") == f"{path.format(folder)}\t改\n"


def test_a_label_follows_its_image_and_never_passes_to_another(folder, tmp_path):
    confirm(folder, output := tmp_path / "out.tsv", {0: "甲", 1: "乙", 2: "丙"})
    (folder / "b.png").rename(folder / "d.png")
    (folder / "a.png").rename(folder / "b.png")
    typed("别的").save(folder / "c.png")
    assert opened(folder, output)[1] == [("confirmed", "甲"), ("open", ""), ("confirmed", "乙")]
    assert output.read_text("utf-8") == "lines/b.png\t甲\nlines/d.png\t乙\n"
    outdated = (tmp_path / "out.tsv.outdated").read_bytes()
    assert outdated.decode() == "lines/c.png\t丙\n"
    output.write_bytes(output.read_bytes() + outdated)
    assert opened(folder, output)[1][1] == ("confirmed", "丙")


def test_identical_images_are_labelled_once_and_each_gets_a_row(folder, tmp_path):
    shutil.copy(folder / "a.png", folder / "z.png")
    confirm(folder, output := tmp_path / "out.tsv", {0: "甲"})
    assert len(Lines(folder, output).by_id) == 3
    assert output.read_text("utf-8") == "lines/a.png\t甲\nlines/z.png\t甲\n"


@pytest.mark.parametrize("has_state", [True, False])
@pytest.mark.parametrize("is_repacked", [False, True])
def test_a_released_output_opens_whole(tmp_path, is_repacked, has_state):
    home = shutil.copytree(RELEASED, tmp_path / "home")
    data, output = home / "lines.lmdb", home / "labels.tsv"
    reversed_copy(DATABASE, data) if is_repacked else shutil.copytree(DATABASE, data)
    if not has_state:
        (home / ".labels.tsv.state").unlink()
    expected = [("open", "")] * 8
    for index in (1, 4):
        expected[index] = ("confirmed", "改" + open_source(DATABASE).label(index))
    if has_state and not is_repacked:  # That release knew these two only by their positions.
        expected[2], expected[6] = ("skipped", ""), ("rejected", "")
    for _ in range(2):
        assert opened(data, output)[1] == (expected[::-1] if is_repacked else expected)
    assert output.read_bytes() == (RELEASED / "labels.tsv").read_bytes()


def test_a_released_output_of_files_keeps_every_folders_decisions(folder, tmp_path):
    (output := tmp_path / "out.tsv").write_text("more/a.png\t甲\n", "utf-8")
    (tmp_path / ".out.tsv.state").write_text('{"lines/b.png": "skipped", "more/b.png": "rejected"}')
    assert opened(folder, output)[1] == [("open", ""), ("skipped", ""), ("open", "")]
    (more := tmp_path / "more").mkdir()
    for name in "ab":
        typed(name).save(more / f"{name}.png")
    assert opened(more, output)[1] == [("confirmed", "甲"), ("rejected", "")]


@pytest.mark.skipif(os.name != "posix", reason="needs file modes")
@pytest.mark.parametrize("mode", [0o600, 0o664])
def test_the_output_keeps_its_mode_and_what_is_beside_it_is_as_private(tmp_path, mode):
    (output := tmp_path / "out.tsv").touch()
    output.chmod(mode)
    confirm(DATABASE, output, {0: "甲"})
    files = [file for file in tmp_path.rglob("*") if file.is_file()]
    assert len(files) == 3 and {file.stat().st_mode & 0o777 for file in files} == {mode}


def test_a_search_folds_width_case_and_script(server, folder):
    worklist = server.start(folder)
    for search, place in [("ａｂｃ１", 1), ("歡迎", 2), ("A.PNG", 0), ("天 气", 0)]:
        assert worklist.next_lines("doubtful", search, [], 9) == [worklist.lines.ids[place]]


def test_readings_are_kept_until_the_options_or_the_model_change(server, folder, monkeypatch):
    made = server.start(folder).suggestions.made
    counts, probe = [], Reader.probe

    def counting(self, images, look):
        images = list(images)
        counts.append(sum(isinstance(image, bytes) for image in images))
        return probe(self, images, look)

    def lines_read(**options):
        counts.clear()
        server.start(folder, **options)
        return sum(counts)

    monkeypatch.setattr(Reader, "probe", counting)
    assert lines_read() == 0 and server.worklist.suggestions.made == made
    typed("新的").save(folder / "a.png")
    assert lines_read() == 1 and lines_read(options="digits") == 3
    other = Recognizer.load(DATABASE.parent / "run" / "last.pt", device="cpu")
    server.reader = other._reader(None, None, None, 0)
    assert lines_read(options="digits") == 3


def test_a_row_that_is_deleted_by_hand_reopens_its_line_and_keeps_the_text(folder, tmp_path):
    confirm(folder, output := tmp_path / "out.tsv", {0: "甲", 1: "乙"})
    output.write_text("lines/b.png\t乙\n", "utf-8")
    assert opened(folder, output)[1] == [("open", "甲"), ("confirmed", "乙"), ("open", "")]


def test_outdated_rows_of_several_starts_are_all_kept(folder, tmp_path):
    confirm(folder, output := tmp_path / "out.tsv", {0: "甲", 1: "乙"})
    for name in "ab":
        typed(name).save(folder / f"{name}.png")
        opened(folder, output)
    assert (tmp_path / "out.tsv.outdated").read_text("utf-8") == "lines/a.png\t甲\nlines/b.png\t乙\n"
