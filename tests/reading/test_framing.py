import io
from pathlib import Path

import numpy as np
import pytest
from PIL import Image, ImageChops, ImageDraw, ImageFilter, ImageOps
from rapidfuzz.distance import Levenshtein

from crnn import Recognizer
from crnn.reading.framing import Framed
from crnn.reading.normaliser import ink_band
from tests.drawing import FONT, typed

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


def arched(text, degrees):
    """With each character's centre."""
    radius = 42 * len(text) / np.radians(abs(degrees)) * np.sign(degrees)
    angles = np.radians(np.linspace(-1, 1, len(text)) * degrees / 2)
    centres = np.stack((350 + radius * np.sin(angles), 250 + radius * (1 - np.cos(angles))), 1)
    image = Image.new("L", (700, 500), 255)
    for char, angle, centre in zip(text, angles, centres, strict=True):
        tile = Image.new("L", (60, 60))
        ImageDraw.Draw(tile).text((30, 30), char, 255, FONT, "mm")
        tile = tile.rotate(-np.degrees(angle), Image.Resampling.BICUBIC)
        image.paste(0, tuple((centre - 30).round().astype(int)), tile)
    return image, centres


@pytest.mark.parametrize("degrees", [40, 90, -70])
def test_a_curved_line_is_read_and_located_along_its_curve(recognizer, degrees):
    image, centres = arched(TEXT, degrees)
    (reading,) = recognizer.read(image)
    found = [((char.left + char.right) / 2, (char.top + char.bottom) / 2) for char in reading.chars]
    assert reading.text == TEXT and np.abs(found - centres).max() < 18


def test_straightening_never_removes_ink():
    rng, cut = np.random.default_rng(0), 0
    for _ in range(120):
        text = "".join(rng.choice(list("-.,一1i、中文gj_”"), rng.integers(1, 14)))
        line = typed(text, int(rng.integers(4, 70)))
        line = Image.blend(Image.new("L", line.size, 255), line, rng.uniform(0.1, 1))
        image = turned(line, rng.choice((0, 0, rng.uniform(-12, 12))))
        view = Framed.whole(image).straightened()
        before, after = ((255 - np.asarray(each, float)).sum() for each in (image, view.image))
        assert after > 0.97 * before, text
        cut += view.image is not image
    assert cut > 90


def test_a_busy_or_tight_crop_is_left_alone():
    noise = Image.fromarray(np.random.default_rng(0).integers(0, 256, (60, 300), np.uint8))
    assert ink_band(noise) is None and ink_band(typed(TEXT, 3)) is None
    assert ink_band(typed(TEXT, 40)) is not None


def grainy(image, paper=255, sigma=4):
    shades = np.random.default_rng(0).normal(np.asarray(image) * (paper / 255), sigma)
    return Image.fromarray(shades.clip(0, 255).astype(np.uint8))


def specked(image):
    is_speck = np.random.default_rng(0).random(image.size[::-1]) < 0.002
    return Image.fromarray(np.asarray(image) * ~is_speck)


def with_print_from_overleaf(image):
    back = ImageChops.offset(ImageOps.mirror(image), 0, image.height // 3).filter(
        ImageFilter.GaussianBlur(1.5)
    )
    return Image.blend(image, ImageChops.multiply(image, back), 0.2)


@pytest.mark.parametrize("paper", [255, 250, 200])
def test_grain_is_not_ink_even_where_white_paper_clips_it(paper):
    clean = ink_band(typed(TEXT, 80))
    for sigma in (1, 1.5, 2, 3, 5):
        assert np.abs(ink_band(grainy(typed(TEXT, 80), paper, sigma)) - clean).max() < 5, sigma


@pytest.mark.parametrize(
    "clutter",
    [
        lambda image: grainy(image, 200, 16),
        specked,
        with_print_from_overleaf,
        lambda image: ImageOps.expand(image, 2),
        lambda image: ImageOps.expand(image, (0, 0, 0, 2)),
    ],
    ids=["heavy grain", "specks", "overleaf", "box", "rule"],
)
def test_clutter_does_not_hide_a_loose_line(recognizer, clutter):
    line, signed = clutter(typed(TEXT, 80)), "-1250.5元"
    others = turned(typed(TEXT, 80), 5), arched(TEXT, 50)[0], typed(signed, 70)
    readings = recognizer.read([line, turned(line, 90), turned(line, 180), *map(clutter, others)])
    assert [reading.text for reading in readings] == [*[TEXT] * 5, signed]
    centres = [((char.left + char.right) / 2, (char.top + char.bottom) / 2) for char in readings[0].chars]
    assert (
        np.abs(np.subtract(centres, [(100 + 40 * place, line.height / 2) for place in range(12)])).max() < 20
    )


@pytest.mark.parametrize("margin", [2, 8, 30])
def test_a_character_is_neither_levelled_by_one_stroke_nor_cut_to_a_part(recognizer, margin):
    for char in "厂广丿/√":
        assert Framed.whole(typed(char, margin)).straightened().rotation == 0, char
    texts = [*"厂广示云旦元", "示云"]
    assert [reading.text for reading in recognizer.read([typed(text, margin) for text in texts])] == texts


def in_two_inks(inks, paper, size, margin):
    font = FONT.font_variant(size=size)
    image = Image.new("RGB", (len(TEXT) * size + 2 * margin, size + 2 * margin), paper)
    for start, part, ink in zip((0, 9), (TEXT[:9], TEXT[9:]), inks, strict=True):
        ImageDraw.Draw(image).text((margin + start * size, image.height / 2), part, ink, font, "lm")
    return image


