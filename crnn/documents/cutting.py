"""Cutting out a page's lines upright. Which way is up is decided once for the page."""

from typing import NamedTuple

import numpy as np
from PIL import Image

from crnn.decoding.decoder import Decoder
from crnn.documents.bands import Band
from crnn.documents.ink import direction_of
from crnn.preprocess import is_tall
from crnn.reading.engines import Engine
from crnn.reading.framing import Framed
from crnn.reading.reader import Reader
from crnn.reading.results import Reading

_MOST_SAMPLES, _SAMPLES_A_ROUND = 48, 2
_SAMPLE_LENGTH = 6  # In line heights.
_DECISIVE = 1.2  # A lead in summed scores, of which each line gives 0 to 1.
# For each way that "right" may point in an image of wide lines, and of tall ones. A model may read characters
# on their side too, so rows that run up the image look like columns, and columns like rows that run down it.
_PRIORS_OF_WIDE, _PRIORS_OF_TALL = {1: 1, -1: 0.98, 1j: 0.8, -1j: 0.8}, {-1j: 1, 1: 0.92, 1j: 0.85, -1: 0.8}


class Cut(NamedTuple):
    """`band` runs the way the line is read: to the right, or in a column, down."""

    band: Band
    is_column: bool

    @classmethod
    def of(cls, band: Band, right: complex) -> "Cut":
        """`right` is the direction in the image that points to the right on the upright page."""
        turn = band.direction / right
        is_column = abs(turn.imag) > abs(turn.real)
        return cls(band if (turn.imag if is_column else turn.real) > 0 else band.reversed(), is_column)

    @property
    def right(self) -> complex:
        return self.band.direction / (1j if self.is_column else 1)

    def image(self, pixels: np.ndarray) -> Image.Image:
        return Image.fromarray(np.rot90(self.band.crop(pixels), -self.is_column))

    def on_page(self, x: np.ndarray, y: np.ndarray) -> np.ndarray:
        """The points at these shares of the image's width and height."""
        along, down = (y, 0.5 - x) if self.is_column else (x, y - 0.5)
        return self.band.at(along * self.band.length, down * self.band.height)

    def corners(self) -> np.ndarray:
        """Clockwise from the image's top left."""
        return self.on_page(np.array([0.0, 1, 1, 0]), np.array([0.0, 0, 1, 1]))


def find_right(pixels: np.ndarray, bands: list[Band], engine: Engine) -> complex:
    """Reads more and more lines in each quarter turn, until one turn leads clearly.

    A few lines are not enough: 608 reads as well upside down, and only the page's other numbers tell.
    """
    direction = direction_of(bands)
    samples = [band for band in bands if abs((band.direction / direction).real) > 0.9]
    samples.sort(key=lambda band: -min(_SAMPLE_LENGTH, band.length / band.height) * band.contrast)
    skew = direction / 1j ** round(np.angle(direction) / (np.pi / 2))
    turns = _PRIORS_OF_TALL if abs(direction.imag) > abs(direction.real) else _PRIORS_OF_WIDE
    priors = {skew * turn: prior for turn, prior in turns.items()}
    reader, totals = Reader(engine, Decoder(engine.description.alphabet), False), dict.fromkeys(priors, 0.0)
    for start in range(0, min(len(samples), _MOST_SAMPLES), _SAMPLES_A_ROUND):
        for right in totals:
            pieces = (_piece(Cut.of(band, right), pixels) for band in samples[start:][:_SAMPLES_A_ROUND])
            totals[right] += priors[right] * sum(map(_score, reader.stream(pieces)))
        totals = {right: total for right, total in totals.items() if total > max(totals.values()) - _DECISIVE}
        if len(totals) == 1:
            break
    return max(totals, key=totals.__getitem__)


def _piece(cut: Cut, pixels: np.ndarray) -> Image.Image:
    band = cut.band
    image = cut._replace(band=band.part(0, min(band.length, _SAMPLE_LENGTH * band.height))).image(pixels)
    return Framed.whole(image).unstacked().image if is_tall(*image.size) else image


def _score(reading: object) -> float:
    """Marks are what garbage is read as."""
    chars = reading.chars if isinstance(reading, Reading) else ()
    return float(np.mean([each.confidence**2 * each.char.isalnum() for each in chars] or 0))
