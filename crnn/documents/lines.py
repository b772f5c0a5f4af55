"""Finding and reading the lines of one drawn page."""

from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from PIL import Image
from rapidfuzz import fuzz

from crnn.decoding.decoder import Decoder
from crnn.documents.bands import outside
from crnn.documents.cutting import Cut, find_right
from crnn.documents.detector import Detector
from crnn.documents.ink import Ink, Rules
from crnn.documents.watermark import without_watermark
from crnn.errors import CrnnError
from crnn.reading.engines import Engine
from crnn.reading.reader import Reader
from crnn.reading.results import Char, Reading

if TYPE_CHECKING:
    from crnn.documents.pdf_text import TextLine

_SURE = 0.9  # Confidence.
_CHECKED_LINES, _AGREEMENT, _UNMAPPED = 5, 50, 0.1


class Line(NamedTuple):
    """The reading's characters are in the pixels of the cut's image."""

    cut: Cut
    image: Image.Image
    reading: Reading | CrnnError
    is_embedded: bool = False


def lines_of(
    page: Image.Image, embedded: "list[TextLine]", detector: Detector, reader: Reader, is_constrained: bool
) -> tuple[list[Line], Rules]:
    """`embedded` is a PDF's own text. It knows no constraint on the decoding, so then its lines are read."""
    pixels, grey, reader = np.asarray(page), page.convert("L"), replace(reader, is_upright=True)
    lines = [_as_read(line, pixels) for line in embedded]
    lines = lines if _is_good(lines, reader) else []
    if is_constrained:
        readings = reader.stream(line.image for line in lines)
        lines = [line._replace(reading=reading) for line, reading in zip(lines, readings, strict=True)]
    known = [line.cut.band for line in lines]
    if known and not (ink := Ink(grey, known)).has_other_print():
        return lines, ink.rules()
    cuts, rules = _detected(pixels, grey, detector, reader.engine, [line.cut for line in lines])
    images = [cut.image(pixels) for cut in cuts]
    return lines + [line for line in map(Line, cuts, images, reader.stream(images)) if _is_text(line)], rules


def _detected(
    pixels: np.ndarray, grey: Image.Image, detector: Detector, engine: Engine, known: list[Cut]
) -> tuple[list[Cut], Rules]:
    """The lines outside those that are known."""
    taken = [cut.band for cut in known]
    if not (bands := detector(pixels)):
        return [], Rules()
    if sum(band.length for band in taken) > sum(band.length for band in bands) / 2:
        right = max(known, key=lambda cut: cut.band.length).right
    else:
        right = find_right(pixels, bands, engine)
    if abs(right.imag) > abs(right.real):  # On its side, a column of numbers looks like a line.
        turned = detector(np.ascontiguousarray(np.rot90(pixels, 1 if right.imag > 0 else 3)))
        factor, offset = (1j, grey.width) if right.imag > 0 else (-1j, 1j * grey.height)
        bands = [band.moved(factor, offset) for band in turned] or bands
    bands = without_watermark(bands, np.asarray(grey)) or bands
    ink = Ink(grey, bands)
    return [Cut.of(band, right) for band in outside(ink.bands(), taken, pixels.shape)], ink.rules()


def _is_text(line: Line) -> bool:
    """As against a speck that was guessed to be a digit."""
    if not line.cut.band.is_guess or isinstance(line.reading, CrnnError):
        return True
    return line.reading.confidence > _SURE and any(map(str.isdecimal, line.reading.text))


def _as_read(line: "TextLine", pixels: np.ndarray) -> Line:
    image, is_column = line.cut.image(pixels), line.cut.is_column
    chars = tuple(
        Char(char, 1.0, *((0, image.width, *span) if is_column else (*span, 0, image.height)))
        for char, span in zip(line.text, np.rint(line.spans).astype(int).tolist(), strict=True)
    )
    return Line(line.cut, image, Reading(line.text, 1.0, chars, is_column), True)


def _is_good(lines: list[Line], reader: Reader) -> bool:
    """Whether a PDF's text says what the page shows. A broken font or an earlier OCR can give garbage."""
    texts = {
        index: line.reading.text for index, line in enumerate(lines) if isinstance(line.reading, Reading)
    }
    whole = "".join(texts.values())
    if sum(char == "\ufffd" or "\ue000" <= char <= "\uf8ff" for char in whole) >= _UNMAPPED * len(whole):
        return False
    longest = sorted(texts, key=lambda index: -lines[index].cut.band.length)[: 4 * _CHECKED_LINES]
    longest = longest[:: max(1, len(longest) // _CHECKED_LINES)]
    plain = replace(reader, decoder=Decoder(reader.engine.description.alphabet))
    votes = [
        fuzz.ratio(reading.text.replace(" ", ""), texts[index].replace(" ", "")) > _AGREEMENT
        for index, reading in zip(longest, plain.stream(lines[index].image for index in longest), strict=True)
        # A script that the model lacks proves nothing.
        if isinstance(reading, Reading)
        and len(reading.chars) > 3
        and np.mean([each.confidence for each in reading.chars]) > _SURE
    ]
    return 2 * sum(votes) >= len(votes)
