import contextlib
import csv
import io
import json
import pickle

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from crnn.data.sources import open_source
from crnn.data.sources.labels import MAX_LABEL_LENGTH
from crnn.errors import CrnnError

LABELS = ["你好 世界", "007", "NA", 'a,b "c"', "1.50", "x_y; z"]
NAMES = [f"图 片/{i}.jpg" for i in range(len(LABELS))]
PAIRS = list(zip(NAMES, LABELS, strict=True))
CLEAN = [(str(i).encode(), label) for i, label in enumerate(LABELS)]


def write(path, content, encoding="utf-8"):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content.encode(encoding))
    return path


def joined(pattern, pairs=PAIRS):
    return "".join(pattern.format(name, label) + "\n" for name, label in pairs)


def spreadsheet(rows, **dialect):
    text = io.StringIO()
    csv.writer(text, lineterminator="\n", **dialect).writerows(rows)
    return text.getvalue()


def samples(source):
    return [(source.image_bytes(i), source.label(i)) for i in range(len(source))]


def labels(source):
    return [source.label(i) for i in range(len(source))]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Each "image" holds its own number, which shows that it is paired with the right label."""
    folder = tmp_path_factory.mktemp("数据 集")
    for i, name in enumerate(NAMES):
        write(folder / name, str(i))
        write(folder / "images" / f"{i:08}.jpg", str(i))
    return folder


@pytest.fixture
def read(folder):
    def read(text, encoding="utf-8", **options):
        return open_source(write(folder / "list.txt", text, encoding), **options)

    return read


HEADER = ("filename", "words")
BY_ID = [(f"{i:08}", label) for i, label in enumerate(LABELS)]
MMOCR = {"metainfo": {}, "data_list": [{"img_path": n, "instances": [{"text": t}]} for n, t in PAIRS]}
TOKENS = [(name, " ".join("<space>" if char == " " else char for char in text)) for name, text in PAIRS]
FORMS = {
    "paddleocr": ("tsv", joined("{}\t{}")),
    "windows paths": ("tsv", joined("{}\t{}").replace("/", "\\")),
    "header and title": ("tsv", "Batch 7\n\nimage\tlabel\n" + joined("{}\t{}")),
    "blank rows and padding": ("tsv", joined("\n \n\t\n{} \t {} ")),
    "joined files": ("tsv", joined("\ufeffpath\ttext\n{}\t{}")),
    "label first": ("tsv", joined("{1}\t{0}")),
    "no-break spaces": ("tsv", joined("{}\t{}").replace("好 ", "好\xa0")),
    "sierkinhane": ("space", joined("{} {}").rstrip()),
    "sanster ids": ("space", joined("{} {}", BY_ID)),
    "cnocr": ("cnocr", joined("{}\t{}", TOKENS)),
    "easyocr": ("csv", "filename,words\n" + joined("{},{}")),
    "excel": ("csv", spreadsheet([HEADER, *PAIRS, ("", "")])),
    "excel, no header": ("csv", spreadsheet(PAIRS)),
    "excel, tabs": ("csv", spreadsheet([HEADER, *PAIRS], delimiter="\t")),
    "excel, semicolons": ("csv", "sep=;\n" + spreadsheet([HEADER, *PAIRS], delimiter=";")),
    "excel, empty columns": ("csv", spreadsheet([(*row, "", "") for row in PAIRS])),
    "all quoted": ("csv", spreadsheet([HEADER, *PAIRS], quoting=csv.QUOTE_ALL)),
    "more columns": (
        "csv",
        spreadsheet([("id", "Text", "File Name", "note"), *[(1, t, n, "x") for n, t in PAIRS]]),
    ),
    "mmocr": ("json", json.dumps(MMOCR, indent=1)),
    "mmocr, one line": ("json", json.dumps(MMOCR, ensure_ascii=False)),
    "json lines": ("json", "\n".join(json.dumps({"filename": n, "text": t}) for n, t in PAIRS)),
    "demo --json": ("json", "\n".join(json.dumps({"image": n, "text": t, "chars": []}) for n, t in PAIRS)),
    "two rows": ("two-row", joined("{}\n{}")),
    "image arrays": ("tsv", joined('["{0}", "{0}"]\t{1}')),
    "stale prefix": ("tsv", joined("train_data/rec/{}\t{}")),
    "stale absolute prefix": ("tsv", joined("D:\\old\\{}\t{}")),
    "text_renderer": ("json", json.dumps({"num-samples": 6, "labels": dict(BY_ID)})),
}


@pytest.mark.parametrize(("encoding", "line_end"), [("utf-8", "\n"), ("utf-16", "\r\n"), ("gb18030", "\r")])
@pytest.mark.parametrize("form", FORMS)
def test_every_list_is_detected_and_gives_the_exact_samples(read, form, encoding, line_end):
    format, text = FORMS[form]
    source = read(text.replace("\n", line_end), encoding)
    assert (source.format, samples(source), source.bad_rows) == (format, CLEAN, [])
    assert samples(read(text, format=format)) == CLEAN


def test_an_index_list_counts_its_table_from_zero(read, folder):
    table = write(folder / "table.txt", "blank\n，\n的\n一\n", "gb18030")
    text = "00000000.jpg 3 2 1\n00000001.jpg 2 9\n00000002.jpg 0 1\n"
    source = read(text, label_table=table)
    assert (source.format, samples(source)) == ("indexed", [(b"0", "一的，")])
    assert [(skip.where[-6:], skip.detail[:3]) for skip in source.bad_rows] == [
        ("line 2", "'9'"),
        ("line 3", "'0'"),
    ]
    with pytest.raises(CrnnError, match="`label_table=FILE`"):
        read(text, format="indexed")


@pytest.mark.parametrize(
    ("text", "readings"),
    [
        ("a.jpg 3 2\nb.jpg 12 7\n", {"space": ["3 2", "12 7"]}),
        ("a.jpg\t你 好\nb.jpg\ta b\n", {"tsv": ["你 好", "a b"], "cnocr": ["你好", "ab"]}),
        ('a.jpg\t"x,y"\nb.jpg\tz\n', {"tsv": ['"x,y"', "z"], "csv": ["x,y", "z"]}),
        ("a.jpg 汇丰 0.98\nb.jpg x y 1.0\n", {"space": ["汇丰 0.98", "x y 1.0"], "scored": ["汇丰", "x y"]}),
        ("a.jpg,1,5\nb.jpg,2,5\n", {"csv": ["1,5", "2,5"]}),
    ],
)
def test_two_possible_readings_ask_for_the_format(read, text, readings):
    for format, expected in readings.items():
        with pytest.raises(CrnnError, match=f"`format={format}`"):
            read(text)
        assert labels(read(text, format=format)) == expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ('a.jpg\t"quoted"\nb.jpg\tplain\n', ['"quoted"', "plain"]),
        ('1\t"open\n2\tclose"\n', ['"open', 'close"']),
        ('filename,words\na.jpg,"open\nb.jpg,close"\n', ['"open', 'close"']),
        ("filename,words\na.jpg,ends,\nb.jpg,x\n", ["ends,", "x"]),
        ("filename,words,\na.jpg,one,two\nb.jpg,x,\n", ["one,two", "x"]),
        ('filename, words\na.jpg, "x, y" \n', ["x, y"]),
        ("a.jpg 0042\nb.jpg 1234\n", ["0042", "1234"]),
        ("a.jpg ,x\nb.jpg see c.jpg now\n", [",x", "see c.jpg now"]),
        ("name\tword\nfile.jpg\ttext\n", ["text"]),
        ('{"filename": "a.jpg", "text": 1.50}', ["1.50"]),
        ('[\n{"filename": "a.jpg", "text": "x"},\n{"filename": "b.jpg", "text": "y"}\n]', ["x", "y"]),
    ],
)
def test_awkward_labels_are_kept(read, text, expected):
    assert labels(read(text)) == expected


@pytest.mark.parametrize(
    "text",
    [
        "a.jpg\tx\n\nb.jpg y\nc.jpg\tz",
        "a.jpg x\n\nb.jpg\nc.jpg z",
        "a.jpg,x\n\n,y\nc.jpg,z",
        '{"filename":"a.jpg","text":"x"}\n\n{"filename":\n{"filename":"c.jpg","text":"z"}',
    ],
)
def test_a_bad_row_is_kept_with_its_line_number(read, text):
    source = read(text)
    assert labels(source) == ["x", "z"]
    assert [skip.where for skip in source.bad_rows] == [f"{source.path}, line 3"]
    assert source.locate(1) == f"{source.path}, line 4 (c.jpg)"


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ('"x\ny"', "line break"),
        ("x\x1b", "U.001B"),
        pytest.param("x" * (MAX_LABEL_LENGTH + 1), "limit", id="long"),
    ],
)
def test_a_bad_label_spoils_only_its_own_sample(read, row, message):
    source = read(f"filename,words\na.jpg,{row}\nb.jpg,fine\n")
    with pytest.raises(CrnnError, match=f"line 2 .*{message}"):
        source.label(0)
    assert source.label(1) == "fine"


@pytest.mark.parametrize("delimiter", "\t,;|")
@pytest.mark.parametrize("label", ["上\n下", '上"\n\n"下', "上\n"])
@pytest.mark.parametrize("header", [[], [["filename", "words"]]])
def test_a_spreadsheet_cell_of_several_lines_is_not_cut_short(read, delimiter, label, header):
    rows = [*header, *((f"{i}.jpg", "好") for i in range(9)), ("x.jpg", label)]
    source = read(spreadsheet(rows, delimiter=delimiter))
    assert (len(source), source.bad_rows) == (10, [])
    if label.endswith("\n"):
        assert source.label(9) == "上"
    else:
        with pytest.raises(CrnnError, match="line break"):
            source.label(9)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("\n\n", "is empty"),
        ("filename,words\n", "no samples"),
        ('p.jpg\t[{"transcription": "你", "points": [[0, 0]]}]\n', "four corners"),
        ("a.jpg\tx\t0.9\nb.jpg\ty\t0.8\n", "3 columns"),
        ("file,text,label\na.jpg,x,y\n", "'text' or 'label'"),
        ('{"data_list": [\n', "line 2, column 1"),
        ('{"labels": {"1": "x", "1": "y"}}', "'1' is given twice"),
        ('{"data_list": [{"img_path": "p.jpg", "instances": [{}, {}]}]}', "it is a page"),
        ('{"other": 1}', "data_list"),
    ],
)
def test_an_unusable_list_is_explained(read, text, message):
    with pytest.raises(CrnnError, match=message):
        read(text)


def test_wrong_arguments_are_explained(read, folder):
    with pytest.raises(CrnnError, match="does not exist"):
        open_source(folder / "absent")
    with pytest.raises(CrnnError, match="single image"):
        open_source(folder / NAMES[0])
    with pytest.raises(CrnnError, match="choose from lmdb, tsv"):
        read("a.jpg\tx", format="tab")
    with pytest.raises(CrnnError, match="belongs to the indexed format"):
        read("a.jpg\tx", format="tsv", label_table="table.txt")


def test_a_pickled_list_reads_from_another_working_folder(folder, monkeypatch, tmp_path):
    monkeypatch.chdir(folder)
    pickled = pickle.dumps(open_source(write(folder / "list.txt", joined("{}\t{}")).name))
    monkeypatch.chdir(tmp_path)
    assert samples(pickle.loads(pickled)) == CLEAN


def test_a_big5_list_or_sidecars_read_as_utf8_would(read, tmp_path):
    texts = ["臺灣銀行", "統一發票", "許功蓋", "謝謝光臨", "個"]
    assert labels(read(joined("{}\t{}", enumerate(texts)), "big5")) == texts
    for i, text in enumerate(texts):
        write(tmp_path / f"{i}.jpg", "")
        write(tmp_path / f"{i}.txt", text, "big5")
    assert labels(open_source(tmp_path)) == texts


def test_one_gbk_sidecar_spoils_none_of_the_others(tmp_path):
    saved = [
        ("25°C", "utf-8"),
        ("3×4", "utf-8"),
        ("é", "utf-8"),
        ("你好", "gbk"),
        ("世界", "utf-16"),
        ("好", "utf-8"),
    ]
    for i, (text, encoding) in enumerate(saved):
        write(tmp_path / f"{i}.jpg", "")
        write(tmp_path / f"{i}.txt", text, encoding)
    assert labels(open_source(tmp_path)) == [text for text, _ in saved]


def test_sidecars_decide_their_encoding_together(tmp_path):
    for i, label in enumerate(["小", "你好 世界", "007"]):  # 小 in GBK is also valid UTF-8.
        write(tmp_path / "sub" / f"{i}.v2.JPG", str(i))
        write(tmp_path / "sub" / f"{i}.v2.txt", label + "\r\n", "gbk")
    for stray in ("unlabelled.png", "orphan.txt", "._0.jpg"):
        write(tmp_path / stray, "")
    source = open_source(tmp_path)
    assert (source.format, samples(source)) == ("sidecar", [(b"0", "小"), (b"1", "你好 世界"), (b"2", "007")])
    assert [skip.where for skip in source.bad_rows] == [
        str(tmp_path / "unlabelled.png"),
        str(tmp_path / "orphan.txt"),
    ]


def test_labels_in_names_give_way_to_a_list(tmp_path):
    for i, label in enumerate(["a_b 文", "你好"]):
        write(tmp_path / f"{label}_{i}.jpg", str(i))
    source = open_source(tmp_path)
    assert (source.format, samples(source)) == ("filename", [(b"0", "a_b 文"), (b"1", "你好")])
    write(tmp_path / "labels.txt", "a_b 文_0.jpg a_b 文!\n你好_1.jpg 你好？\n")
    assert samples(open_source(tmp_path)) == [(b"0", "a_b 文!"), (b"1", "你好？")]
    write(tmp_path / "val.txt", "你好_1.jpg 你好\n", "utf-16")
    with pytest.raises(CrnnError, match=r"several label lists \(labels.txt, val.txt\)"):
        open_source(tmp_path)


@pytest.mark.parametrize("stems", [["img", "img"], ["图片", "图片"], ["0042", "0043"]])
def test_numbered_names_are_not_taken_for_labels_unasked(tmp_path, stems):
    for i, stem in enumerate(stems):
        write(tmp_path / f"{stem}_{i}.jpg", "")
    with pytest.raises(CrnnError, match="`format=filename`"):
        open_source(tmp_path)
    assert labels(open_source(tmp_path, "filename")) == stems


WRITERS = {
    "tsv": lambda pairs: joined("{}\t{}", pairs),
    "space": lambda pairs: joined("{} {}", pairs),
    "csv": lambda pairs: spreadsheet([HEADER, *pairs]),
    "json": lambda pairs: "\n".join(json.dumps({"filename": name, "text": text}) for name, text in pairs),
}
AWKWARD_LABEL = st.text("a你0 ,;|\"'\\_.#{", min_size=1, max_size=6).map(str.strip).filter(bool)


@settings(derandomize=True, max_examples=300, deadline=None)
@given(st.sampled_from(list(WRITERS)), st.lists(AWKWARD_LABEL, min_size=1, max_size=6))
def test_any_labels_round_trip_and_detection_is_right_or_asks(folder, format, texts):
    file = write(folder / "any.txt", WRITERS[format](zip(NAMES, texts, strict=False)))
    assert labels(open_source(file, format)) == texts
    try:
        assert labels(open_source(file)) == texts
    except CrnnError as error:
        assert f"`format={format}`" in str(error)


@settings(derandomize=True, max_examples=300, deadline=None)
@given(
    st.lists(st.sampled_from([*'\t\n\n ,;"{}[]:1你\\', "a.jpg", "filename", "text", "<space>", "\\ud800"]))
)
def test_any_text_gives_samples_or_an_explanation(folder, parts):
    with contextlib.suppress(CrnnError):
        source = open_source(write(folder / "any.txt", "".join(parts)))
        assert len(source) > 0
        samples(source)


def test_a_lost_row_of_two_spoils_one_sample(read):
    source = read("a.jpg\nx\nb.jpg\nc.jpg\nz\nd.jpg\nw\n")
    assert labels(source) == ["x", "z", "w"] and [skip.where[-6:] for skip in source.bad_rows] == ["line 3"]


def test_each_image_of_an_array_is_a_sample(read):
    assert samples(read(f'["{NAMES[0]}", "{NAMES[1]}"]\tx\n{NAMES[2]}\ty\n')) == [
        (b"0", "x"),
        (b"1", "x"),
        (b"2", "y"),
    ]


def test_ground_truth_sidecars_win_over_a_recognisers_output(tmp_path):
    for name, content in {
        "a.bin.png": "0",
        "a.gt.txt": "真\n",
        "a.txt": "假",
        "b.png": "1",
        "b.gt.txt": "值",
    }.items():
        write(tmp_path / name, content)
    assert samples(open_source(tmp_path)) == [(b"0", "真"), (b"1", "值")]


def ten_images(folder, count=10):
    for number in range(count):
        write(folder / f"{number}.jpg", f"{folder.name} {number}")


def ten_rows(listing, prefix=""):
    return write(listing, "".join(f"{prefix}{number}.jpg\tx\n" for number in range(10)))


@pytest.mark.parametrize(
    ("prefix", "folder"),
    [("", "val"), ("", "val/images"), ("", "val/gt"), ("val/", "val"), ("/old/crops/", "val/crops")],
)
def test_images_are_found_where_the_formats_put_them(tmp_path, monkeypatch, prefix, folder):
    for place in (".", "val/other", folder):
        ten_images(tmp_path / place)
    monkeypatch.chdir(tmp_path)
    source = open_source(ten_rows(tmp_path / "val" / "gt.txt", prefix))
    assert source.image_path(7) == str(tmp_path / folder / "7.jpg")


@pytest.mark.parametrize(
    ("prefix", "folder", "count"),
    [
        ("", "work", 10),
        ("", ".", 10),
        ("./", ".", 10),
        ("", "val/train", 10),
        ("", "val/images", 1),
        ("train/", "val", 10),
        ("/old/train/", "val/other", 10),
    ],
)
def test_a_folder_that_only_might_fit_is_named_and_not_taken(
    cli, tmp_path, monkeypatch, prefix, folder, count
):
    ten_images(tmp_path / folder, count)
    (tmp_path / "work").mkdir(exist_ok=True)
    monkeypatch.chdir(tmp_path / "work")
    listing = ten_rows(tmp_path / "val" / "gt.txt", prefix)
    with pytest.raises(CrnnError, match=r"missing image|may be other images"):
        open_source(listing).image_bytes(0)
    result = cli("eval", listing)
    assert (result.status, result.out) == (
        1,
        "",
    ) and f"{tmp_path / folder} has {count} of their" in result.err
    chosen = open_source(listing, image_folder=tmp_path / folder)
    assert chosen.image_bytes(0) == (tmp_path / folder / "0.jpg").read_bytes()


@pytest.mark.parametrize(
    ("other", "count", "message"), [("gt", 10, "could be those in"), (".", 1, "1 are found")]
)
def test_images_in_two_usual_places_are_ambiguous(tmp_path, other, count, message):
    ten_images(tmp_path / "images")
    ten_images(tmp_path / other, count)
    with pytest.raises(CrnnError, match=message):
        open_source(ten_rows(tmp_path / "gt.txt"))


def test_a_row_from_another_folder_is_missing_rather_than_paired_with_a_namesake(tmp_path):
    ten_images(tmp_path / "val")
    listing = ten_rows(tmp_path / "val" / "gt.txt", "old/val/")
    source = open_source(write(listing, listing.read_text() + "old/train/0.jpg\ty\n"))
    assert source.image_bytes(9) == b"val 9"
    with pytest.raises(CrnnError, match="missing image"):
        source.image_bytes(10)
