"""Setting a line's glyphs on a canvas, with what surrounds them on a page."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import accumulate
from random import Random
from typing import NamedTuple

import numpy as np
from PIL import Image

from crnn.synth.glyphs import Face, Glyph, glyph
from crnn.synth.looks import Look
from crnn.synth.text import is_han


class Ink(NamedTuple):
    """Coverage (H, W), each character's x, and the text's box: left, top, right, bottom."""

    canvas: np.ndarray
    centres: list[float]
    box: tuple[int, int, int, int]


class Typesetter:
    def __init__(self, faces: Sequence[Face], look: Look) -> None:
        self._faces, self._look, self._em = faces, look, faces[0].em
        self._chinese = [face for face in faces if face.is_chinese]
        self._latin = [face for face in faces if not face.is_chinese]
        self._chinese_odds = _family_odds(self._chinese, 0.75, look.darkness_bias)
        self._latin_odds = _family_odds(self._latin, 0.5, 0)

    def set(self, text: str, rng: Random, vertical: bool) -> Ink:
        em, look = self._em, self._look
        glyphs = self._glyphs(text, rng)
        if vertical:
            glyphs = [found and _on_its_side(found, em) for found in glyphs]
        elif rng.random() < look.uneven:
            glyphs = self._vary_runs(text, glyphs, rng)
        tracking = em * rng.uniform(-0.05, 0.08)
        if rng.random() < look.spaced and not text.isascii():
            tracking = em * (rng.uniform(0.1, 0.5) if len(text) > 8 else 0.1 + rng.random() ** 2 * 2)
        elif text.isdigit() and rng.random() < look.spaced:  # As in a row of boxes.
            tracking = em * rng.uniform(0.6, 2.4)
        script_gap = em * rng.choice((0, 0, 0.12, 0.25))
        squeeze_marks = rng.random() < 0.25

        pen, top, bottom, right = float(em), em, -em, 0
        placed, centres = [], []
        for index, (char, found) in enumerate(zip(text, glyphs, strict=True)):
            if found is None:
                between_words = text[index - 1].isascii() and text[index + 1 : index + 2].isascii()
                gap = em * (rng.uniform(0.22, 0.5) if between_words else 0.5 + rng.random() ** 3 * 3)
                gap += 0 if between_words else tracking
                centres.append(pen + gap / 2)
                pen += gap
                continue
            if index and char.isascii() != text[index - 1].isascii():
                pen += script_gap
            height, width = found.mask.shape
            if squeeze_marks and not char.isascii() and width < 0.4 * em:
                found = found._replace(left=em // 8, advance=width + em / 4)
            x = max(0, round(pen) + found.left)
            placed.append((x, found))
            centres.append(x + width / 2)
            top, bottom, right = min(top, found.top), max(bottom, found.top + height), max(right, x + width)
            pen += found.advance + (tracking / 3 if char.isascii() else tracking)

        if bottom - top < 0.5 * em:  # A crop of "一" or "..." still has the height of a line.
            top, bottom = min(top, -em * 2 // 5), max(bottom, em * 2 // 5)
        middle = em * 3 // 2
        canvas = np.zeros((2 * middle, right + em), np.uint8)
        for x, found in placed:
            height, width = found.mask.shape
            area = canvas[middle + found.top : middle + found.top + height, x : x + width]
            np.maximum(area, found.mask, out=area)
        ink = Ink(canvas, centres, (placed[0][0], middle + top, right, middle + bottom))
        if rng.random() < look.bolder:
            _embolden(ink, rng)
        if rng.random() < look.reshaped:
            _reshape(ink, em, rng)
        if rng.random() < look.neighbours / 2 and is_han(text[0]) and is_han(text[-1]):
            _add_next_character(ink, em, rng)
        if rng.random() < look.neighbours:
            _add_neighbour(ink, em, rng)
        if rng.random() < look.rules:
            _add_rules(ink, em, rng)
        if " " in text and not text.isascii() and rng.random() < look.rules * 1.5:
            _underline_blanks(ink, text, em, rng)
        return ink

    def _glyphs(self, text: str, rng: Random) -> list[Glyph | None]:
        wide = "".join(char for char in text if not char.isascii())
        for _ in range(3):
            main = self._draw_face(rng, chinese=bool(self._chinese))
            if main.has(wide):
                break
        latin = self._draw_face(rng, chinese=False) if self._latin and rng.random() < 0.6 else main
        return [
            None if char == " " else glyph(latin if char.isascii() else main, char) or self._fallback(char)
            for char in text
        ]

    def _draw_face(self, rng: Random, chinese: bool) -> Face:
        if chinese:
            return rng.choices(self._chinese, cum_weights=self._chinese_odds)[0]
        return rng.choices(self._latin, cum_weights=self._latin_odds)[0]

    def _fallback(self, char: str) -> Glyph:
        return next(found for face in self._faces if (found := glyph(face, char)))

    def _vary_runs(self, text: str, glyphs: list[Glyph | None], rng: Random) -> list[Glyph | None]:
        """Resize and lift the digits and letters, as on a filled-in form, or else some span."""
        scale, lift = rng.uniform(0.65, 1.25), round(self._em * rng.uniform(-0.1, 0.2))
        start = rng.randrange(len(text))
        span = range(start, rng.randint(start + 1, len(text)))
        mixed = not text.isascii() and any(char.isascii() for char in text)
        return [
            _resized(found, scale, lift) if found and (char.isascii() if mixed else index in span) else found
            for index, (char, found) in enumerate(zip(text, glyphs, strict=True))
        ]


def _family_odds(faces: list[Face], size_power: float, darkness_bias: float) -> list[float]:
    """Cumulative odds in which a family of many weights counts for less than its faces."""
    families = [" ".join(face.family.split()[:2]) for face in faces]
    sizes = Counter(families)
    return list(
        accumulate(
            sizes[family] ** (size_power - 1) * (face.darkness**darkness_bias if darkness_bias else 1)
            for face, family in zip(faces, families, strict=True)
        )
    )


def _on_its_side(found: Glyph, em: int) -> Glyph:
    turned = np.rot90(found.mask)
    return Glyph(turned, max(0, (em - turned.shape[1]) // 2), -len(turned) // 2, em)


def _resized(found: Glyph, scale: float, lift: int) -> Glyph:
    height, width = (max(1, round(side * scale)) for side in found.mask.shape)
    mask = np.asarray(Image.fromarray(found.mask).resize((width, height), Image.Resampling.BILINEAR))
    top = max(round(found.top * scale) - lift, found.top - height // 4 - abs(lift))
    return Glyph(mask, round(found.left * scale), top, found.advance * scale)


def _embolden(ink: Ink, rng: Random) -> None:
    across, down = rng.choice(((1, 0), (1, 0), (1, 1), (1, 1), (1, 1), (2, 0), (2, 1), (0, 1)))
    for view in [ink.canvas.T] * across + [ink.canvas] * down:
        np.maximum(view[1:], view[:-1].copy(order="K"), out=view[1:])


def _reshape(ink: Ink, em: int, rng: Random) -> None:
    """Shift rows and columns along gentle waves."""
    _, top, _, bottom = ink.box
    band = ink.canvas[top:bottom]
    rows, columns = (np.arange(size) for size in band.shape)
    rows = rows + np.sin(rows * (np.pi * rng.choice((1, 1, 2)) / len(band))) * em * rng.uniform(-0.06, 0.06)
    columns = columns + np.sin(columns * rng.uniform(3, 8) / em + rng.uniform(0, 7)) * em * rng.uniform(
        0, 0.04
    )
    band[:] = band.take(rows.round().astype(int), 0, mode="clip").take(
        columns.round().astype(int), 1, mode="clip"
    )


def _add_next_character(ink: Ink, em: int, rng: Random) -> None:
    """Put the edge of one more character beside the line."""
    canvas, (left, _, right, _) = ink.canvas, ink.box
    gap, sliver = rng.randint(1, em // 8), em // 5
    if rng.random() < 0.5:
        canvas[:, right + gap : right + gap + sliver] = canvas[:, left : left + sliver]
    elif left >= gap + sliver:
        canvas[:, left - gap - sliver : left - gap] = canvas[:, right - sliver : right]


def _add_neighbour(ink: Ink, em: int, rng: Random) -> None:
    """Put a shifted copy of the line above or below, for the crop to cut through."""
    _, top, _, bottom = ink.box
    line = ink.canvas[top:bottom].copy()
    for above in rng.choice(((True,), (False,), (False,), (True, False))):
        copy = np.roll(line[:, ::-1], rng.randrange(line.shape[1]), axis=1)
        gap = round(em * rng.uniform(0.03, 0.22))
        area = ink.canvas[: max(0, top - gap)][::-1] if above else ink.canvas[bottom + gap :]
        # Only a sliver: with more of it in view, the label would be wrong.
        rows = min(len(area), len(copy), em // 3)
        area[:rows] = copy[:rows]


def _underline_blanks(ink: Ink, text: str, em: int, rng: Random) -> None:
    """Rule the gaps and the figures in them, as on a form."""
    y, thickness = ink.box[3] + round(em * rng.uniform(-0.08, 0.1)), rng.choice((1, 2, 2))
    for blank in re.finditer("[ 0-9]* [ 0-9]*", text):
        start, end = blank.span()
        left = ink.centres[start - 1] + em / 2 if start else ink.box[0]
        right = ink.centres[end] - em / 2 if end < len(text) else ink.box[2]
        ink.canvas[y : y + thickness, int(left) : int(right)] = 255


def _add_rules(ink: Ink, em: int, rng: Random) -> None:
    canvas, centres, (left, top, right, bottom) = ink
    thickness, shade = rng.choice((1, 1, 2, 2, 3)), rng.randint(140, 255)

    def rule(x0: float, y0: float, x1: float, y1: float) -> None:
        area = canvas[max(0, int(y0)) : int(y1) + thickness, max(0, int(x0)) : int(x1) + thickness]
        np.maximum(area, shade, out=area)

    def gap() -> float:
        return em * rng.uniform(0.04, 0.3)

    kind, width = rng.random(), canvas.shape[1]
    if kind < 0.45:
        y = bottom + em * rng.uniform(-0.08, 0.16)
        start = rng.choice((0, left, rng.uniform(left, right)))
        rule(start, y, rng.choice((width, right, rng.uniform(start, width))), y)
    elif kind < 0.85 or len(centres) < 2 or min(np.diff(centres)) < 0.8 * em:
        x0, y0, x1, y1 = left - gap() - thickness, top - gap() - thickness, right + gap(), bottom + gap()
        sides = ((0, y0, width, y0), (0, y1, width, y1), (x0, 0, x0, len(canvas)), (x1, 0, x1, len(canvas)))
        for side in rng.sample(sides, rng.choice((1, 1, 2, 2, 4))):
            rule(*side)
    else:  # A box for each character.
        rule(0, top - 3, width, top - 3)
        rule(0, bottom + 2, width, bottom + 2)
        for x in np.convolve(centres, (0.5, 0.5), "valid"):
            rule(x, top - 3, x, bottom + 2)
