"""The pages of an image, a multi-page TIFF or a PDF, one at a time."""

import math
import os
from collections.abc import Iterator
from contextlib import closing
from importlib import import_module
from typing import Any

from PIL import Image

from crnn.errors import CrnnError
from crnn.files.images import MAX_PIXELS, ImageSource, explain, file_bytes, is_pdf, load_image, open_image

PDF_DPI = 200
_POINTS_AN_INCH = 72


def extra(module: str) -> Any:
    try:
        return import_module(module)
    except ImportError as error:
        raise CrnnError(
            "pages need more packages: pip install onnxruntime opencv-python-headless pypdfium2"
        ) from error


def pages_of(source: ImageSource) -> Iterator[Image.Image | CrnnError]:
    """In colour. A page that cannot be read yields its error, and the next is still tried."""
    is_path = isinstance(source, str | os.PathLike)
    name = os.fspath(source) if is_path else "the document"
    if is_path and os.path.isdir(source):  # noqa: PTH112 (never raises)
        yield CrnnError(f"the folder {name} holds no image or PDF")
        return
    try:
        source = file_bytes(source) if hasattr(source, "read") else source
        with closing(_PdfPages(source) if _is_pdf_source(source) else _ImagePages(source)) as document:
            for index in range(document.count):
                try:
                    yield document.page(index)
                except Exception as error:  # As for any damaged image.
                    yield CrnnError(f"{name}, page {index + 1}: {explain(error)}")
    except Exception as error:
        yield CrnnError(f"{name}: {explain(error)}")


def _is_pdf_source(source: ImageSource) -> bool:
    if isinstance(source, str | os.PathLike):
        with open(source, "rb") as file:  # noqa: PTH123
            return is_pdf(file.read(1024))
    return isinstance(source, bytes | bytearray) and is_pdf(source)


class _ImagePages:
    def __init__(self, source: ImageSource) -> None:
        self._image = open_image(source)
        self.count = getattr(self._image, "n_frames", 1) if self._image.format == "TIFF" else 1

    def page(self, index: int) -> Image.Image:
        if self.count > 1:
            self._image.seek(index)
        return load_image(self._image, "RGB")

    def close(self) -> None:
        if self.count > 1:
            self._image.seek(0)


class _PdfPages:
    def __init__(self, source: ImageSource) -> None:
        pdfium = extra("pypdfium2")
        try:
            self._document = pdfium.PdfDocument(
                os.fspath(source) if isinstance(source, str | os.PathLike) else bytes(source)
            )
        except pdfium.PdfiumError as error:
            raise CrnnError(f"the PDF is damaged, or needs a password ({error})") from error
        self._document.init_forms()
        self.count = len(self._document)

    def page(self, index: int) -> Image.Image:
        """Scanners often state a page of a point for each pixel, so a huge one is drawn coarser."""
        with closing(self._document[index]) as page:
            width, height = page.get_size()
            scale = min(PDF_DPI / _POINTS_AN_INCH, math.sqrt(MAX_PIXELS / 2 / max(1, width * height)))
            return load_image(page.render(scale).to_pil(), "RGB")

    def close(self) -> None:
        self._document.close()
