"""The ways to show one image to the network, and back from a view's frames to the image's pixels."""

from typing import NamedTuple

import numpy as np
from PIL import Image

from crnn.decoding.alignment import spans
from crnn.decoding.decoder import Decoded
from crnn.model.spec import NetworkSpec
from crnn.preprocess import Preprocess, is_tall, on_its_side
from crnn.reading.crops import has_several_lines, unstacked
from crnn.reading.results import Char, Reading

# 吕 and 昌 also part into two bands, but are then read with confidence and as about square.
_TRUSTED_FROM, _SQUARE_ENOUGH = 0.3, (0.6, 1.5)
_COLUMN_BONUS = 1.4  # Several characters in a row are less easily read by chance than one.


class View(NamedTuple):
    """The network's input, whose pixel x lies at start + x * scale along the image."""

    pixels: np.ndarray
    size: tuple[int, int]
    vertical: bool
    start: float
    scale: float
    several_lines: bool


def views_of(image: Image.Image, preprocess: Preprocess) -> list[View]:
    ways = [(image, False, 0.0, float(image.width))]
    # A tall image is one narrow character such as "1", or a column, which few models read on its side.
    if is_tall(*image.size):
        ways.append((on_its_side(image), True, 0, image.height))
        if (upright := unstacked(image)) is not None:
            ways.append((upright[0], True, *upright[1:]))
    several_lines, views = has_several_lines(image), []
    for line, vertical, start, end in ways:
        scale = (end - start) / int(preprocess.scaled_widths(*line.size))
        views.append(View(preprocess(line), image.size, vertical, start, scale, several_lines))
    return views


def placed(view: View, decoded: Decoded, spec: NetworkSpec) -> Reading:
    length, thickness = view.size[::-1] if view.vertical else view.size
    centres = view.start + (decoded.centres * spec.stride + spec.first_frame_centre) * view.scale
    narrow = np.array([char.isascii() and not view.vertical for char in decoded.chars], bool)
    found = zip(
        decoded.chars,
        decoded.probabilities.tolist(),
        spans(centres, narrow, length, thickness).tolist(),
        strict=True,
    )
    chars = tuple(
        Char(char, probability, *((0, thickness, *span) if view.vertical else (*span, 0, thickness)))
        for char, probability, span in found
    )
    squareness = len(chars) * thickness / length
    fills_height = decoded.confidence > _TRUSTED_FROM and _SQUARE_ENOUGH[0] < squareness < _SQUARE_ENOUGH[1]
    several_lines = view.several_lines and not (view.vertical or fills_height)
    return Reading("".join(decoded.chars), decoded.confidence, chars, view.vertical, several_lines)


def merit(reading: Reading) -> float:
    """Confidence a character, for choosing among the views of one image."""
    if len(reading.chars) < 1 + reading.vertical:
        return -reading.vertical
    return reading.confidence ** (1 / len(reading.chars)) * (_COLUMN_BONUS if reading.vertical else 1)
