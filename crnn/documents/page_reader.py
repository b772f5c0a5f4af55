"""The public face of reading pages."""

import os
from collections.abc import Iterable, Iterator
from dataclasses import replace

from crnn.decoding.choices import ChoicesLike
from crnn.documents.extras import extra
from crnn.documents.pages import PageError, page_name, pages_of
from crnn.documents.results import Page, PageLine
from crnn.errors import CrnnError
from crnn.files.images import ImageSource, is_one_image
from crnn.files.paths import expand
from crnn.models.locate import PRETRAINED
from crnn.reading.reader import Reader
from crnn.reading.recognizer import Recognizer

DEFAULT_DETECTOR = "pp-ocrv6-tiny"
ORDERS = ("auto", "rows", "columns")
_NAMED_ERRORS = 10


class PageReader:
    """Reads the lines that a PP-OCR detector finds. Threads may share one.

    `detector` is a model's name, the makers' folder or an .onnx file; by default, pp-ocrv6-tiny.
    `recognizer` is a Recognizer, or a checkpoint to load on `device`; by default, the bundled model.
    The detector runs on the CPU unless `device` is cuda.
    `threads` is how many cores to read on; by default OMP_NUM_THREADS, or else all.
    """

    def __init__(
        self,
        detector: str | os.PathLike[str] | None = None,
        recognizer: Recognizer | str | os.PathLike[str] | None = None,
        *,
        device: str | None = None,
        threads: int | None = None,
    ) -> None:
        if not isinstance(detector, str | os.PathLike | None):
            raise CrnnError(f"`detector` is a name or a path, not {type(detector).__name__}")
        if not isinstance(recognizer, Recognizer | str | os.PathLike | None):
            raise CrnnError(f"`recognizer` is a Recognizer or a checkpoint, not {type(recognizer).__name__}")
        self._detector = extra("crnn.documents.detector").Detector(
            detector or DEFAULT_DETECTOR, device, threads
        )
        if not isinstance(recognizer, Recognizer):
            recognizer = Recognizer.load(recognizer or PRETRAINED, device=device, threads=threads)
        self._recognizer = recognizer

    def pages(
        self,
        document: ImageSource | Iterable[ImageSource],
        *,
        password: str | None = None,
        order: str = "auto",
        allow: str | None = None,
        pattern: str | None = None,
        choices: ChoicesLike | None = None,
        alternatives: int = 0,
    ) -> Iterator[Page]:
        """Each page of an image, a TIFF or a PDF, or of a folder, wildcard or list of them, one at a time.

        A document that cannot be opened gives one page, with its `error`. `password` opens locked PDFs.
        `order` is "rows" or "columns" where the layout should not be worked out.
        The other options are those of `Recognizer.read`.
        """
        if order not in ORDERS:
            raise CrnnError(f"`order` is one of {', '.join(ORDERS)}, not {order!r}")
        reader = self._recognizer._reader(allow, pattern, choices, alternatives)
        is_constrained = not (allow is None and pattern is None and choices is None)
        return self._pages(document, password, reader, order, is_constrained, cuts=False)

    def cut(
        self, document: ImageSource | Iterable[ImageSource], *, password: str | None = None
    ) -> Iterator[Page]:
        """As `pages`, but each line has its upright `image`, and any that read as empty come last."""
        reader = self._recognizer._reader()
        return self._pages(document, password, reader, "auto", is_constrained=False, cuts=True)

    def read(
        self,
        document: ImageSource | Iterable[ImageSource],
        *,
        password: str | None = None,
        order: str = "auto",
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
            order=order,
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

    def _pages(
        self,
        documents: ImageSource | Iterable[ImageSource],
        password: str | None,
        reader: Reader,
        order: str,
        is_constrained: bool,
        cuts: bool,
    ) -> Iterator[Page]:
        read_page = extra("crnn.documents.assembly").read_page
        for document in _each_document(documents):
            source = os.fspath(document) if isinstance(document, str | os.PathLike) else None
            for number, drawn in enumerate(pages_of(document, password), start=1):
                image, error = (drawn.remains, str(drawn)) if isinstance(drawn, PageError) else (drawn, None)
                if image is None:
                    yield Page(number, source, error=error, page_count=getattr(drawn, "page_count", 0))
                    continue
                width, height = (
                    round(side / stretch)
                    for side, stretch in zip(image.size, image.info["stretch"], strict=True)
                )
                page = Page(
                    number,
                    source,
                    width,
                    height,
                    image.info["horizontal_dpi"],
                    page_count=image.info["pages"],
                )
                paragraphs, faults = read_page(
                    page, image, self._detector, reader, order, is_constrained, cuts
                )
                if faults and not error:
                    error = f"{page_name(document, number)}: a line was left out: {faults[0]}"
                yield replace(page, paragraphs=paragraphs, error=error)


def _each_document(documents: ImageSource | Iterable[ImageSource]) -> Iterator[ImageSource]:
    for document in [documents] if is_one_image(documents) else documents:
        if isinstance(document, str | os.PathLike):
            yield from expand(os.fspath(document), with_pdfs=True)
        else:
            yield document
