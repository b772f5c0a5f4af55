"""Choosing a line's fonts, and setting its glyphs on a canvas."""

from collections import Counter
from collections.abc import Sequence
from itertools import accumulate
from random import Random

import numpy as np

from crnn.alphabet import is_han
from crnn.files.alphabets import LOWERED, RAISED, TONES
from crnn.synth.displays import display_glyphs, fits_segments
from crnn.synth.glyphs import Font, Glyph, Ink, glyph
from crnn.synth.lettering import as_script, on_its_side, vary_glyphs, vary_strokes, with_ligatures
from crnn.synth.styles import Style
from crnn.synth.surroundings import surround

_LATIN_SYMBOLS = frozenset("¥€£°±×÷μΩü®©™" + RAISED + LOWERED + "".join(TONES.values()))
_SCRIPT_BASES = dict(zip(RAISED + LOWERED, "0123456789+-n0123456789", strict=True))
# Other code points that print the same mark. A label has one code point for each.
_TWINS = {
    "-": "－–−‐", "—": "─―", "·": "•・‧", "¥": "￥", "+": "＋", "%": "％", "/": "／", "*": "＊", "=": "＝",
    "&": "＆", "#": "＃", "@": "＠", "<": "＜", ">": "＞", ".": "．", "~": "∼", "…": "⋯", "√": "✓",
}  # fmt: skip
_CENTRED_MARKS = frozenset("，。、；：！？")
_FONT_TRIES = 8


