import json

import numpy as np
import pytest
from PIL import Image

from crnn import CrnnError, PageReader
from crnn.data.sources import open_source
from tests.drawing import typed
from tests.ppocr import DETECTOR, RECOGNISER

TITLE = "关于调整图书馆开放时间和借阅规则的通知"
LEFT = ["自下月起每天早上八点", "开门晚上九点关门", "周末照常开放不休息"]
RIGHT = ["每位读者可以借十本", "期限延长到三十天", "过期需要交纳费用"]
LINES = [TITLE, *LEFT, *RIGHT]


@pytest.fixture(scope="module")
def page():
    page = Image.new("L", (1000, 740), 255)
    page.paste(typed(TITLE), (110, 60))
    for left, column in ((40, LEFT), (550, RIGHT)):
        for row, text in enumerate(column):
            page.paste(typed(text), (left, 190 + 75 * row))
    return page


def texts(lines):
    return [line.reading.text for line in lines]


@pytest.mark.parametrize("degrees", [0, 3, 90, 180, 270])
def test_columns_are_read_one_after_another_however_the_page_lies(reader, page, degrees):
    turned = page.rotate(degrees, Image.Resampling.BICUBIC, expand=True, fillcolor=255)
    lines = list(reader.read(turned))
    assert texts(lines) == LINES
    angle, first = np.radians(degrees), lines[0].reading.chars[0]
    rotation = np.array([[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]])
    centre = rotation @ (np.array([135, 85]) - np.divide(page.size, 2)) + np.divide(turned.size, 2)
    assert (
        np.hypot((first.left + first.right) / 2 - centre[0], (first.top + first.bottom) / 2 - centre[1]) < 20
    )
    assert np.linalg.norm(lines[0].box[0] - centre) < 60


def test_vertical_text_runs_from_the_right(reader):
    page = Image.new("L", (740, 740), 255)
    for place, text in enumerate(RIGHT):
        for row, char in enumerate(text):
            page.paste(typed(char, 0), (500 - 90 * place, 80 + 44 * row))
    assert texts(reader.read(page)) == RIGHT


@pytest.mark.parametrize("name", ["scan.pdf", "scan.tif"])
def test_documents_are_read_page_by_page_and_blank_pages_give_nothing(cli, page, tmp_path, name):
    small = page.crop((0, 0, 1000, 150))
    small.save(
        tmp_path / name, save_all=True, append_images=[Image.new("L", (400, 400), 255), small], resolution=200
    )
    (tmp_path / "broken.pdf").write_bytes(b"%PDF-1.4 junk")
    result = cli("demo", tmp_path, "--detector", DETECTOR, "--json")
    broken, *rows = result.json()
    assert result.status == 1 and "PDF is damaged" in broken["error"]
    assert [(row["page"], row["text"], len(row["box"])) for row in rows] == [(1, TITLE, 4), (3, TITLE, 4)]
    assert "`crnn ocr` reads" in cli("demo", tmp_path / name).err


@pytest.mark.parametrize("degrees", [0, 5, 90])
def test_a_page_without_a_detector_gets_a_warning(cli, page, tmp_path, degrees):
    page.rotate(degrees, expand=True, fillcolor=255).save(tmp_path / "page.png")
    typed("一行很大的字").resize((1500, 300)).save(tmp_path / "line.png")
    assert "several lines of text; `crnn ocr` reads pages" in cli("demo", tmp_path / "page.png").err
    assert cli("demo", tmp_path / "line.png").err == ""


def test_cut_writes_the_lines_that_demo_reads(cli, page, tmp_path):
    page.rotate(180).save(tmp_path / "page.png")
    words = ["cut", tmp_path / "page.png", tmp_path / "lines", "--detector", DETECTOR]
    assert cli(*words).status == 0 and "not an empty folder" in cli(*words).err
    boxes = [json.loads(row) for row in (tmp_path / "lines" / "boxes.jsonl").read_text("utf-8").splitlines()]
    read = cli("demo", tmp_path / "page.png", "--detector", DETECTOR, "--json").json()
    assert [(row["page"], row["box"]) for row in boxes] == [(row["page"], row["box"]) for row in read]
    assert [
        row["text"] for row in cli("demo", tmp_path / "lines", "--json", "--no-second-look").json()
    ] == LINES


def test_wrong_detectors_and_huge_pages_are_named(reader):
    with pytest.raises(CrnnError, match="is a recogniser, not a detector"):
        PageReader(RECOGNISER)
    with pytest.raises(CrnnError, match=r"page 1: .*over the limit"):
        list(reader.read(Image.new("1", (8000, 8000))))


def test_ppocrlabels_pages_are_cut_by_their_own_boxes(cli, page, tmp_path):
    (tmp_path / "scans").mkdir()
    page.save(tmp_path / "scans" / "a.png")
    boxes = [
        {
            "transcription": TITLE,
            "points": [[110, 58], [885, 58], [885, 112], [110, 112]],
            "difficult": False,
        },
        {"transcription": LEFT[0], "points": [[452, 242], [452, 188], [40, 188], [40, 242]]},
        {"transcription": "###", "points": [[0, 0], [9, 0], [9, 9], [0, 9]]},
    ]
    (tmp_path / "scans" / "Label.txt").write_text(
        f"scans/a.png\t{json.dumps(boxes)}\r\nb.png\t[{{\n", "utf-8"
    )
    (tmp_path / "scans" / "fileState.txt").write_text("/old/scans/a.png\t1\n")
    assert len(open_source(tmp_path / "scans").bad_rows) == 2
    (score,) = cli("eval", tmp_path / "scans", "--json", "--no-second-look").json()
    assert (score["lines"], score["accuracy"]) == (2, 1)
