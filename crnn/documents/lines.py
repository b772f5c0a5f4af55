"""Finding and reading the lines of one drawn page."""

import re
from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple
from unicodedata import normalize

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
_CHECKED_LINES, _AGREEMENT = 5, 50  # The second is a percentage of characters.
_UNMAPPED = re.compile("[\ufffd\ue000-\uf8ff]")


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
    lines = _trusted([_as_read(line, pixels) for line in embedded], reader) if embedded else []
    if is_constrained:
        readings = reader.stream(line.image for line in lines)
        lines = [line._replace(reading=reading) for line, reading in zip(lines, readings, strict=True)]
    known = [line.cut.band for line in lines]
    if known and len(known) == len(embedded) and not (ink := Ink(grey, known)).has_other_print():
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
    ink = Ink(grey, *without_watermark(bands, np.asarray(grey)))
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


def _trusted(lines: list[Line], reader: Reader) -> list[Line]:
    """A PDF's lines that say what the page shows. A broken font or an earlier OCR can give garbage."""
    alphabet = reader.engine.description.alphabet
    texts = [
        "".join(line.reading.text.split()) if isinstance(line.reading, Reading) else "" for line in lines
    ]
    odd = [
        at
        for at, text in enumerate(texts)
        if _UNMAPPED.search(text) or 3 * sum(char not in alphabet for char in text) > len(text)
    ]
    longest = sorted(set(range(len(lines))) - set(odd), key=lambda at: -len(texts[at]))[: 4 * _CHECKED_LINES]
    checked = odd + longest[:: max(1, len(longest) // _CHECKED_LINES)]
    readings = replace(reader, decoder=Decoder(alphabet)).stream(lines[at].image for at in checked)
    agrees = {
        at: fuzz.ratio(normalize("NFKC", reading.text), normalize("NFKC", texts[at])) > _AGREEMENT
        and not _UNMAPPED.search(texts[at])
        for at, reading in zip(checked, readings, strict=True)
        # A script that the model lacks proves nothing.
        if isinstance(reading, Reading)
        and len(reading.chars) > 2
        and np.mean([each.confidence for each in reading.chars]) > _SURE
    }
    votes = [agrees[at] for at in longest if at in agrees]
    if 2 * sum(votes) < len(votes):
        return []
    wrong = {at for at in odd if not agrees.get(at, 2 * len(_UNMAPPED.findall(texts[at])) < len(texts[at]))}
    return [line for at, line in enumerate(lines) if at not in wrong]
