import time
from itertools import pairwise

import pytest

from crnn import CrnnError, Recognizer
from crnn.labelling.desk import Change, Desk
from crnn.labelling.images import Images
from crnn.labelling.store import Decision, Store
from crnn.labelling.suggestions import Suggestions
from tests.drawing import typed


def desk_for(folder, output):
    images, reader = Images(folder, output), Recognizer.load(device="cpu")._reader(None, None, None, 0)
    desk = Desk(images, Store(output), Suggestions(images, reader, reader))
    while desk.progress()["read"] < len(images):
        assert not desk.progress()["failure"]
        time.sleep(0.02)
    return desk


def test_near_copies_do_not_come_in_a_row_and_a_broken_image_says_why(tmp_path):
    for place, text in enumerate(["联系电话1", "联系电话2", "联系电话3", "欢迎光临", "天气很好", "下午开会"]):
        typed(text).save(tmp_path / f"{place}.png")
    (tmp_path / "broken.png").write_text("junk")
    lines = desk_for(tmp_path, tmp_path / "out.tsv").next_lines("doubtful", "", [], 20)
    assert len(lines) == 7 and [line["title"] for line in lines if line["error"]] == ["broken.png"]
    assert lines[0]["confidence"] == min(line["confidence"] for line in lines if not line["error"])
    assert not any(one["text"][:4] == other["text"][:4] for one, other in pairwise(lines[:4]))


def test_an_output_inside_the_folder_is_no_source_and_edits_by_hand_are_kept(tmp_path):
    for name in ("a.png", "b.png"):
        typed("字").save(tmp_path / name)
    output = tmp_path / "out.tsv"
    desk_for(tmp_path, output).decide([Change(0, Decision(), Decision("confirmed", "甲"))])
    desk = desk_for(tmp_path, output)
    assert not desk.images.is_labelled and desk.progress()["confirmed"] == 1
    output.write_text("a.png\t改过\r\nelsewhere.png\t丙\r\n", encoding="utf-16")
    desk.decide([Change(1, Decision(), Decision("confirmed", " 乙 "))])
    assert output.read_text("utf-8") == "a.png\t改过\nelsewhere.png\t丙\nb.png\t乙\n"


def test_the_source_and_other_files_are_never_overwritten(tmp_path):
    (tmp_path / "list.txt").write_text("a.png x\n")
    with pytest.raises(CrnnError, match="the data itself"):
        Images(tmp_path / "list.txt", tmp_path / "list.txt")
    with pytest.raises(CrnnError, match=r"line 1: .*left alone"):
        Store(tmp_path / "list.txt")
