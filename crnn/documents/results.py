"""What reading a page gives."""

import math
from dataclasses import dataclass, field

from PIL import Image

from crnn.reading.results import Reading

Box = tuple[tuple[int, int], ...]


@dataclass(frozen=True)
class PageLine:
    """`page` counts from 1. `box` has four corners, clockwise from the line's top left as it is read.

    The box and the reading's characters are in the page's pixels. `source` is the document's path, if any.
    A line that `is_embedded` was already text in a PDF. Only `PageReader.cut` fills in `image`.
    """

    page: int
    box: Box
    reading: Reading
    source: str | None = None
    is_embedded: bool = False
    image: Image.Image | None = field(default=None, repr=False)


@dataclass(frozen=True)
class Paragraph:
    """Lines that run on, or a heading, a cell or an item. `box` has the four corners around its lines."""

    text: str
    box: Box
    lines: tuple[PageLine, ...]

    @property
    def confidence(self) -> float:
        """The chance that all its lines are right."""
        return math.prod(line.reading.confidence for line in self.lines)


@dataclass(frozen=True)
class Page:
    """`number` counts from 1 in each document, and `source` is the document's path, if any.

    A page with an `error` has only the lines that could still be read, and no size if it could not be drawn.
    `dpi` is the horizontal resolution, where the file states one. `page_count` is the document's.
    """

    number: int
    source: str | None = None
    width: int = 0
    height: int = 0
    dpi: float | None = None
    paragraphs: tuple[Paragraph, ...] = ()
    error: str | None = None
    page_count: int = 0

    @property
    def lines(self) -> tuple[PageLine, ...]:
        return tuple(line for paragraph in self.paragraphs for line in paragraph.lines)

    @property
    def text(self) -> str:
        return "\n".join(paragraph.text for paragraph in self.paragraphs)
