import io
from pathlib import Path

import numpy as np
import pytest
from PIL import Image, ImageChops, ImageDraw, ImageFilter, ImageOps
from rapidfuzz.distance import Levenshtein

from crnn import Recognizer
from crnn.decoding.decoder import Decoded
from crnn.reading.crops import is_dust
from crnn.reading.framing import Framed
from crnn.reading.second_look import Attempt, Line
from crnn.reading.views import View
from tests.drawing import typed

TEXT = "请在下车之前带好随身物品"


def turned(image, degrees):
    return image.rotate(degrees, Image.Resampling.BICUBIC, expand=True, fillcolor=255)


@pytest.mark.parametrize(
    ("margin", "degrees"), [(90, 0), (6, 180), (6, 90), (6, 270), (60, 270), (50, 7), (50, -8), (50, 186)]
)
def test_a_loose_or_turned_line_is_read_and_located_in_the_original(recognizer, margin, degrees):
    image = turned(typed(TEXT, margin), degrees)
    (reading,) = recognizer.read(image)
    assert reading.text == TEXT and abs((reading.rotation + degrees + 180) % 360 - 180) < 1.5
    for place, char in enumerate(reading.chars):
        along, angle = 40 * (place + 0.5 - len(TEXT) / 2), np.radians(degrees)
        centre = np.divide(image.size, 2) + along * np.array([np.cos(angle), -np.sin(angle)])
        assert (
            np.hypot((char.left + char.right) / 2 - centre[0], (char.top + char.bottom) / 2 - centre[1]) < 20
        )


@pytest.mark.parametrize("colour", [(230, 0, 20), (0, 20, 230)])
def test_colour_parts_the_text_from_what_runs_across_it(recognizer, colour):
    line = typed(TEXT).convert("RGB")
    marks = Image.new("RGB", line.size, "white")
    for x in range(-40, line.width, 13):
        ImageDraw.Draw(marks).line((x, 0, x + 40, line.height), colour, 6)
    marked = ImageChops.multiply(line, marks)
    (reading,), (in_grey,) = recognizer.read(marked), recognizer.read(marked.convert("L"))
    assert reading.text == TEXT != in_grey.text
    centres = [(char.left + char.right) / 2 for char in reading.chars]
    assert np.abs(centres - (26 + 40 * np.arange(len(TEXT)))).max() < 15


