from dataclasses import replace
from random import Random

import pytest
from PIL import Image, ImageChops, ImageDraw, ImageFilter, ImageOps

from crnn import Recognizer
from crnn.models.checkpoint import load_checkpoint, save_checkpoint
from crnn.reading.colour import without_seal
from tests.drawing import FONT, typed

TEXTS = ["合同金额人民币叁万元整", "2024年12月31日", "法定代表人或授权代表签字"] * 4
SIDE = 190


@pytest.fixture(scope="module")
def rereading(tmp_path_factory):
    """As a model that was not trained on normalised crops is read."""
    loaded, path = load_checkpoint("pretrained"), tmp_path_factory.mktemp("seals") / "model.pt"
    preprocess = replace(loaded.description.preprocess, straighten=False)
    save_checkpoint(path, replace(loaded.description, preprocess=preprocess), loaded.network.state_dict())
    return Recognizer.load(path, device="cpu")


def sealed(text, colour, rng):
    line, seal = typed(text).convert("RGB"), Image.new("RGB", (SIDE, SIDE), "white")
    for char in "北方电力设备有限公司":
        ImageDraw.Draw(seal).text(
            (SIDE / 2, 10), char, colour, FONT.font_variant(size=32), "mt", stroke_width=1
        )
        seal = seal.rotate(27, Image.Resampling.BICUBIC, fillcolor="white")
    ImageDraw.Draw(seal).ellipse((0, 0, SIDE - 1, SIDE - 1), outline=colour, width=6)
    ImageDraw.Draw(seal).text((SIDE / 2, SIDE / 2), "★", colour, FONT.font_variant(size=64), "mm")
    layer = Image.new("RGB", line.size, "white")
    layer.paste(seal, (rng.randint(0, line.width - SIDE), -rng.randint(0, SIDE - line.height)))
    return ImageChops.multiply(line, layer)


@pytest.mark.parametrize("colour", [(230, 0, 20), (0, 20, 230)])
@pytest.mark.parametrize("fixture", ["recognizer", "rereading"])
def test_a_line_under_a_bold_seal_is_read_by_its_colour(request, fixture, colour):
    recognizer, rng = request.getfixturevalue(fixture), Random(0)
    lines = [sealed(text, colour, rng) for text in TEXTS]
    in_colour, in_grey = (
        sum(reading.text == text for reading, text in zip(recognizer.read(images), TEXTS, strict=True))
        for images in (lines, [line.convert("L") for line in lines])
    )
    assert in_colour >= 10 and in_grey <= 7


def test_coloured_text_that_is_hard_to_read_is_not_dropped_as_a_seal(recognizer):
    price = ImageOps.colorize(typed("鑫懿曦", 0).filter(ImageFilter.GaussianBlur(3.5)), "red", "white")
    line = Image.new("RGB", (300, price.height), "white")
    line.paste(typed("今日特价", 0).reduce(2), (20, 10))
    line.paste(price, (110, 0))
    faded, reading = recognizer.read([without_seal(line), line])
    assert faded.text == "今日特价" and faded.confidence > 0.8
    assert len(reading.text) > 4 and reading.confidence < 0.5


@pytest.mark.parametrize("ink", ["black", "red", "blue"])
def test_one_ink_is_no_seal(ink):
    assert without_seal(ImageOps.colorize(typed(TEXTS[0], 0), ink, "#ffffee")) is None
