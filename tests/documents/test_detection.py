"""Finding and cutting lines on awkward pages."""

import shutil
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from PIL import Image, ImageDraw

from crnn import CrnnError, PageReader
from crnn.documents.bands import Band
from crnn.documents.detector import Detector
from crnn.documents.ink import Ink
from crnn.documents.regions import Settings, bands_of
from tests.drawing import FONT
from tests.ppocr import DETECTOR

LINES = [
    "自下月起每天早上八点开门晚上九点关门",
    "每位读者可以借十本期限延长到三十天",
    "过期需要交纳费用周末照常开放不休息",
]
SETTINGS = """
PreProcess:
  transform_ops:
  - DetLabelEncode: null
  - NormalizeImage: {mean: [0.485, 0.456, 0.406], std: [0.229, 0.224, 0.225], scale: 1./255.}
PostProcess: {name: DBPostProcess, thresh: 0.2, box_thresh: 0.45, unclip_ratio: %s}
"""


def page_of(size, *texts, height=28, page=None):
    """Each is text, left and middle."""
    page = page or Image.new("L", size, 255)
    for text, *place in texts:
        ImageDraw.Draw(page).text(place, text, 0, FONT.font_variant(size=height), "lm")
    return page


def rows(texts, top=60, pitch=42):
    return [(text, 40, top + pitch * at) for at, text in enumerate(texts)]


def texts(reader, page):
    return [line.reading.text for line in reader.read(page)]


def test_bent_lines_are_cut_without_their_neighbours(reader):
    flat = np.asarray(page_of((600, 260), *rows(LINES, 110, 38)))
    sags = np.rint(-60 * np.sin(np.linspace(0, 2.6, 600))).astype(int)
    bent = np.stack([np.roll(column, sag) for column, sag in zip(flat.T, sags, strict=True)], 1)
    (page,) = reader.cut(bent)
    assert [line.reading.text for line in page.lines] == LINES
    assert max(line.image.height for line in page.lines) < 50  # A rectangle would be 90 high.


def test_a_watermark_is_left_out_and_the_lines_that_touch_it_are_not(reader):
    mark = page_of((700, 300), *[("内部资料请勿外传", x, y) for x in (60, 450) for y in (60, 250)])
    pale = mark.rotate(30, Image.Resampling.BICUBIC, fillcolor=255).point(
        lambda level: 175 + level * 80 // 255
    )
    assert texts(reader, page_of(None, *rows(LINES, 90), page=pale.copy())) == LINES
    stopped = [text + stop for text, stop in zip(LINES, "，。、", strict=True)]
    assert texts(reader, page_of(None, *rows(stopped, 90), page=pale)) == stopped


def test_a_line_that_runs_into_a_slanted_one_is_scored_and_cut_apart_from_it():
    chances = Image.new("F", (700, 300))
    ImageDraw.Draw(chances).line([(20, 250), (400, 250), (650, 100)], 0.9, 10)
    level, slanted = bands_of(np.asarray(chances), np.zeros((300, 700), np.uint8), Settings())
    assert abs(level.direction.imag) < 0.02 and level.length == pytest.approx(400, abs=20)
    assert abs(slanted.direction.imag) == pytest.approx(0.51, abs=0.03)


@pytest.mark.parametrize("degrees", [0, 90])
def test_a_table_keeps_its_lone_digits_and_goes_by_rows(reader, degrees):
    cells = [["1", "需要检查运动器材", "7"], ["2", "已经登记实验材料", "1"], ["3", "负责购买消防设备", "4"]]
    placed = [
        (text, x, 55 + 50 * at)
        for at, row in enumerate(cells)
        for text, x in zip(row, (50, 120, 400), strict=True)
    ]
    draw = ImageDraw.Draw(page := page_of((500, 210), *placed))
    for y in range(30, 200, 50):
        draw.line((20, y, 470, y), 0, 2)
    for x in (20, 100, 370, 470):
        draw.line((x, 30, x, 180), 0, 2)
    assert texts(reader, page.rotate(degrees, expand=True)) == [text for row in cells for text in row]


