"""The pages of an image, a multi-page TIFF or a PDF, one at a time."""

import os
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import Any

from PIL import Image

from crnn.documents.extras import extra
from crnn.errors import CrnnError
from crnn.files.images import (
    PDF_HEADER_WITHIN,
    ImageSource,
    explain,
    file_bytes,
    load_image,
    open_image,
    pdf_start,
    read_image_file,
)
from crnn.files.tiff import page_frames, seek


class PageError(CrnnError):
    """`remains` is the page as far as it could be drawn. `page_count` is 0 if the document did not open."""

    def __init__(self, message: str, remains: Image.Image | None = None, page_count: int = 0) -> None:
        super().__init__(message)
        self.remains, self.page_count = remains, page_count


def pages_of(source: ImageSource, password: str | None = None) -> Iterator[Image.Image | PageError]:
    """In colour. A page that cannot be read yields its error, and the next is still tried."""
    if isinstance(source, str | os.PathLike) and os.path.isdir(source):  # noqa: PTH112 (never raises)
        yield PageError(f"the folder {os.fspath(source)} holds no image or PDF")
        return
    try:
        with closing(open_document(source, password)) as document:
            for index in range(document.count):
                try:
                    image, damage = document.page(index)
                    image.info["pages"] = document.count
                except Exception as error:  # As for any damaged image.
                    image, damage = None, explain(error)
                yield (
                    PageError(f"{page_name(source, index + 1)}: {damage}", image, document.count)
                    if damage
                    else image
                )
    except Exception as error:
        yield PageError(f"{_name(source)}: {explain(error)}")


def page_name(source: ImageSource, number: int) -> str:
    return f"{_name(source)}, page {number}"


def _name(source: ImageSource) -> str:
    return os.fspath(source) if isinstance(source, str | os.PathLike) else "the document"


def open_document(source: ImageSource, password: str | None) -> Any:
    if isinstance(source, str | os.PathLike):
        with Path(source).open("rb") as file:
            start = pdf_start(file.read(PDF_HEADER_WITHIN))
        if start == 0:  # PDFium reads only what each page needs, so the file may be of any size.
            return extra("crnn.documents.pdf").PdfPages(Path(source), password)
        source = read_image_file(source)
    elif hasattr(source, "read"):
        source = file_bytes(source)
    if isinstance(source, bytes | bytearray | memoryview) and (start := pdf_start(source)) is not None:
        return extra("crnn.documents.pdf").PdfPages(bytes(source)[start:], password)
    return _ImagePages(source)


class _ImagePages:
    def __init__(self, source: ImageSource) -> None:
        self._image = open_image(source)
        self._callers_frame, self._frames = self._image.tell(), page_frames(self._image)
        self.count = len(self._frames)

    def page(self, index: int) -> tuple[Image.Image, None]:
        seek(self._image, self._frames[index])
        return load_image(self._image, "RGB"), None

    def close(self) -> None:
        seek(self._image, self._callers_frame)
