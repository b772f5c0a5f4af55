"""Invisible text for a PDF, in a font of plain boxes whose codes can stand for any character."""

import io
import zlib
from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np
import pikepdf
from fontTools.fontBuilder import FontBuilder  # type: ignore[import-untyped]
from fontTools.pens.ttGlyphPen import TTGlyphPen  # type: ignore[import-untyped]
from pikepdf import Dictionary, Name

from crnn.documents.results import PageLine

_FONT = "InvisibleText"
_EM, _ASCENT, _DESCENT = 1000, 880, -120
_STEP, _GLYPHS = 50, 64  # Glyph N is a box N steps wide.
_FONT_SIZE = 0.9  # Of a line's height.
_LEVEL = 0.4  # How far a level line may climb, in font sizes.
_EVERYWHERE = (-1000, -1000, 300_000, 300_000)  # In a page's pixels.
_PAIRS_A_BLOCK = 100  # The most that a CMap allows.
_CMAP = """/CIDInit /ProcSet findresource begin 12 dict begin begincmap
/CIDSystemInfo <</Registry (Adobe) /Ordering (UCS) /Supplement 0>> def
/CMapName /Adobe-Identity-UCS def /CMapType 2 def
1 begincodespacerange <0000> <ffff> endcodespacerange
{}
endcmap CMapName currentdict /CMap defineresource pop end end"""


class TextLayer:
    """A code stands for a character of a certain width. So a line is one string, with no gap that a reader
    would take for a space, and yet each character lies over its picture."""

    def __init__(self, pdf: pikepdf.Pdf) -> None:
        self._pdf = pdf
        descriptor = Dictionary(
            Type=Name.FontDescriptor,
            FontName=Name(f"/{_FONT}"),
            Flags=4,
            FontBBox=[0, _DESCENT, _EM, _ASCENT],
            ItalicAngle=0,
            Ascent=_ASCENT,
            Descent=_DESCENT,
            CapHeight=_ASCENT,
            StemV=80,
            FontFile2=self._stream(_font_file(), Length1=len(_font_file())),
        )
        self._descriptor = pdf.make_indirect(descriptor)

    def of(self, lines: Sequence[PageLine], to_page: np.ndarray) -> pikepdf.Stream:
        """A form XObject. `to_page` (3, 2) takes the page's pixels to the PDF's coordinates."""
        codes: dict[tuple[str, int], int] = {}
        fonts, forms, operators = self._pdf.make_indirect(Dictionary()), Dictionary(), []
        for number, line in enumerate(lines):
            origin, forward, size, edges = _placed(line)
            ends = np.rint(edges / size * _EM / _STEP).astype(int)
            text = [char.char for char in line.reading.chars]
            glyphs = zip(text, np.diff(ends).clip(1).tolist(), strict=True)
            string = "".join(f"{codes.setdefault(glyph, len(codes) + 1):04x}" for glyph in glyphs)
            matrix = " ".join(f"{each.real:.5f} {each.imag:.5f}" for each in (forward, forward * -1j, origin))
            state = f"BT 3 Tr /F {size:.2f} Tf {matrix} Tm"
            shown = f"{state} <{string}> Tj ET"
            if edges[-1] * min(abs(forward.real), abs(forward.imag)) > _LEVEL * size:
                # Poppler scatters a slanted line unless its text is stated whole. PDFium would then
                # place it badly, but it does not carry that statement into a form.
                forms[f"/L{number}"] = self._form(shown, Dictionary(Font=fonts))
                stated = f"<</ActualText <feff{_utf16(''.join(text))}>>>"
                shown = f"{state} ET /Span {stated} BDC /L{number} Do EMC"
            operators.append(shown)
        fonts.F = self._font(list(codes))
        return self._form(
            "\n".join(operators), Dictionary(Font=fonts, XObject=forms), Matrix=to_page.ravel().tolist()
        )

    def _form(self, operators: str, resources: Dictionary, **entries: Any) -> pikepdf.Stream:
        return self._stream(
            operators.encode(),
            Type=Name.XObject,
            Subtype=Name.Form,
            BBox=_EVERYWHERE,
            Resources=resources,
            **entries,
        )

    def _font(self, glyphs: list[tuple[str, int]]) -> pikepdf.Object:
        pairs = [f"<{code:04x}> <{_utf16(char)}>" for code, (char, _) in enumerate(glyphs, start=1)]
        blocks = [pairs[at : at + _PAIRS_A_BLOCK] for at in range(0, len(pairs), _PAIRS_A_BLOCK)]
        cmap = _CMAP.format(
            "\n".join("\n".join([f"{len(block)} beginbfchar", *block, "endbfchar"]) for block in blocks)
        )
        steps = np.array([0, *(width for _, width in glyphs)])
        boxes = Dictionary(
            Type=Name.Font,
            Subtype=Name.CIDFontType2,
            BaseFont=Name(f"/{_FONT}"),
            CIDSystemInfo=Dictionary(Registry="Adobe", Ordering="Identity", Supplement=0),
            FontDescriptor=self._descriptor,
            W=[0, (steps * _STEP).tolist()],
            CIDToGIDMap=self._stream(steps.clip(0, _GLYPHS - 1).astype(">u2").tobytes()),
        )
        font = Dictionary(
            Type=Name.Font,
            Subtype=Name.Type0,
            BaseFont=Name(f"/{_FONT}"),
            Encoding=Name("/Identity-H"),
            DescendantFonts=[self._pdf.make_indirect(boxes)],
            ToUnicode=self._stream(cmap.encode()),
        )
        return self._pdf.make_indirect(font)

    def _stream(self, data: bytes, **entries: Any) -> pikepdf.Stream:
        return self._pdf.make_stream(zlib.compress(data), Filter=Name.FlateDecode, **entries)


