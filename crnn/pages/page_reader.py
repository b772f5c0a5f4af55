"""The public face of reading pages."""

import os
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from crnn.decoding.choices import ChoicesLike
from crnn.errors import CrnnError
from crnn.files.images import ImageSource, is_one_image
from crnn.pages.cutting import Cut, cut_page
from crnn.pages.detector import Detector
from crnn.pages.documents import pages_of
from crnn.reading.reader import Reader
from crnn.reading.recognizer import Recognizer
from crnn.reading.results import Char, Reading


@dataclass(frozen=True)
class PageLine:
    """`page` counts from 1. `box` has four corners, clockwise from the line's top left as it is read.

    The box and the reading's characters are in the page's pixels.
    """

    page: int
    box: tuple[tuple[int, int], ...]
    reading: Reading


class PageReader:
    """Reads the lines that a PP-OCR detector finds. `device` is the detector's: cpu, or cuda."""

    def __init__(
        self,
        detector: str | os.PathLike[str],
        recognizer: Recognizer | None = None,
        *,
        device: str | None = None,
    ) -> None:
        self._detector, self._recognizer = Detector(detector, device), recognizer or Recognizer.load()

    def read(
        self,
        document: ImageSource,
        *,
        allow: str | None = None,
        pattern: str | None = None,
        choices: ChoicesLike | None = None,
        alternatives: int = 0,
    ) -> Iterator[PageLine]:
        """The lines of an image, a multi-page TIFF or a PDF in reading order, a page at a time.

        An unreadable page raises CrnnError. The options are those of `Recognizer.read`.
        """
        if not is_one_image(document):
            raise CrnnError("give one document at a time")
        reader = self._recognizer._reader(allow, pattern, choices, alternatives)
        for line in read_document(document, self._detector, reader):
            if isinstance(line, CrnnError):
                raise line
            yield line


def read_document(
    document: ImageSource, detector: Detector, reader: Reader
) -> Iterator[PageLine | CrnnError]:
    for number, page in enumerate(pages_of(document), start=1):
        if isinstance(page, CrnnError):
            yield page
            continue
        cuts = cut_page(page, detector, reader.engine)
        for cut, reading in zip(cuts, reader.stream(cut.image for cut in cuts), strict=True):
            if isinstance(reading, CrnnError):
                yield reading
            elif reading.text:
                chars = tuple(_on_page(char, cut) for char in reading.chars)
                yield PageLine(number, box_of(cut), replace(reading, chars=chars))


def box_of(cut: Cut) -> tuple[tuple[int, int], ...]:
    return tuple((x, y) for x, y in np.rint(cut.corners).astype(int).tolist())


def _on_page(char: Char, cut: Cut) -> Char:
    origin, right, _, below = cut.corners
    shares = (
        np.array([(x, y) for x in (char.left, char.right) for y in (char.top, char.bottom)]) / cut.image.size
    )
    points = np.rint(origin + shares @ np.array([right - origin, below - origin])).clip(0).astype(int)
    (left, top), (right, bottom) = points.min(0).tolist(), points.max(0).tolist()
    return replace(char, left=left, right=right, top=top, bottom=bottom)
