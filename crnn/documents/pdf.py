"""Drawing a PDF's pages with PDFium."""

import math
import threading
from contextlib import closing
from pathlib import Path

import pypdfium2 as pdfium  # type: ignore[import-untyped]
from PIL import Image

from crnn.documents.pdf_damage import damage_of
from crnn.documents.pdf_fonts import offer_bundled_font
from crnn.documents.pdf_text import text_lines
from crnn.errors import CrnnError
from crnn.files.images import MAX_PIXELS, load_image

PDF_DPI = 200
_POINTS_AN_INCH = 72
_PAGES_AN_OPENING = 10  # PDFium keeps every scan that it has read until the document is closed.
# PDFium crashes if two threads call it, even for different documents. Re-entrant, as the garbage
# collector may close an abandoned document at any time.
_PDFIUM = threading.RLock()


class PdfPages:
    def __init__(self, source: Path | bytes, password: str | None) -> None:
        self._source, self._password = source, password
        with _PDFIUM:
            offer_bundled_font()
            self._open()
            self.count = len(self._document)

    def _open(self) -> None:
        self._document = _opened(self._source, self._password)
        self._document.init_forms()

    def page(self, index: int) -> tuple[Image.Image, str | None]:
        """The page, and what is damaged on it."""
        if index and not index % _PAGES_AN_OPENING:
            with _PDFIUM:
                self._document.close()
                self._open()
        try:
            with _PDFIUM, closing(self._document[index]) as page:
                # Scanners often state a page of a point for each pixel, so a huge one is drawn coarser.
                area = max(1, math.prod(page.get_size())) / _POINTS_AN_INCH**2
                dpi = min(PDF_DPI, math.sqrt(MAX_PIXELS / 2 / area))
                with closing(page.render(dpi / _POINTS_AN_INCH)) as bitmap:
                    image = load_image(bitmap.to_pil(), "RGB")
                image.info["horizontal_dpi"] = dpi
                image.info["text_lines"] = text_lines(page, image.size)
                return image, damage_of(page)
        except pdfium.PdfiumError as error:
            raise CrnnError(f"the page is damaged ({error})") from error

    def close(self) -> None:
        with _PDFIUM:
            self._document.close()


def _opened(source: Path | bytes, password: str | None) -> pdfium.PdfDocument:
    try:
        return pdfium.PdfDocument(source, password)
    except pdfium.PdfiumError as error:
        if error.err_code == pdfium.raw.FPDF_ERR_SECURITY:
            raise CrnnError("the PDF is locked by a certificate or by DRM; save an unlocked copy") from error
        if error.err_code != pdfium.raw.FPDF_ERR_PASSWORD:
            raise CrnnError(f"the PDF is damaged, or has no pages ({error})") from error
    if not password:
        raise CrnnError("the PDF is locked; give its `password`")
    try:  # A PDF that only restricts printing or copying opens with none, but not with another file's.
        return pdfium.PdfDocument(source)
    except pdfium.PdfiumError:
        raise CrnnError("the PDF is locked, and `password` does not open it") from None
