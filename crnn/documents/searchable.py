"""A searchable PDF: the document as it is, with invisible text where lines were read."""

import io
import os
import tempfile
from collections.abc import Iterable
from contextlib import ExitStack
from itertools import chain, count
from pathlib import Path
from typing import Any

import numpy as np
import pikepdf

from crnn.documents.picture_pdf import write_pictures
from crnn.documents.results import Page
from crnn.documents.text_layer import TextLayer
from crnn.errors import CrnnError
from crnn.files.images import PDF_HEADER_WITHIN, ImageSource, file_bytes, pdf_start

_MOSTLY_TEXT = 0.2  # A page is left alone if its own text lacks no more than this share.


def write_searchable(pages: Iterable[Page], file: Any, document: ImageSource, password: str | None) -> None:
    pages = iter(pages)
    first = next(pages, None)
    if first is None or not first.page_count:
        raise CrnnError(first.error if first else "there are no pages to write")
    if (document := first.source if document is None else document) is None:
        raise CrnnError("these pages were not read from a path; give what they were read from as `document`")
    name = first.source or "the document"
    try:
        with ExitStack() as stack:
            pdf = stack.enter_context(_opened(_as_pdf(document, stack), password))
            if len(pdf.pages) != first.page_count:
                raise CrnnError(f"{name}: its list of pages is damaged; print it to a new PDF")
            layer, last = TextLayer(pdf), 0
            for page in chain([first], pages):
                if page.source != first.source or page.number <= last:
                    raise CrnnError("a PDF is written from the pages of one document, in order")
                _add_text(pdf, layer, page)
                last = page.number
            # Streams are copied byte for byte, and a locked file stays locked.
            pdf.save(
                file,
                compress_streams=False,
                stream_decode_level=None if pdf.is_encrypted else pikepdf.StreamDecodeLevel.none,
                fix_metadata_version=False,
                encryption=pdf.is_encrypted,
            )
    except pikepdf.PikepdfError as error:
        raise CrnnError(f"{name}: the PDF is too damaged to add text to ({error})") from error


def _as_pdf(document: ImageSource, stack: ExitStack) -> Any:
    stored: Any
    if isinstance(document, str | os.PathLike):
        stored = stack.enter_context(Path(document).open("rb"))  # noqa: SIM115
    else:
        document = file_bytes(document) if hasattr(document, "read") else document
        stored = io.BytesIO(document if isinstance(document, bytes | bytearray | memoryview) else b"")
    if (start := pdf_start(stored.read(PDF_HEADER_WITHIN))) is not None:
        stored.seek(start)
        return io.BytesIO(stored.read()) if start else stored
    pictures = stack.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
    write_pictures(document, pictures)
    pictures.seek(0)
    return pictures


def _opened(file: Any, password: str | None) -> pikepdf.Pdf:
    try:
        return pikepdf.open(file)
    except pikepdf.PasswordError:
        return pikepdf.open(file, password=password or "")


def _add_text(pdf: pikepdf.Pdf, layer: TextLayer, page: Page) -> None:
    lines = [line for line in page.lines if not line.is_embedded]
    new, whole = (sum(len(line.reading.text) for line in each) for each in (lines, page.lines))
    if new <= _MOSTLY_TEXT * whole:
        return
    target = pdf.pages[page.number - 1]
    # Pages may share their resources.
    resources = target.obj.Resources = pikepdf.Dictionary(dict(target.obj.get("/Resources", {}).items()))
    forms = resources.XObject = pikepdf.Dictionary(dict(resources.get("/XObject", {}).items()))
    name = next(name for number in count() if (name := f"/Ocr{number}") not in forms)
    forms[name] = layer.of(lines, _from_pixels(target, page))
    # First, where the page's own drawing cannot have left the axes moved.
    target.contents_add(f"{name} Do\n".encode(), prepend=True)


def _from_pixels(target: pikepdf.Page, page: Page) -> np.ndarray:
    """The matrix (3, 2) from the pixels of the page as it is shown to the PDF's own coordinates."""
    media, crop = (
        np.sort(np.array([float(each) for each in box]).reshape(2, 2), 0)
        for box in (target.mediabox, target.cropbox)
    )
    (left, bottom), (right, top) = crop.clip(*media) if np.ptp(crop.clip(*media), axis=0).all() else media
    clockwise = np.array([(left, top), (right, top), (right, bottom), (left, bottom)])
    origin, across, _, down = np.roll(clockwise, int(target.obj.get("/Rotate", 0) / 90), 0)
    return np.array([(across - origin) / page.width, (down - origin) / page.height, origin])
