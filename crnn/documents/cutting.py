"""A page as upright crops of its lines, in reading order."""

from typing import NamedTuple

import numpy as np
from PIL import Image

from crnn.decoding.decoder import Decoder
from crnn.documents.detector import Detector
from crnn.documents.order import is_vertical, reading_order
from crnn.files.images import straightened
from crnn.preprocess import is_tall
from crnn.reading.engines import Engine
from crnn.reading.framing import Framed
from crnn.reading.reader import Reader
from crnn.reading.results import Reading

_SAMPLED_LINES = 5
_SAMPLED_LENGTH = 10  # In line heights.
_PLAINLY_UPRIGHT = 0.9  # Confidence a character.
_CLOSE_ENOUGH = 0.8  # Of the best turn's. A model may read characters on their side too.
# Quarter turns anticlockwise, in order of preference. Where the boxes are tall, 0 is vertical text.
_TURNS_OF_WIDE, _TURNS_OF_TALL = (0, 2, 1, 3), (3, 0, 1, 2)


class Cut(NamedTuple):
    """`corners` (4, 2) are in the page's pixels, clockwise from the crop's top left."""

    image: Image.Image
    corners: np.ndarray


def cut_page(page: Image.Image, detector: Detector, engine: Engine) -> list[Cut]:
    """The recogniser tells which way is up."""
    boxes = detector(page)
    if not len(boxes):
        return []
    turns = _quarter_turns(
        page, boxes, Reader(engine, Decoder(engine.description.alphabet), second_look=False)
    )
    boxes = np.roll(boxes, -turns, 1)
    upright = boxes @ np.linalg.matrix_power([[0, -1], [1, 0]], turns)
    order = reading_order(upright)
    return [Cut(straightened(page, box), box / page.info["stretch"]) for box in boxes[order]]


def _quarter_turns(page: Image.Image, boxes: np.ndarray, reader: Reader) -> int:
    tall = is_vertical(boxes)
    lengths = np.linalg.norm(boxes[:, 3 if tall else 1] - boxes[:, 0], axis=1)
    sample, clarities = boxes[np.argsort(-lengths)[:_SAMPLED_LINES]], {}
    for turns in _TURNS_OF_TALL if tall else _TURNS_OF_WIDE:
        lines = (_as_short_line(straightened(page, np.roll(box, -turns, 0))) for box in sample)
        clarities[turns] = np.mean(
            [_clarity(each) for each in reader.stream(lines) if isinstance(each, Reading)] or 0
        )
        if clarities[turns] >= _PLAINLY_UPRIGHT:
            break
    return next(
        turns for turns, clarity in clarities.items() if clarity >= _CLOSE_ENOUGH * max(clarities.values())
    )


def _as_short_line(crop: Image.Image) -> Image.Image:
    if is_tall(*crop.size):
        crop = Framed.whole(crop).unstacked().image
    return crop.crop((0, 0, min(crop.width, _SAMPLED_LENGTH * crop.height), crop.height))


def _clarity(reading: Reading) -> float:
    """Letters such as o, s and H read as well upside down, and marks are what garbage is read as."""
    return float(np.mean([each.confidence * each.char.isalnum() for each in reading.chars] or 0))
