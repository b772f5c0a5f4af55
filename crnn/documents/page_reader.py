"""The public face of reading pages."""

import os
from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np

from crnn.decoding.choices import ChoicesLike
from crnn.documents.cutting import Cut, cut_page
from crnn.documents.detector import Detector
from crnn.documents.pages import PageError, page_name, pages_of
from crnn.documents.results import Page, PageLine, Paragraph
from crnn.errors import CrnnError
from crnn.files.images import ImageSource, is_one_image
from crnn.files.paths import expand
from crnn.models.locate import PRETRAINED
from crnn.reading.reader import Reader
from crnn.reading.recognizer import Recognizer
from crnn.reading.results import Char

_NAMED_ERRORS = 10


class PageReader:
    """Reads the lines that a PP-OCR detector finds. Threads may share one.

    `recognizer` is a Recognizer, or a checkpoint to load on `device`; by default, the bundled model.
    The detector runs on the CPU unless `device` is cuda.
    """

    def __init__(
        self,
        detector: str | os.PathLike[str],
        recognizer: Recognizer | str | os.PathLike[str] | None = None,
        *,
        device: str | None = None,
    ) -> None:
        if not isinstance(detector, str | os.PathLike):
            raise CrnnError(f"`detector` is the path of an .onnx file, not {type(detector).__name__}")
        if not isinstance(recognizer, Recognizer | str | os.PathLike | None):
            raise CrnnError(f"`recognizer` is a Recognizer or a checkpoint, not {type(recognizer).__name__}")
        self._detector = Detector(detector, device)
        if not isinstance(recognizer, Recognizer):
            recognizer = Recognizer.load(recognizer or PRETRAINED, device=device)
        self._recognizer = recognizer

    def pages(
        self,
        document: ImageSource | Iterable[ImageSource],
        *,
        password: str | None = None,
        allow: str | None = None,
        pattern: str | None = None,
        choices: ChoicesLike | None = None,
        alternatives: int = 0,
    ) -> Iterator[Page]:
        """Each page of an image, a TIFF or a PDF, or of a folder, wildcard or list of them, one at a time.

        A document that cannot be opened gives one page, with its `error`. `password` opens locked PDFs.
        The other options are those of `Recognizer.read`.
        """
        reader = self._recognizer._reader(allow, pattern, choices, alternatives)
        for source in _each_document(document):
            yield from read_document(source, self._detector, reader, password)

    def read(
        self,
        document: ImageSource | Iterable[ImageSource],
        *,
        password: str | None = None,
        allow: str | None = None,
        pattern: str | None = None,
        choices: ChoicesLike | None = None,
        alternatives: int = 0,
    ) -> Iterator[PageLine]:
        """The lines of `pages`, in reading order. After the last, CrnnError names any page with an error."""
        errors = []
        for page in self.pages(
            document,
            password=password,
            allow=allow,
            pattern=pattern,
            choices=choices,
            alternatives=alternatives,
        ):
            yield from page.lines
            errors += [page.error] if page.error else []
        if errors:
            more = [f"and {len(errors) - _NAMED_ERRORS:,} more"] if len(errors) > _NAMED_ERRORS else []
            raise CrnnError("\n".join(errors[:_NAMED_ERRORS] + more))


def _each_document(documents: ImageSource | Iterable[ImageSource]) -> Iterator[ImageSource]:
    for document in [documents] if is_one_image(documents) else documents:
        if isinstance(document, str | os.PathLike):
            yield from expand(os.fspath(document), with_pdfs=True)
        else:
            yield document


def read_document(
    document: ImageSource, detector: Detector, reader: Reader, password: str | None = None
) -> Iterator[Page]:
    source = os.fspath(document) if isinstance(document, str | os.PathLike) else None
    for number, drawn in enumerate(pages_of(document, password), start=1):
        image, error = (drawn.remains, str(drawn)) if isinstance(drawn, PageError) else (drawn, None)
        if image is None:
            yield Page(number, source, error=error)
            continue
        cuts, lines = cut_page(image, detector, reader.engine), []
        for cut, reading in zip(cuts, reader.stream(cut.image for cut in cuts), strict=True):
            if isinstance(reading, CrnnError):
                error = error or f"{page_name(document, number)}: a line was left out: {reading}"
            elif reading.text:
                chars = tuple(_on_page(char, cut) for char in reading.chars)
                lines.append(PageLine(number, box_of(cut), replace(reading, chars=chars), source))
        width, height = np.rint(np.divide(image.size, image.info["stretch"])).astype(int).tolist()
        paragraphs = tuple(Paragraph(line.reading.text, line.box, (line,)) for line in lines)
        yield Page(number, source, width, height, image.info["horizontal_dpi"], paragraphs, error)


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
