"""The bundled font, for PDFs that name a font which neither they nor the system hold."""

import ctypes
from functools import cache
from typing import Any

import pypdfium2 as pdfium  # type: ignore[import-untyped]
from pypdfium2 import PdfSysfontBase

from crnn.files.paths import package_folder

_FACE = b"Noto Sans SC\0"
_BUILT_IN = (b"Courier", b"Helvetica", b"Times", b"Symbol", b"ZapfDingbats")  # PDFium has these itself.


@cache
def offer_bundled_font() -> None:
    # A program that set up PDFium's fonts itself keeps them, ahead of ours.
    _WithBundledFont(PdfSysfontBase.SINGLETON).setup()


class _WithBundledFont(PdfSysfontBase):
    """PDFium's callbacks. Without a font, it leaves Chinese out and says nothing."""

    def __init__(self, default: PdfSysfontBase | None) -> None:
        super().__init__(default)
        self._font = (package_folder("pylopdf_fonts_zh_cn") / "NotoSansSC-Regular.otf").read_bytes()
        self._handle = id(self)  # An address that no system font can have.

    def MapFont(
        self, this: Any, weight: int, italic: int, charset: int, pitch: int, face: Any, exact: Any
    ) -> Any:
        found = super().MapFont(this, weight, italic, charset, pitch, face, exact)
        # Not by charset: a font of the Identity ordering states none, though it holds Chinese.
        is_built_in = (
            ctypes.string_at(face).startswith(_BUILT_IN) or charset == pdfium.raw.FXFONT_SYMBOL_CHARSET
        )
        return found if found or is_built_in else self._handle

    def GetFontData(self, this: Any, font: int, table: int, buffer: Any, size: int) -> int:
        if font != self._handle:
            return super().GetFontData(this, font, table, buffer, size)
        return 0 if table else _filled(buffer, size, self._font)

    def GetFaceName(self, this: Any, font: int, buffer: Any, size: int) -> int:
        if font != self._handle:
            return super().GetFaceName(this, font, buffer, size)
        return _filled(buffer, size, _FACE)

    def GetFontCharset(self, this: Any, font: int) -> int:
        if font != self._handle:
            return super().GetFontCharset(this, font)
        return pdfium.raw.FXFONT_GB2312_CHARSET

    def DeleteFont(self, this: Any, font: int) -> None:
        if font != self._handle:
            super().DeleteFont(this, font)


def _filled(buffer: Any, size: int, data: bytes) -> int:
    """PDFium asks for the size first, with no buffer."""
    if size >= len(data):
        ctypes.memmove(buffer, data, len(data))
    return len(data)
