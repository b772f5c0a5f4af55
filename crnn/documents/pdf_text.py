"""The text that a PDF's page already holds, as lines in the pixels of the drawn page."""

import ctypes
import re
import unicodedata
from collections.abc import Iterator
from contextlib import closing
from typing import NamedTuple

import numpy as np
import pypdfium2 as pdfium  # type: ignore[import-untyped]

from crnn.documents.bands import Band
from crnn.documents.cutting import Cut

_LINE_HEIGHT, _MARGIN = 1.2, 0.2  # In font sizes, as a detector would cut the line.
_WIDEST_SPACE = 0.9
_CONTRAST = 128  # It is not known. This lets faint print beside the text count as ink.
_LEADER = re.compile(r"(?:[.·．•⋅] ?){8,}|(?:[…⋯] ?){3,}")
_FINE = 2**20  # PDFium maps points to whole pixels, so ask for small ones.


class TextLine(NamedTuple):
    """`spans` (L, 2) tell where each character starts and ends along the band."""

    cut: Cut
    text: str
    spans: np.ndarray


class _Glyph(NamedTuple):
    """`right` is the direction of its baseline. It is `width` along that, and `size` across."""

    text: str
    centre: complex
    right: complex
    width: float
    size: float


def text_lines(page: pdfium.PdfPage, size: tuple[int, int]) -> list[TextLine]:
    runs: list[list[_Glyph]] = []
    has_space = False
    for glyph in _glyphs(page, size):
        if glyph is None:
            has_space = True
            continue
        if not (runs and _follows(runs[-1], glyph)):
            runs.append([])
        elif has_space and not (
            _is_chinese(glyph.text) and _is_chinese(runs[-1][-1].text) and _gap(runs[-1][-1], glyph) < 0.4
        ):
            last = runs[-1][-1]
            runs[-1].append(
                last._replace(text=" ", centre=last.centre + last.right * last.width / 2, width=0)
            )
        runs[-1].append(glyph)
        has_space = False
    is_vertical = 2 * sum(len(run) for run in runs if _is_column(run)) > sum(map(len, runs))
    return [
        _line(part, _is_column(part) or (is_vertical and len(part) < 3 and _is_chinese(part[0].text)))
        for run in runs
        for part in _between_leaders(run)
    ]


def _glyphs(page: pdfium.PdfPage, size: tuple[int, int]) -> Iterator[_Glyph | None]:
    """None stands for white space."""
    convert = pdfium.PdfPosConv(page, (0, 0, _FINE, _FINE, 0))
    origin, along_x, along_y = (
        complex(*np.multiply(convert.to_bitmap(*point), size)) / _FINE
        for point in ((0, 0), (100, 0), (0, 100))
    )
    along_x, along_y = (along_x - origin) / 100, (along_y - origin) / 100
    box, matrix, high = pdfium.raw.FS_RECTF(), pdfium.raw.FS_MATRIX(), 0
    x, y = ctypes.c_double(), ctypes.c_double()
    with closing(page.get_textpage()) as text:
        for index in range(text.count_chars()):
            code = pdfium.raw.FPDFText_GetUnicode(text, index)
            if 0xD800 <= code < 0xDC00:  # A rare character comes in two halves.
                high = code
                continue
            code = (
                0x10000 + (high - 0xD800 << 10) + code - 0xDC00 if high and 0xDC00 <= code < 0xE000 else code
            )
            char, high = (
                "-" if pdfium.raw.FPDFText_IsHyphen(text, index) == 1 else chr(min(code, 0x10FFFF)),
                0,
            )
            if char.isspace():
                yield None
                continue
            pdfium.raw.FPDFText_GetLooseCharBox(text, index, box)
            pdfium.raw.FPDFText_GetMatrix(text, index, matrix)
            pdfium.raw.FPDFText_GetCharOrigin(text, index, x, y)
            baseline, up = complex(matrix.a, matrix.b), complex(matrix.c, matrix.d)
            em = abs(pdfium.raw.FPDFText_GetFontSize(text, index) * up)
            if not (baseline and em):
                continue
            unit, middle = baseline / abs(baseline), complex(box.left + box.right, box.top + box.bottom) / 2
            width = box.right - box.left if abs(unit.real) > 0.99 else box.top - box.bottom
            width = min(width, em) if 0.01 < abs(unit.real) < 0.99 else width
            # Fonts state their ascents loosely, so the height on the line is taken from the baseline.
            offset = (middle - complex(x.value, y.value)) / unit
            point = (
                complex(x.value, y.value) + complex(offset.real, 0.35 * em) * unit
                if offset.real > 0.1 * width
                else middle
            )
            centre, right = (
                origin + point.real * along_x + point.imag * along_y,
                unit.real * along_x + unit.imag * along_y,
            )
            if 0 <= centre.real < size[0] and 0 <= centre.imag < size[1]:
                char = "\ufffd" if unicodedata.category(char) in ("Cc", "Cs", "Cn") else char
                yield _Glyph(
                    char, centre, right / abs(right), width * abs(right), max(em, width / 2) * abs(right)
                )


def _follows(run: list[_Glyph], glyph: _Glyph) -> bool:
    last = run[-1]
    step = (glyph.centre - last.centre) / last.right / max(last.size, glyph.size)
    in_row = abs(step.imag) < 0.5 and step.real > -0.5 and _gap(last, glyph) < _WIDEST_SPACE
    if abs(glyph.right - last.right) > 0.1:
        return False
    # Vertical text is set solid, but its marks stand in corners. Rows of one character are further apart.
    if _is_column(run) or (
        len(run) == 1 and _is_chinese(glyph.text) and not glyph.text.isalnum() and step.imag > 0.15
    ):
        return abs(step.real) < 0.9 and 0.15 < step.imag < 1.8
    starts_column = (
        abs(step.real) < 0.3 and 0.5 < step.imag < 1.15 and _is_chinese(last.text) | _is_chinese(glyph.text)
    )
    return in_row or (len(run) == 1 and starts_column)


def _gap(one: _Glyph, other: _Glyph) -> float:
    return (((other.centre - one.centre) / one.right).real - (one.width + other.width) / 2) / max(
        one.size, other.size
    )


def _is_column(run: list[_Glyph]) -> bool:
    step = (run[-1].centre - run[0].centre) / run[0].right
    return step.imag > max(abs(step.real) / 2, run[0].size / 2)


def _is_chinese(char: str) -> bool:
    return unicodedata.east_asian_width(char) in "WF"


def _between_leaders(run: list[_Glyph]) -> Iterator[list[_Glyph]]:
    text = "".join(glyph.text for glyph in run)
    ends = [0, *(end for leader in _LEADER.finditer(text) for end in leader.span()), len(run)]
    for start, end in zip(ends[::2], ends[1::2], strict=True):
        if length := len(text[start:end].rstrip()):
            yield run[start : start + length]


def _line(run: list[_Glyph], is_column: bool) -> TextLine:
    size = float(np.median([glyph.size for glyph in run]))
    forward = run[0].right * (1j if is_column else 1)
    centres = np.array([glyph.centre for glyph in run]) / forward
    halves = np.array([glyph.size if is_column else glyph.width for glyph in run]) / 2
    spans = centres.real[:, None] + halves[:, None] * (-1, 1)
    ends = np.array([spans.min() - _MARGIN * size, spans.max() + _MARGIN * size])
    band = Band((ends + 1j * np.median(centres.imag)) * forward, _LINE_HEIGHT * size, _CONTRAST)
    return TextLine(Cut(band, is_column), "".join(glyph.text for glyph in run), spans - ends[0])
