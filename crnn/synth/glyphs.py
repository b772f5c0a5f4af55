"""Rasterising glyphs once, so that a line is only pasted together."""

import re
from collections.abc import Iterable, Sequence
from functools import cached_property, lru_cache
from pathlib import Path
from random import Random
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from crnn.files.alphabets import gb2312_hanzi

CACHED_GLYPHS = 500_000  # About 700 MB when full, which takes some sixty Chinese fonts.
_UNASSIGNED = "\U0010fffd"
_BODY_TYPE = re.compile(
    r"Noto|Source Han|Plex|AR PL|TW-|WenQuanYi|Classical|S[ou]ng|Ming|Min[AB]|Hei|Han$|Fang|Kai$|Sim|Ping"
)
_SEGMENT_TYPE = re.compile(r"dseg|segment", re.I)
_SIDE = 10  # Pixels. A coarse picture forgives strokes that have only moved.
_KEPT = 6


class Glyph(NamedTuple):
    """Coverage (H, W), placed relative to the pen and to the line's horizontal centre line."""

    mask: np.ndarray
    left: int
    top: int
    advance: float


class Ink(NamedTuple):
    """A line's coverage (H, W), each character's x, and the text's box: left, top, right, bottom."""

    canvas: np.ndarray
    centres: list[float]
    box: tuple[int, int, int, int]


class Font:
    """One font at one size."""

    def __init__(self, file: Path, index: int, em: int) -> None:
        self._typeface = ImageFont.truetype(file, em, index=index, layout_engine=ImageFont.Layout.BASIC)
        self.em = em
        family, subfamily = self._typeface.getname()
        self.family, self.subfamily = family or file.stem, subfamily or ""
        self._missing_box = self._draw(_UNASSIGNED)
        square = next(filter(self._covers, map(self._draw, "国國")), None)
        self.is_chinese = square is not None
        self.is_body_type = bool(_BODY_TYPE.search(self.family))
        self.has_segments = bool(_SEGMENT_TYPE.search(self.family))
        self.space = self._typeface.getlength(" ")
        # Fonts disagree on where the baseline crosses an ideograph.
        self._baseline = round(0.36 * em) if square is None else -(square.top + len(square.mask) // 2)

    @cached_property
    def darkness(self) -> float:
        """The share of a typical ideograph's box that is ink: about 0.3 in print, 0.7 on a poster."""
        glyphs = filter(None, (glyph(self, char) for char in ("国的是新用" if self.is_chinese else "aeH25")))
        return float(np.mean([found.mask.mean() for found in glyphs] or 128)) / 255

    def has(self, chars: str) -> bool:
        return all(glyph(self, char) is not None for char in chars)

    def rasterise(self, char: str) -> Glyph | None:
        drawn = self._draw(char)
        if drawn is None or not self._covers(drawn):
            return None
        return drawn._replace(top=drawn.top + self._baseline)

    def _covers(self, drawn: Glyph | None) -> bool:
        # Comparing pictures, not the character map, also catches glyphs that are mapped but empty.
        box = self._missing_box
        return drawn is not None and (box is None or not np.array_equal(drawn.mask, box.mask))

    def _draw(self, char: str) -> Glyph | None:
        x, y = self.em // 2, self.em * 5 // 4
        tile = Image.new("L", (self.em * 5 // 2, self.em * 7 // 4))
        try:
            ImageDraw.Draw(tile).text((x, y), char, 255, self._typeface, anchor="ls")
        except OSError:  # FreeType refuses a few glyphs of old fonts.
            return None
        box = tile.getbbox()
        if box is None:
            return None
        return Glyph(np.asarray(tile.crop(box)), box[0] - x, box[1] - y, self._typeface.getlength(char))


@lru_cache(maxsize=CACHED_GLYPHS)
def glyph(font: Font, char: str) -> Glyph | None:
    """The glyph, or None where the font would draw a missing-glyph box."""
    return font.rasterise(char)


class LookAlikes:
    """Among those of `chars` that are in everyday use."""

    def __init__(self, fonts: Sequence[Font], chars: Sequence[str]) -> None:
        self._fonts = sorted(fonts, key=lambda font: (not font.has("这国个"), "Noto Sans" not in font.family))
        found = {
            char: glyph(self._fonts[0], char) for char in sorted(set(chars) & set(gb2312_hanzi(level=2)))
        }
        masks = {char: each.mask for char, each in found.items() if each}
        self._chars, self._places = list(masks), {char: place for place, char in enumerate(masks)}
        self._vectors = _shapes(masks.values())
        self.of = lru_cache(None)(self._of)

    def _of(self, char: str) -> list[str]:
        """For any character that a font has."""
        drawn = next(filter(None, (glyph(font, char) for font in self._fonts)))
        likeness = self._vectors @ _shapes([drawn.mask])[0]
        return [
            self._chars[place] for place in np.argsort(-likeness)[: _KEPT + 1] if self._chars[place] != char
        ]

    def misprinted(self, text: str, rng: Random) -> str:
        places = [place for place, char in enumerate(text) if char in self._places]
        if not places or len(self._chars) < 2:
            return text
        place = rng.choice(places)
        return text[:place] + rng.choice(self.of(text[place])) + text[place + 1 :]


def _shapes(masks: Iterable[np.ndarray]) -> np.ndarray:
    """Vectors whose products tell how alike two glyphs are."""
    pictures = [Image.fromarray(mask).resize((_SIDE, _SIDE)) for mask in masks]
    vectors = np.array(pictures, np.float32).reshape(-1, _SIDE**2)
    vectors -= vectors.mean(1, keepdims=True)
    return vectors / (np.linalg.norm(vectors, axis=1, keepdims=True) + 1)
