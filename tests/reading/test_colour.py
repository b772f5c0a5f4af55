from itertools import permutations
from random import Random

import numpy as np
import pytest
from PIL import Image, ImageDraw

from crnn import Recognizer
from crnn.data.sources import open_source
from crnn.files.pixels import to_grey
from crnn.reading.colour import clearest_grey
from crnn.training.input.feeds import StoredFeed
from tests.drawing import FONT, typed

TEXT = "专车专用升级增亮型灯泡"


def over_a_picture(ink):
    """The picture's greys pass through the ink's own brightness."""
    mask = Image.eval(typed(TEXT, 2), lambda shade: 255 - shade)
    shade = Image.new("RGB", (1, 1), ink).convert("L").getpixel((0, 0))
    knots = np.random.default_rng(0).normal(shade, 45, (5, 48)).clip(0, 255).astype(np.uint8)
    picture = Image.fromarray(knots).resize(mask.size, Image.Resampling.BICUBIC).convert("RGB")
    return Image.composite(Image.new("RGB", mask.size, ink), picture, mask)


@pytest.mark.parametrize("ink", [(235, 20, 30), (20, 170, 30), (30, 90, 255), (240, 30, 200)])
def test_coloured_text_is_read_where_its_brightness_is_the_picture_s(recognizer, ink):
    line = over_a_picture(ink)
    mixed, by_brightness = recognizer.read([clearest_grey(line), line.convert("L")])
    assert mixed.text == TEXT != by_brightness.text


def test_training_and_reading_show_the_network_the_same_mix(trained, tmp_path):
    line = over_a_picture((235, 20, 30))
    line.save(tmp_path / "line.png")
    recognizer = Recognizer.load(trained / "last.pt")
    model = recognizer._engine.description
    (tmp_path / "lines.tsv").write_text(f"line.png\t{model.alphabet.chars[0]}\n", "utf-8")
    feed = StoredFeed(open_source(tmp_path / "lines.tsv"), np.arange(1), model, "train", augment=0)
    assert np.array_equal(feed.sample(0, []).pixels, model.preprocess(clearest_grey(line)))
    in_colour, mixed, by_brightness = (
        recognizer.read(image)[0].confidence for image in (line, clearest_grey(line), line.convert("L"))
    )
    assert in_colour == mixed != by_brightness


def test_a_column_gets_the_mix_of_the_same_line():
    line = over_a_picture((235, 20, 30))
    column = line.transpose(Image.Transpose.TRANSPOSE)
    assert np.array_equal(np.asarray(clearest_grey(column)).T, np.asarray(clearest_grey(line)))


@pytest.mark.parametrize("paper", ["white", "#ffffcc"])
def test_a_sign_of_another_colour_is_never_mixed_away(paper):
    for sign, digits in permutations(("red", "blue", "#00b050", "#00b0f0", "orange", "magenta", "black"), 2):
        line = Image.new("RGB", (130, 46), paper)
        ImageDraw.Draw(line).text((2, 23), "-", sign, FONT, "lm")
        ImageDraw.Draw(line).text((22, 23), "128.5", digits, FONT, "lm")
        assert clearest_grey(line) == to_grey(line)


def test_any_size_gives_a_grey_image_of_that_size():
    rng = Random(0)
    for _ in range(60):
        size = rng.choice((1, 2, 7, 40, 900)), rng.choice((1, 3, 8, 33, 500))
        grey = clearest_grey(Image.frombytes("RGB", size, rng.randbytes(3 * size[0] * size[1])))
        assert (grey.mode, grey.size) == ("L", size)