class Typesetter:
    def __init__(self, fonts: Sequence[Font], style: Style) -> None:
        self._style, self._em = style, fonts[0].em
        self._fallbacks = sorted(fonts, key=lambda font: (font.has_segments, not font.is_body_type))
        self._chinese = [font for font in fonts if font.is_chinese]
        self._latin = [font for font in fonts if not font.is_chinese]
        self._segments = [font for font in fonts if font.has_segments]
        self._chinese_odds = _family_odds(self._chinese, 0.65, style.darkness_bias, style.body_type)
        self._latin_odds = _family_odds(self._latin, 0.5, 0, 1)

    def set(self, text: str, rng: Random, vertical: bool, traditional: bool) -> Ink:
        em, style = self._em, self._style
        main, latin = self._fonts(text, rng)
        glyphs = display_glyphs(text, em, rng) if rng.random() < style.displayed else None
        space = 0.6 * em if glyphs else min(0.62 * em, max(0.24 * em, latin.space))
        glyphs = glyphs or self._glyphs(text, main, latin, rng)
        if centres_marks := traditional and rng.random() < 0.8:
            pairs = zip(text, glyphs, strict=True)
            glyphs = [
                _centred(found, em) if found and char in _CENTRED_MARKS else found for char, found in pairs
            ]
        if vertical:
            pairs = zip(text, glyphs, strict=True)
            glyphs = [found and on_its_side(char, found, em, centres_marks) for char, found in pairs]
        else:
            glyphs = vary_glyphs(text, glyphs, style, em, rng)
        ink = self._placed(text, glyphs, space, rng)
        vary_strokes(ink, style, latin.darkness - 0.1 if text.isascii() else main.darkness, em, rng)
        return surround(ink, text, style, em, rng)

    def _placed(self, text: str, glyphs: list[Glyph | None], space: float, rng: Random) -> Ink:
        em = self._em
        tracking = em * rng.uniform(-0.06, 0.09)
        if rng.random() < self._style.crowded and not text.isascii():
            tracking = em * rng.uniform(-0.16, -0.06)
        elif rng.random() < self._style.spaced and not text.isascii():
            tracking = em * (rng.uniform(0.1, 0.5) if len(text) > 8 else 0.1 + rng.random() ** 2 * 2)
        elif text.isdigit() and rng.random() < self._style.spaced * 2:  # As in a row of boxes.
            tracking = em * rng.uniform(0.6, 2.4)
        script_gap = em * rng.choice((0, 0, 0.12, 0.25))
        squeeze_marks, space = rng.random() < 0.25, space * rng.choice((1, 1, rng.uniform(0.9, 1.7)))

        pen, top, bottom, right = float(em), em, -em, 0
        placed, centres = [], []
        for index, (char, found) in enumerate(zip(text, glyphs, strict=True)):
            if found is None:
                between_words = _is_latin(text[index - 1]) and _is_latin(text[index + 1 : index + 2])
                gap = space if between_words else em * (0.5 + rng.random() ** 3 * 3) + max(0, tracking)
                centres.append(pen + gap / 2)
                pen += gap
                continue
            if index and _is_latin(char) != _is_latin(text[index - 1]):
                pen += script_gap
            height, width = found.mask.shape
            if squeeze_marks and not _is_latin(char) and width < 0.4 * em:
                found = found._replace(left=em // 8, advance=width + em / 4)
            x = max(0, round(pen) + found.left)
            placed.append((x, found))
            centres.append(x + width / 2)
            top, bottom, right = min(top, found.top), max(bottom, found.top + height), max(right, x + width)
            pen += found.advance + (tracking / 3 if _is_latin(char) else tracking)

        if bottom - top < 0.5 * em:  # A crop of "一" or "..." still has the height of a line.
            top, bottom = min(top, -em * 2 // 5), max(bottom, em * 2 // 5)
        middle = max(em * 3 // 2, -top, bottom)
        canvas = np.zeros((2 * middle, right + em), np.uint8)
        for x, found in placed:
            height, width = found.mask.shape
            area = canvas[middle + found.top : middle + found.top + height, x : x + width]
            np.maximum(area, found.mask, out=area)
        return Ink(canvas, centres, (placed[0][0], middle + top, right, middle + bottom))

    def _fonts(self, text: str, rng: Random) -> tuple[Font, Font]:
        """For the Chinese characters and for the Latin ones. The first may lack a few characters."""
        han, narrow = (
            "".join(filter(is_han, text)),
            "".join(char for char in text if char.isascii() or "ā" <= char <= "ǜ"),
        )
        for _ in range(_FONT_TRIES):
            main = self._draw_font(rng, chinese=bool(self._chinese))
            # Many display fonts have few simplified forms, and would hardly ever be drawn.
            if sum(glyph(main, char) is None for char in han) <= len(han) // (7 if main.is_body_type else 3):
                break
        if self._segments and fits_segments(narrow) and rng.random() < self._style.displayed:
            return main, rng.choice(self._segments)
        for _ in range(_FONT_TRIES):
            own = self._latin and rng.random() < (0.55 if han else 0.8)
            latin = self._draw_font(rng, chinese=False) if own else main
            if latin.has(narrow.replace(" ", "")) and (not latin.has_segments or fits_segments(text)):
                break
        return main, latin

    def _draw_font(self, rng: Random, chinese: bool) -> Font:
        if chinese:
            return rng.choices(self._chinese, cum_weights=self._chinese_odds)[0]
        return rng.choices(self._latin, cum_weights=self._latin_odds)[0]

    def _glyphs(self, text: str, main: Font, latin: Font, rng: Random) -> list[Glyph | None]:
        found = {char: self._glyph(char, latin if _is_latin(char) else main) for char in text}
        is_made, scale, shift = rng.random() < 0.6, rng.uniform(0.55, 0.7), rng.uniform(0, 0.14)
        is_wide = rng.random() < 0.03 and not text.isascii()
        for char in found:
            if char in _SCRIPT_BASES and (is_made or not latin.has(char)):
                base = self._glyph(_SCRIPT_BASES[char], latin)
                found[char] = base and as_script(base, char in RAISED, scale, shift, self._em)
            elif char in _TWINS and rng.random() < (0.4 if char in "¥—·" else 0.15):
                found[char] = glyph(main, rng.choice(_TWINS[char])) or found[char]
            elif is_wide and char.isascii() and char.isalnum():
                found[char] = glyph(main, chr(ord(char) + 0xFEE0)) or found[char]
        glyphs = [found[char] for char in text]
        joins = "f" in text and not is_wide and rng.random() < 0.5
        return with_ligatures(text, glyphs, latin) if joins else glyphs

    def _glyph(self, char: str, font: Font) -> Glyph | None:
        if char == " ":
            return None
        return glyph(font, char) or next(found for other in self._fallbacks if (found := glyph(other, char)))


def _is_latin(char: str) -> bool:
    return char.isascii() or char in _LATIN_SYMBOLS


def _centred(mark: Glyph, em: int) -> Glyph:
    """As Taiwan and Hong Kong print their punctuation."""
    height, width = mark.mask.shape
    return Glyph(mark.mask, (em - width) // 2, -height // 2, em)


def _family_odds(fonts: list[Font], size_power: float, darkness_bias: float, body_type: float) -> list[float]:
    """Cumulative odds in which a family of many weights counts for less than its fonts."""
    families = [" ".join(font.family.split()[:2]) for font in fonts]
    sizes = Counter(families)
    return list(
        accumulate(
            sizes[family] ** (size_power - 1) * font.darkness**darkness_bias * body_type**font.is_body_type
            for font, family in zip(fonts, families, strict=True)
        )
    )
