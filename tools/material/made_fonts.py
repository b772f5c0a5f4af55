"""Outline fonts made from bitmaps, and from the centre lines of strokes."""

import json
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

import numpy as np
from fontTools.fontBuilder import FontBuilder
from fontTools.pens.ttGlyphPen import TTGlyphPen
from PIL import Image, ImageDraw, ImageFont

_EM = 1024
Shape = tuple[list[np.ndarray], float]  # Polygons (points, 2) with y upwards, and the advance.


class Pen(NamedTuple):
    """`weight` is half a stroke's width in a character of middling density, and `contrast` thins the
    horizontals. `squaring` levels the brush's slant and spreads the strokes to fill the square."""

    name: str
    weight: float
    contrast: float
    squaring: float
    wobble: float = 0
    height: float = 1


PENS = (
    Pen("Ballpoint", 15, 0, 0, wobble=26),
    Pen("Marker", 40, 0, 0.4, wobble=18),
    Pen("Poster", 50, 0.15, 1),
    Pen("Ribbon", 48, 0.6, 0.8, wobble=8),
    Pen("Clerical", 34, -0.35, 0.9, height=0.74),
)


def write_bitmap_font(file: Path, pixels: int, chars: Iterable[str], folder: Path) -> None:
    font, unit = ImageFont.truetype(file, pixels, layout_engine=ImageFont.Layout.BASIC), _EM / pixels

    def bitmap(char: str) -> np.ndarray:
        tile = Image.new("L", (3 * pixels, 2 * pixels))
        ImageDraw.Draw(tile).text((pixels, pixels * 3 // 2), char, 255, font, anchor="ls")
        return np.asarray(tile) > 0

    shapes, missing = {}, bitmap("\U0010fffd")
    for char in chars:
        if np.array_equal(dots := bitmap(char), missing):
            continue
        rows, edges = np.nonzero(np.diff(dots, axis=1, prepend=False, append=False))
        runs = zip(pixels * 3 // 2 - rows[::2], edges[::2] - pixels, edges[1::2] - pixels, strict=True)
        boxes = [np.array([(x0, y), (x1, y), (x1, y - 1), (x0, y - 1)]) * unit for y, x0, x1 in runs]
        shapes[char] = boxes, font.getlength(char) * unit
    _write(f"Bitmap Song{pixels}", shapes, folder)


def write_pen_font(strokes: Path, pen: Pen, chars: Iterable[str], folder: Path) -> None:
    rng, shapes = np.random.default_rng(0), {}
    for char in chars:
        if not char.isascii() and (file := strokes / f"{char}.json").exists():
            lines = _placed([np.array(line, float) for line in json.loads(file.read_bytes())["medians"]], pen)
            length = sum(np.linalg.norm(np.diff(line, axis=0), axis=1).sum() for line in lines)
            weight = pen.weight * np.clip((4500 / length) ** 0.6, 0.7, 1.3)
            moved = (np.linspace(*rng.normal(0, pen.wobble, (2, 2)), len(line)) + line for line in lines)
            shapes[char] = [_outline(line, weight, pen.contrast) for line in moved], _EM
    _write(f"Drawn {pen.name}", shapes, folder)


def _placed(lines: list[np.ndarray], pen: Pen) -> list[np.ndarray]:
    """Centred on the square, whose middle is at (512, 388)."""
    level = np.array([[1, -0.13 * pen.squaring], [0, 1]])
    lines = [(line - (512, 388)) @ level for line in lines]
    points = np.concatenate(lines)
    middle, reach = (points.max(0) + points.min(0)) / 2, np.ptp(points, axis=0) / 2 + 1
    grown = 1 + (np.minimum(430 / reach, 1.25) - 1) * pen.squaring

    def spread(line: np.ndarray) -> np.ndarray:
        inside = (line - middle) / reach
        inside += (np.sin(inside * np.pi / 2) - inside) * 0.55 * pen.squaring
        return inside * reach * grown * (1, pen.height) + (512, 388)

    return list(map(spread, lines))


def _outline(line: np.ndarray, weight: float, contrast: float) -> np.ndarray:
    """Clockwise around a stroke with round ends."""
    along = np.gradient(line, axis=0)
    angles = np.arctan2(along[:, 1], along[:, 0])
    cap = np.linspace(np.pi / 2, -np.pi / 2, 5)[1:-1]
    centres = np.concatenate((line, line[[-1] * 3], line[::-1], line[[0] * 3]))
    turns = np.concatenate(
        (angles + np.pi / 2, angles[-1] + cap, angles[::-1] - np.pi / 2, angles[0] + np.pi + cap)
    )
    return centres + np.stack((np.cos(turns), np.sin(turns) * (1 - contrast)), 1) * weight


def _write(family: str, shapes: dict[str, Shape], folder: Path) -> None:
    names = {char: f"u{ord(char):05X}" for char in shapes}
    glyphs, metrics = {".notdef": TTGlyphPen(None).glyph()}, {".notdef": (_EM, 0)}
    for char, (polygons, advance) in shapes.items():
        pen = TTGlyphPen(None)
        for first, *rest in (polygon.round().astype(int).tolist() for polygon in polygons):
            pen.moveTo(tuple(first))
            for point in rest:
                pen.lineTo(tuple(point))
            pen.closePath()
        glyphs[names[char]] = pen.glyph()
        metrics[names[char]] = round(advance), round(min((each[:, 0].min() for each in polygons), default=0))
    builder = FontBuilder(_EM)
    builder.setupGlyphOrder(list(glyphs))
    builder.setupCharacterMap({ord(char): name for char, name in names.items()})
    builder.setupGlyf(glyphs)
    builder.setupHorizontalMetrics(metrics)
    builder.setupHorizontalHeader(ascent=900, descent=-124)
    builder.setupNameTable({"familyName": family, "styleName": "Regular"})
    builder.setupPost(keepGlyphNames=False)
    builder.save(folder / f"{family.replace(' ', '')}.ttf")