def test_crowded_letters_are_read_wider_and_located_in_the_original(recognizer, monkeypatch):
    texts = [
        f"{word} {other} 1100" for word in ("hill", "little", "tall") for other in ("till", "fall", "silly")
    ]
    images = [image.resize((image.width * 3 // 5, image.height)) for image in map(typed, texts)]
    widened = recognizer.read(images)
    monkeypatch.setattr(Line, "widened_views", lambda _line: [])
    plain = recognizer.read(images)

    def errors(readings):
        return sum(Levenshtein.distance(each.text, text) for each, text in zip(readings, texts, strict=True))

    assert 2 * errors(widened) < errors(plain)
    for reading, image in zip(widened, images, strict=True):
        assert image.width - 25 < reading.chars[-1].left < image.width - 8


def test_sideways_lines_and_columns_on_their_side_are_told_apart(recognizer):
    texts = ["不得带走任何东西", "本店今日正常营业", "前方路口注意行人", "下午三点开始上课"]
    for degrees in (90, 270):
        assert [
            each.text for each in recognizer.read([turned(typed(text), degrees) for text in texts])
        ] == texts
    assert [each.text for each in recognizer.read([typed("王\n田"), typed("米\n田")])] == ["王田", "米田"]
    for degrees in (0, 90):
        columns = [turned(typed("\n".join(text)), degrees) for text in texts]
        assert [each.text for each in recognizer.read(columns)] == texts


def test_a_laid_column_of_dense_characters_is_stood_up(recognizer):
    texts = ["魑魅魍魉饕餮貔貅", "鑫淼犇焱垚馨懿曦"]
    columns = [turned(typed("\n".join(text)), 90) for text in texts]
    assert [each.text for each in recognizer.read(columns)] == texts


@pytest.mark.parametrize(("clarity", "winner"), [(0.96, "米田"), (1.0, "田米")])
def test_a_column_gives_way_to_its_reverse_only_if_that_is_clearly_better(clarity, winner):
    def attempt(view, text, clarity, standing):
        return Attempt(view, Decoded(list(text), [], [], clarity**2, clarity), None, standing)

    line = Line(0, typed("米\n田"))
    line.attempts.append(attempt(View(Framed.whole(line.image).unstacked(), True), "米田", 0.95, 1))
    ((view, standing),) = line.turned_views()
    line.attempts.append(attempt(view, "田米", clarity, standing))
    assert "".join(line.best.decoded.chars) == winner


def test_a_line_that_is_upside_down_is_not_read_backwards(recognizer):
    texts = ["每天早上八点开门", "王工每天早上开门"]
    readings = recognizer.read([turned(typed(text), 180) for text in texts])
    assert [(each.text, each.rotation) for each in readings] == [(text, 180) for text in texts]


def test_it_can_be_switched_off(cli, tmp_path):
    turned(typed(TEXT), 180).save(tmp_path / "a.png")
    (row,) = cli("demo", tmp_path / "a.png", "--json").json()
    assert (row["text"], row["rotation"]) == (TEXT, 180)
    assert cli("demo", tmp_path / "a.png", "--no-second-look").out.strip() != TEXT
    assert Recognizer.load(second_look=False).read(tmp_path / "a.png")[0].rotation == 0


def test_wide_margins_leave_no_spaces_and_flat_or_small_marks_are_not_dust(recognizer):
    images = [ImageOps.expand(typed("今天下午"), (500, 0), 255), typed("一", 18), typed("1", 60)]
    assert [reading.text for reading in recognizer.read(images)] == ["今天下午", "一", "1"]


def test_dust_is_no_text(recognizer):
    rng, images = np.random.default_rng(0), []
    for _ in range(10):
        images.append(Image.fromarray(np.tile(np.linspace(200, 245, 300), (48, 1)).astype(np.uint8)))
        for x, y in rng.integers(0, (300, 48), (9, 2)).tolist():
            ImageDraw.Draw(images[-1]).ellipse((x, y, x + 2, y + 2), 40)
    assert [reading.text for reading in recognizer.read(images)] == [""] * 10


@pytest.mark.parametrize("contrast", [12, 18, 30])
def test_faint_text_is_not_dust_and_grain_is(contrast):
    assert not is_dust(
        typed(TEXT).point(lambda shade: 200 - (255 - shade) * contrast // 255), reads_as_text=True
    )
    grain = np.random.default_rng(0).normal(200, contrast / 6, (48, 300))
    assert is_dust(Image.fromarray(grain.astype(np.uint8)), reads_as_text=True)


def test_a_faint_line_that_is_read_with_doubt_is_not_blank(recognizer):
    blurred = typed("hill till 1100 Il1").filter(ImageFilter.GaussianBlur(2.5))
    (reading,) = recognizer.read(blurred.point(lambda shade: 200 - (255 - shade) // 12))
    assert "1100" in reading.text


def test_blank_paper_in_a_jpeg_is_no_text(recognizer):
    rng, files = np.random.default_rng(0), []
    for quality in range(25, 85, 3):
        paper = np.linspace(190, 225, 260) + rng.normal(0, 6, (48, 260))
        scan = Image.fromarray(paper.astype(np.uint8)).filter(ImageFilter.GaussianBlur(0.5))
        scan.save(file := io.BytesIO(), "JPEG", quality=quality)
        files.append(file.getvalue())
    assert [reading.text for reading in recognizer.read(files)] == [""] * 20


def test_a_doubtful_line_in_a_wide_margin_is_not_a_stroke(recognizer):
    for name in ("02.png", "06.png"):
        line = Image.open(Path(__file__).parents[2] / "data" / "sample" / name)
        sheet = Image.new(line.mode, (line.width + 80, 9 * line.height), line.getpixel((0, 0)))
        sheet.paste(line, (40, 4 * line.height))
        assert len(recognizer.read(sheet)[0].text) > 1


def test_any_small_image_gives_a_reading_inside_it(recognizer):
    rng = np.random.default_rng(0)
    arrays = [(rng.random(rng.integers(1, 60, 2)) < rng.random() ** 3) * np.uint8(255) for _ in range(150)]
    arrays += [rng.integers(0, 256, (*rng.integers(5, 60, 2), 3), np.uint8) for _ in range(30)]
    arrays += [np.array([[(255, 0, 0), (0, 0, 255)] * 4], np.uint8)]
    for array, reading in zip(arrays, recognizer.read(arrays), strict=True):
        assert 0 <= reading.confidence <= 1
        assert all(0 <= each.left <= each.right <= array.shape[1] for each in reading.chars)
        assert all(0 <= each.top <= each.bottom <= array.shape[0] for each in reading.chars)


@pytest.mark.parametrize("size", [(700, 440), (900, 600), (1240, 1754)])
def test_one_line_on_a_large_sheet_is_neither_dust_nor_a_stroke(recognizer, size):
    sheet = Image.new("L", size, 255)
    sheet.paste(typed(TEXT), (100, size[1] // 2))
    assert recognizer.read(sheet)[0].text == TEXT
