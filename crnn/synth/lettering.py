"""Changes to the shapes of letters, which make many typefaces of a few."""

import re
from random import Random

import numpy as np
from PIL import Image, ImageFilter

from crnn.alphabet import is_han
from crnn.synth.glyphs import Font, Glyph, Ink, glyph
from crnn.synth.styles import Style
from crnn.synth.textures import noise

_TURNED_IN_COLUMNS = frozenset("()（）《》〈〉「」『』【】〔〕—…～")
_LIGATURES = {"ffi": "ﬃ", "ffl": "ﬄ", "ff": "ﬀ", "fi": "ﬁ", "fl": "ﬂ"}


def vary_glyphs(
    text: str, glyphs: list[Glyph | None], style: Style, em: int, rng: Random
) -> list[Glyph | None]:
    if "*" in text and rng.random() < 0.5:
        size = em * rng.uniform(0.45, 0.7)
        glyphs = [
            _wide_asterisk(found, size, em) if found and char == "*" else found
            for char, found in zip(text, glyphs, strict=True)
        ]
    if rng.random() < style.half_width:
        marks_left = rng.random() < 0.6
        glyphs = [
            _half_width(found, em, marks_left and char in ".,") if found and char.isascii() else found
            for char, found in zip(text, glyphs, strict=True)
        ]
    if rng.random() < style.spread:
        pull = rng.uniform(-0.3, 0.55), rng.uniform(-0.3, 0.55)
        glyphs = [found and _spread(found, *pull) for found in glyphs]
    if rng.random() < style.jittered:
        amount = rng.uniform(0.3, 1)
        glyphs = [found and _jittered(found, amount, em, rng) for found in glyphs]
    elif rng.random() < style.uneven:
        glyphs = _vary_runs(text, glyphs, em, rng)
    return glyphs


def vary_strokes(ink: Ink, style: Style, darkness: float, em: int, rng: Random) -> None:
    band = ink.canvas[max(0, ink.box[1] - 3) : ink.box[3] + 3]
    if rng.random() < style.bolder * (1 if darkness < 0.55 else 0.3):
        _embolden(band, rng)
    elif rng.random() < style.thinner:
        _thin(band, 1 if darkness > 0.45 else 0.55, rng)
    if rng.random() < style.reshaped:
        (_bend if rng.random() < 0.5 else _wobble)(band, em, rng)
    if rng.random() < style.rounded:
        soft = Image.fromarray(band).filter(ImageFilter.GaussianBlur(em * rng.uniform(0.018, 0.032)))
        level = 255 * min(0.5, darkness + rng.uniform(-0.02, 0.08))
        band[:] = ((np.asarray(soft, np.float32) - level) * 3.5 + 128).clip(0, 255)