def _utf16(text: str) -> str:
    return text.encode("utf-16-be", "replace").hex()


def _placed(line: PageLine) -> tuple[complex, complex, float, np.ndarray]:
    """The baseline's start and direction, the font's size, and the edges between characters along it.

    A column is written as a line that runs down the page, which every reader can search.
    """
    corners = np.array(line.box) @ (1, 1j)
    across, down = (
        corners[1] + corners[2] - corners[0] - corners[3],
        corners[2] + corners[3] - corners[0] - corners[1],
    )
    boxes = np.array([(char.left, char.top, char.right, char.bottom) for char in line.reading.chars])
    centres = boxes @ (0.5, 0.5j, 0.5, 0.5j)
    sides = [
        (side, other)
        for side, other in ((across, down), (down, across), (-across, down), (-down, across))
        if side
    ]
    side, other = max(
        sides or [(1, 1)], key=lambda pair: ((centres[-1] - centres[0]) / pair[0]).real * abs(pair[0])
    )
    forward, size = side / abs(side), max(1, _FONT_SIZE * abs(other) / 2)
    places = ((centres - corners.mean()) / forward).real
    widths = (boxes[:, 2:] - boxes[:, :2])[:, int(abs(forward.imag) > abs(forward.real))]
    starts, ends = places - widths / 2, places + widths / 2
    edges = np.concatenate((starts[:1], (ends[:-1] + starts[1:]) / 2, ends[-1:]))
    baseline = size * (_ASCENT + _DESCENT) / 2 / _EM
    return corners.mean() + (edges[0] + 1j * baseline) * forward, forward, size, edges - edges[0]


@cache
def _font_file() -> bytes:
    boxes = {}
    for steps in range(_GLYPHS):
        pen = TTGlyphPen(None)
        pen.moveTo((0, _DESCENT))
        for corner in ((0, _ASCENT), (steps * _STEP, _ASCENT), (steps * _STEP, _DESCENT)):
            pen.lineTo(corner)
        pen.closePath()
        boxes[f"box{steps}" if steps else ".notdef"] = pen.glyph()
    builder = FontBuilder(_EM)
    builder.setupGlyphOrder(list(boxes))
    builder.setupCharacterMap({})
    builder.setupGlyf(boxes)
    builder.setupHorizontalMetrics({name: (steps * _STEP, 0) for steps, name in enumerate(boxes)})
    builder.setupHorizontalHeader(ascent=_ASCENT, descent=_DESCENT)
    builder.setupNameTable({"familyName": _FONT, "styleName": "Regular", "psName": _FONT})
    builder.setupPost(keepGlyphNames=False)
    builder.save(file := io.BytesIO())
    return file.getvalue()
