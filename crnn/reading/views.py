"""The ways to show one image to the network, and back from a view's frames to the image's pixels."""

from typing import NamedTuple

import numpy as np
from PIL import Image

from crnn.checkpoint.description import Description
from crnn.decoding.alignment import spans
from crnn.decoding.decoder import Decoded
from crnn.preprocess import is_tall
from crnn.reading.framing import Framed
from crnn.reading.results import Alternative, Char, Reading

_COLUMN_BONUS = 1.4  # Several characters in a row are less easily read by chance than one.


class View(NamedTuple):
    framed: Framed
    vertical: bool = False


def first_views(image: Image.Image) -> list[View]:
    whole = Framed.whole(image)
    if not is_tall(*image.size):
        return [View(whole)]
    # A tall image is one narrow character such as "1", or a column, which few models read on its side.
    return [View(whole), *(View(each, True) for each in (whole.turned(90), whole.unstacked()) if each)]


def placed(view: View, decoded: Decoded, model: Description, image: Image.Image) -> Reading:
    line, to_original, rotation = view.framed
    scale = line.width / int(model.preprocess.scaled_widths(*line.size))
    centres = (decoded.centres * model.spec.stride + model.spec.first_frame_centre) * scale
    narrow = np.array([char.isascii() and not view.vertical for char in decoded.chars], bool)
    ends = spans(centres, narrow, *line.size)[:, [0, 0, 1, 1]]
    corners = ends[..., None] * to_original[:2, 0] + np.outer((0, line.height) * 2, to_original[:2, 1])
    size = np.divide(image.size, image.info.get("stretch", 1))
    corners = np.rint((corners + to_original[:2, 2]).clip(0, size)).astype(int)
    boxes = np.stack((corners.min(1), corners.max(1)), 2).reshape(-1, 4).tolist()
    found = zip(decoded.chars, decoded.probabilities.tolist(), boxes, strict=True)
    return Reading(
        "".join(decoded.chars),
        decoded.confidence,
        tuple(Char(char, probability, *box) for char, probability, box in found),
        view.vertical,
        rotation=round((rotation + 45) % 360 - 45, 1),
        alternatives=tuple(Alternative(*each) for each in decoded.alternatives),
    )


def merit(view: View, decoded: Decoded) -> float:
    """For choosing among the views of one image."""
    if view.vertical:
        return decoded.clarity * _COLUMN_BONUS if len(decoded.chars) > 1 else -1
    return decoded.clarity