def on_its_side(char: str, found: Glyph, em: int, centres_marks: bool) -> Glyph:
    """A glyph of a column that was turned anticlockwise, so that a square's top right is now its top left."""
    if char in _TURNED_IN_COLUMNS:
        return found
    turned = np.rot90(found.mask)
    if char in "，。、" and not centres_marks:
        return Glyph(turned, em // 10, -em * 2 // 5, em)
    return Glyph(turned, max(0, (em - turned.shape[1]) // 2), -len(turned) // 2, em)


def as_script(digit: Glyph, is_raised: bool, scale: float, shift: float, em: int) -> Glyph:
    """An exponent or a subscript, as a word processor makes one."""
    small = _resized(digit, scale, 0)
    return small._replace(top=small.top + round(em * (-0.16 - shift if is_raised else 0.22 + shift / 2)))


def with_ligatures(text: str, glyphs: list[Glyph | None], font: Font) -> list[Glyph | None]:
    """Each ligature that the font has is cut into a slice for each of its letters."""
    glyphs = list(glyphs)
    for match in re.finditer("|".join(_LIGATURES), text):
        if joined := glyph(font, _LIGATURES[match[0]]):
            *slices, last = np.array_split(joined.mask, len(match[0]), 1)
            parts, left, advance = [], joined.left, joined.advance
            for mask in slices:
                parts.append(Glyph(mask, left, joined.top, left + mask.shape[1]))
                left, advance = 0, advance - parts[-1].advance
            glyphs[match.start() : match.end()] = [*parts, Glyph(last, 0, joined.top, advance)]
    return glyphs


def _half_width(found: Glyph, em: int, at_left: bool) -> Glyph:
    height, width = found.mask.shape
    if width > (most := round(0.46 * em)):
        found = found._replace(mask=np.asarray(Image.fromarray(found.mask).resize((most, height))))
    return found._replace(left=em // 16 if at_left else (em // 2 - min(width, most)) // 2, advance=em / 2)


def _wide_asterisk(found: Glyph, size: float, em: int) -> Glyph:
    """Many Chinese fonts set it large and in mid-line, where it resembles 大 and 火. Few open ones do."""
    mask = _resized(found, size / len(found.mask), 0).mask
    return Glyph(mask, em // 10, -len(mask) // 2, mask.shape[1] + em / 5)


def _vary_runs(text: str, glyphs: list[Glyph | None], em: int, rng: Random) -> list[Glyph | None]:
    """Resize and lift the digits and letters, as on a filled-in form, or else some span."""
    scale, lift = rng.uniform(0.68, 1.35), round(em * rng.uniform(-0.1, 0.22))
    start = rng.randrange(len(text))
    span = range(start, rng.randint(start + 1, len(text)))
    mixed = not text.isascii() and any(char.isascii() for char in text)
    if not mixed and not all(map(is_han, text)):  # Small, lifted digits would be exponents.
        return glyphs
    return [
        _resized(found, scale, lift) if found and (char.isascii() if mixed else index in span) else found
        for index, (char, found) in enumerate(zip(text, glyphs, strict=True))
    ]


def _resized(found: Glyph, scale: float, lift: int) -> Glyph:
    height, width = (max(1, round(side * scale)) for side in found.mask.shape)
    mask = np.asarray(Image.fromarray(found.mask).resize((width, height), Image.Resampling.BILINEAR))
    top = max(round(found.top * scale) - lift, found.top - height // 4 - abs(lift))
    return Glyph(mask, round(found.left * scale), top, found.advance * scale)


def _jittered(found: Glyph, amount: float, em: int, rng: Random) -> Glyph:
    """As a hand or a playful typeface sets it."""
    turned = Image.fromarray(found.mask).rotate(rng.uniform(-10, 10) * amount, Image.Resampling.BILINEAR)
    scale, lift = 1 + rng.uniform(-0.15, 0.1) * amount, round(em * rng.uniform(-0.08, 0.08) * amount)
    return _resized(found._replace(mask=np.asarray(turned)), scale, lift)


def _spread(found: Glyph, down: float, across: float) -> Glyph:
    """Strokes pushed towards the edges, as in poster fonts, or drawn to the middle, as by a brush."""
    mask = found.mask
    for axis, pull in enumerate((down, across)):
        size = mask.shape[axis]
        places = np.arange(size)
        places = places + np.sin(places * (2 * np.pi / max(1, size - 1))) * (pull * size / 8)
        mask = mask.take(places.round().astype(int), axis, mode="clip")
    return found._replace(mask=mask)


def _embolden(band: np.ndarray, rng: Random) -> None:
    across, down = rng.choice(((1, 0), (1, 0), (1, 1), (1, 1), (1, 1), (2, 0), (2, 1), (0, 1), (3, 0)))
    for view in [band.T] * across + [band] * down:
        np.maximum(view[1:], view[:-1].copy(order="K"), out=view[1:])


def _thin(band: np.ndarray, most: float, rng: Random) -> None:
    for view in rng.choice(((band,), (band,), (band, band.T))):
        view[1:] -= ((view[1:] - np.minimum(view[1:], view[:-1])) * most).astype(np.uint8)


def _bend(band: np.ndarray, em: int, rng: Random) -> None:
    """Shift rows and columns along gentle waves."""
    rows, columns = (np.arange(size) for size in band.shape)
    rows = rows + np.sin(rows * (np.pi * rng.choice((1, 1, 2)) / len(band))) * em * rng.uniform(-0.06, 0.06)
    waves = np.sin(columns * rng.uniform(3, 8) / em + rng.uniform(0, 7))
    columns = columns + waves * em * rng.uniform(0, 0.04)
    band[:] = band.take(rows.round().astype(int), 0, mode="clip").take(
        columns.round().astype(int), 1, mode="clip"
    )


def _wobble(band: np.ndarray, em: int, rng: Random) -> None:
    """Move each part of a character its own way."""
    (height, width), reach, cell = band.shape, em * rng.uniform(0.012, 0.04), em * rng.uniform(0.3, 0.55)
    knots = noise(rng, (2, 2 + int(height / cell), 2 + int(width / cell))) * np.float32(reach)
    down, across = (
        np.rint(np.asarray(Image.fromarray(each).resize((width, height), Image.Resampling.BILINEAR)))
        for each in knots
    )
    band[:] = band.take(
        np.arange(band.size) + (down * width + across).astype(int).ravel(), mode="clip"
    ).reshape(band.shape)