@pytest.mark.parametrize("margin", [0, 1, 2, 30])
def test_pale_words_beside_dark_ones_are_not_taken_for_grain(margin):
    for size in range(16, 34):
        view = Framed.whole(in_two_inks(("black", "#e0e0e0"), "white", size, margin).convert("L"))
        assert view.straightened().image.width >= (len(TEXT) - 0.2) * size, size


@pytest.mark.parametrize("paper", [(0, 130, 0), (17, 68, 187)])
def test_a_word_as_bright_as_its_background_is_read_and_never_trimmed(recognizer, paper):
    images = [in_two_inks(("white", "red"), paper, 36, margin) for margin in (4, 50)]
    assert [reading.text for reading in recognizer.read(images)] == [TEXT, TEXT]
    assert Framed.whole(images[1]).straightened().image.width > 36 * len(TEXT)


@pytest.mark.parametrize("rule", [0, 2])
def test_a_number_in_a_loose_crop_keeps_its_point_and_stays_upright(recognizer, rule):
    rng = np.random.default_rng(0)
    texts = [f"{rng.uniform(1, 999):.2f}" for _ in range(40)]
    images = [ImageOps.expand(typed(text, int(rng.integers(35, 65))), (0, rule)) for text in texts]
    assert [(each.text, round(each.rotation, -1)) for each in recognizer.read(images)] == [
        (text, 0) for text in texts
    ]


def test_a_steep_line_is_levelled(recognizer):
    readings = recognizer.read([turned(typed(TEXT), degrees) for degrees in (25, -35, 42)])
    assert [(reading.text, round(reading.rotation)) for reading in readings] == [
        (TEXT, -25),
        (TEXT, 35),
        (TEXT, -42),
    ]


def test_a_turned_reading_leaves_room_for_the_chance_of_the_upright_one(recognizer):
    images = [turned(typed(char), degrees) for char in "=十口日三川山王出中田工" for degrees in (90, 180)]
    as_they_are = Recognizer.load(second_look=False).read(images)
    rivals = [
        (one, other)
        for one, other in zip(recognizer.read(images, alternatives=2), as_they_are, strict=True)
        if one.rotation and not one.vertical and other.text not in ("", one.text)
    ]
    assert rivals and all(one.confidence == one.alternatives[0].confidence for one, _ in rivals)
    assert all(one.confidence + other.confidence < 1.1 for one, other in rivals)


def test_a_number_in_a_cell_keeps_its_sign_and_takes_in_no_rule(recognizer):
    rng, texts, cells = np.random.default_rng(0), ["-7", "2", "0", "1", "-0.5", "128", "+3", "6"] * 4, []
    for place, text in enumerate(texts):
        number, cell = typed(text), Image.new("L", rng.integers((200, 60), (400, 90)).tolist(), 255)
        cell.paste(number, (int(rng.integers(5, 90)), (cell.height - number.height) // 2))
        if place // 8 % 2:
            ImageDraw.Draw(cell).line((0, cell.height - 3, cell.width, cell.height - 3), 0, 2)
        cells.append(cell.reduce(2))
    assert [reading.text for reading in recognizer.read(cells)] == texts


def test_ink_is_never_confidently_empty_and_an_unknown_script_is_unsure(recognizer):
    speck = Image.new("L", (200, 40), 255)
    ImageDraw.Draw(speck).ellipse((90, 18, 92, 20), 0)
    dust, paper, kana = recognizer.read(
        [speck, Image.new("L", (200, 40), 255), typed("あしたは本をよみます")]
    )
    assert (dust.text, paper.text, paper.confidence) == ("", "", 1)
    assert dust.confidence <= 0.5 and kana.confidence < 0.3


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


def test_a_line_that_is_upside_down_is_not_read_backwards(recognizer):
    texts = ["每天早上八点开门", "王工每天早上开门"]
    readings = recognizer.read([turned(typed(text), 180) for text in texts])
    assert [(each.text, each.rotation) for each in readings] == [(text, 180) for text in texts]


def test_it_can_be_switched_off(cli, tmp_path):
    turned(typed(TEXT), 180).save(tmp_path / "a.png")
    (row,) = cli("demo", tmp_path / "a.png", "--json").json()
    assert (row["text"], row["rotation"]) == (TEXT, 180)
    turned(typed(TEXT, 50), 7).save(tmp_path / "b.png")
    as_they_are = Recognizer.load(second_look=False).read(tmp_path)
    assert [reading.rotation for reading in as_they_are] == [0, 0] and as_they_are[0].text != TEXT
    rows = cli("demo", tmp_path, "--no-second-look", "--json").json()
    assert [row["text"] for row in rows] == [reading.text for reading in as_they_are]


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
def test_faint_text_is_read_and_grain_is_not(recognizer, contrast):
    faint = typed(TEXT).point(lambda shade: 200 - (255 - shade) * contrast // 255)
    grain = np.random.default_rng(0).normal(200, contrast / 6, (48, 300)).astype(np.uint8)
    assert [reading.text for reading in recognizer.read([faint, grain])] == [TEXT, ""]


def test_a_faint_line_that_is_read_unsurely_is_not_blank(recognizer):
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


def test_an_uncertain_line_in_a_wide_margin_is_not_a_stroke(recognizer):
    for name, label in {"02.png": "苍凉税金很大社论", "06.png": "packym none"}.items():
        line = Image.open(Path(__file__).parents[2] / "data" / "sample" / name)
        sheet = Image.new(line.mode, (line.width + 80, 9 * line.height), line.getpixel((0, 0)))
        sheet.paste(line, (40, 4 * line.height))
        assert Levenshtein.distance(recognizer.read(sheet)[0].text, label) <= len(label) // 4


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