def test_the_ink_gives_back_a_digit_and_a_full_stop_and_parts_cells():
    page = page_of(
        (600, 200), ("每位读者可以借十本。", 40, 40), ("名称", 40, 100), ("数量", 120, 100), ("7", 500, 160)
    )
    ImageDraw.Draw(page).line((108, 70, 108, 135), 0, 2)
    found = [Band(np.array([36, 292]) + 40j, 32), Band(np.array([36, 180]) + 100j, 32)]
    scrap = Band(np.array([250, 280]) + 42j, 20)
    name, amount, sentence, digit = sorted(
        Ink(page, [*found, scrap]).bands(), key=lambda band: band.centre.mean().real
    )
    assert sentence.centre[-1].real > 302 and name.centre[-1].real < 108 < amount.centre[0].real
    assert digit.is_guess and abs(digit.centre.mean() - (508 + 160j)) < 5


def test_lines_are_parted_at_a_narrow_gutter_but_not_at_commas_in_a_row():
    def parts(text):
        page = page_of((560, 300), *rows([text] * 6, 40))
        return len(Ink(page, [Band(np.array([36, 520]) + 1j * y, 32) for y in range(40, 280, 42)]).bands())

    assert (parts("每位读者可以借书　期限延长到三十天"), parts("每位读者可以借书，期限延长到三十天")) == (
        12,
        6,
    )


def test_leader_dots_go_and_page_numbers_stay(reader):
    entries = {"第一章开放时间": "1", "第二章借阅规则": "7", "第三章交纳费用": "23"}
    numbers = [(number, 560, 60 + 50 * at) for at, number in enumerate(entries.values())]
    draw = ImageDraw.Draw(page := page_of((640, 220), *rows(entries, pitch=50), *numbers))
    for x, y in ((x, y) for x in range(245, 550, 9) for y in (62, 112, 162)):
        draw.ellipse((x, y, x + 2, y + 2), 0)
    assert next(reader.pages(page)).text.splitlines() == [
        f"{title} {number}" for title, number in entries.items()
    ]


@pytest.mark.parametrize("degrees", [0, 180])
def test_a_page_of_numbers_is_turned_by_those_that_tell(reader, degrees):
    numbers = ["608", "98066", "60899", "86908", "90686", "68809", "99608", "345", "274", "453"]
    page = page_of(
        (500, 280), *[(text, 60 + at % 2 * 250, 40 + at // 2 * 50) for at, text in enumerate(numbers)]
    )
    assert texts(reader, page.rotate(degrees)) == numbers


def test_small_print_on_a_large_page_is_found_across_tiles(reader):
    page = page_of((6000, 4000), ("图书馆通知", 300, 400), height=300)
    page_of(None, *[(text, 2880, 2650 + 22 * at) for at, text in enumerate(LINES)], height=16, page=page)
    assert texts(reader, page) == ["图书馆通知", *LINES]


def test_a_long_screenshot_is_read_from_top_to_bottom(reader):
    page = page_of((300, 4000), *rows([line[:8] for line in LINES], 100, 1230))
    assert texts(reader, page) == [line[:8] for line in LINES]


def test_the_makers_folder_brings_its_own_settings(tmp_path):
    shutil.copy(DETECTOR, tmp_path / "inference.onnx")
    page, heights = np.asarray(page_of((300, 80), ("每位读者可以", 40, 40)).convert("RGB")), []
    for growth in (1.4, 3):
        (tmp_path / "inference.yml").write_text(SETTINGS % growth)
        (band,) = Detector(tmp_path)(page)
        heights.append(band.height)
    assert 26 < heights[0] < 40 and heights[1] > 1.2 * heights[0]
    (tmp_path / "inference.yml").write_text(SETTINGS % "wide")
    with pytest.raises(CrnnError, match=r"inference\.yml does not hold a detector's settings"):
        PageReader(tmp_path)


def test_the_detector_takes_the_threads_that_it_is_given(monkeypatch):
    def threads(**options):
        return PageReader(DETECTOR, **options)._detector._session.get_session_options().intra_op_num_threads

    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    assert (threads(), threads(threads=3)) == (1, 3)


def test_threads_may_share_a_reader(reader):
    pages = [page_of((300, 80), (line[:8], 30, 40)) for line in LINES] * 2
    with ThreadPoolExecutor(6) as pool:
        assert list(pool.map(lambda page: texts(reader, page), pages)) == [[line[:8]] for line in LINES] * 2
