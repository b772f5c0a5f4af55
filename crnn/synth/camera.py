"""Cropping a typeset line as a detector or a person would: margins, stretch, slant, tilt and bend."""

import math
from collections.abc import Callable
from random import Random
from typing import NamedTuple

import numpy as np
from PIL import Image

from crnn.alphabet import is_han
from crnn.synth.glyphs import Ink
from crnn.synth.styles import Style
from crnn.synth.surroundings import add_border, add_dust

# At 32 pixels high, CTC needs a frame for each character and one between doubles.
_MIN_CHAR_WIDTH = 0.2
_CONDENSED = (0.45, 0.7)  # Of the usual width.
_MAX_ANGLE = math.radians(8)
_MAX_RISE = 1.2  # In text heights. A line that climbs more is too small to read in its upright box.
_MAX_CLIP = 0.14  # Of the text's height, at the top and at the bottom.
_MAX_END_CLIP = 0.24  # Of a Chinese character's width.
_MOST_ROWS = 3  # In line heights. A loose crop keeps its text's resolution up to this.
_WIDEST_ARC = math.radians(100)
_LEAST_RADIUS = 2.5  # In em.
_LONGEST_ARC = 22  # In em. A longer line only curls.

Mapping = Callable[[np.ndarray, np.ndarray], tuple[np.ndarray, np.ndarray]]


class Crop(NamedTuple):
    """Each character's centre is a share of the coverage's width. `em` is the type's size in its pixels."""

    coverage: Image.Image
    centres: np.ndarray
    em: float


def crop(ink: Ink, text: str, style: Style, em: int, height: int, rng: Random) -> Crop:
    is_bent = rng.random() < style.bent and ink.box[2] - ink.box[0] > 3 * em
    ink = bent(ink, em, rng) if is_bent else ink
    left, top, right, bottom = ink.box
    loose, bordered = rng.random() < style.loose, rng.random() < style.borders
    border = em * rng.uniform(0.04, 0.25) if bordered else 0

    def margin(reach: float) -> float:
        return border * 1.2 + em * (
            rng.uniform(*style.margin) + (reach * rng.random() ** 1.5 if loose else 0)
        )

    slant = (
        rng.uniform(-0.1, 0.33) * (bottom - top) / 2 if rng.random() < style.slanted and not is_bent else 0
    )
    wide, high = style.loose_by
    wide = 4 if loose and rng.random() < 0.15 else wide
    x0, x1 = left - margin(wide) - abs(slant) / 2, right + margin(wide) + abs(slant) / 2
    y0, y1 = top - margin(high), bottom + margin(high)
    if rng.random() < style.clipped / 2 and not bordered:
        cut = _MAX_END_CLIP * em * rng.random() * (1 if len(text) > 1 else 0.5)
        if rng.random() < 0.5:
            x0 = left + cut if is_han(text[0]) else x0
        else:
            x1 = right - cut if is_han(text[-1]) else x1
    if rng.random() < style.clipped and not bordered and not is_bent:
        most = _MAX_CLIP * (bottom - top) * (1 if bottom - top > 0.85 * em else 0.4)
        cuts_top, cuts_bottom = rng.choice(((True, False), (False, True), (True, True)))
        y0 = top + most * rng.random() if cuts_top else y0
        y1 = bottom - most * rng.random() if cuts_bottom else y1
    if "_" in text:  # It lies at the very bottom.
        y1 = max(y1, bottom + 1)
    if x1 - x0 < 0.4 * em:
        x0, x1 = x0 - 0.2 * em, x1 + 0.2 * em

    canvas = _arched(ink, em, rng) if rng.random() < style.arched else ink.canvas
    corners = _corners((x0, y0, x1, y1), slant, style, rng)
    seen = (y1 - y0) if corners is None else (corners[3] - corners[1] + corners[5] - corners[7]) / 2
    if seen > 1.5 * em and rng.random() < 0.8:
        height = min(_MOST_ROWS * height, round(height * seen / (1.25 * em)))
    stretch = math.exp(max(-0.6, min(0.6, rng.gauss(0, style.stretch))))
    if style.condensed and len(text) > 1 and rng.random() < style.condensed:
        stretch = rng.uniform(*_CONDENSED)
    aspect = (x1 - x0) / seen * stretch
    crowding = _MIN_CHAR_WIDTH * len(ink.centres) * min(1, 1.3 * em / seen)
    size = (round(height * max(aspect, crowding, 0.3)), height)
    if corners is None:
        x, y = math.floor(x0), math.floor(y0)
        whole = Image.fromarray(canvas).crop((x, y, math.ceil(x1), math.ceil(y1)))
        image = whole.resize(size, Image.Resampling.BICUBIC, (x0 - x, y0 - y, x1 - x, y1 - y))
    else:  # A transform does not smooth what it shrinks.
        fine = (round(size[0] * seen / height), round(seen)) if seen > 1.5 * height else size
        image = Image.fromarray(canvas).transform(
            fine, Image.Transform.QUAD, corners, Image.Resampling.BILINEAR
        )
        image = image.resize(size, Image.Resampling.BICUBIC)
    if bordered:
        add_border(image, round(border * height / seen), rng)
    if rng.random() < style.dusty:
        add_dust(image, rng)
    return Crop(image, np.clip((np.array(ink.centres) - x0) / (x1 - x0), 0, 1), em * height / seen)


def blank_crop(height: int, rng: Random) -> Crop:
    coverage = Image.new("L", (round(height * rng.uniform(0.5, 8)), height))
    if rng.random() < 0.3:
        add_border(coverage, height // 8, rng)
    if rng.random() < 0.5:
        add_dust(coverage, rng)
    return Crop(coverage, np.zeros(0), height)


def _corners(
    box: tuple[float, float, float, float], slant: float, style: Style, rng: Random
) -> tuple[float, ...] | None:
    """The crop's corners on the canvas, anticlockwise from the top left. None if they are `box`'s."""
    x0, y0, x1, y1 = box
    rise = tilt = room = 0.0
    if rng.random() < style.rotated:
        angle = min(_MAX_ANGLE, _MAX_RISE * (y1 - y0) / (x1 - x0)) * rng.uniform(-1, 1)
        rise = angle * (x1 - x0) / 2
        slant, room = slant + angle * ((y1 - y0) / 2 + abs(rise)), abs(rise)
    elif rng.random() < style.tilted:
        tilt = style.tilt * (y1 - y0)
        rise = rng.uniform(-tilt, tilt)
        slant, room = slant + rng.uniform(-tilt, tilt), abs(rise) * 0.7
    elif not slant:
        return None
    # Corners mostly move outwards, so that a tilt does not cut the text away.
    top_left, top_right = (y0 - room - tilt * rng.uniform(-0.3, 0.8) for _ in range(2))
    low_left, low_right = (y1 + room + tilt * rng.uniform(-0.3, 0.8) for _ in range(2))
    return (
        *(x0 - slant, top_left + rise, x0 + slant, low_left + rise),
        *(x1 + slant, low_right - rise, x1 - slant, top_right - rise),
    )


def _arched(ink: Ink, em: int, rng: Random) -> np.ndarray:
    """As on a bottle or near a book's spine. The text shrinks to stay inside its box."""
    (_, top, _, bottom), (rows, columns) = ink.box, ink.canvas.shape
    sag = min(0.16 * em, columns / 40) * rng.uniform(-1, 1)
    curve = sag * np.cos(np.linspace(-np.pi, np.pi, columns) * rng.uniform(0.6, 1) + rng.uniform(-0.6, 0.6))
    middle = (top + bottom) / 2
    source = middle + (np.arange(rows) - middle) * (1 + 2 * abs(sag) / (bottom - top))
    return np.take_along_axis(ink.canvas, np.rint(source[:, None] + curve).astype(int).clip(0, rows - 1), 0)


def bent(ink: Ink, em: int, rng: Random) -> Ink:
    left, top, right, bottom = ink.box
    is_arc = rng.random() < 0.55 and right - left < _LONGEST_ARC * em
    forward, backward = (_arc if is_arc else _curl)(ink, em, rng)
    xs = np.linspace(left, right, 17)
    outline = np.concatenate([np.stack(forward(xs, np.full_like(xs, y)), 1) for y in (top, bottom)])
    origin, end = outline.min(0).astype(int) - em // 2, outline.max(0).astype(int) + em // 2
    width, height = (end - origin).tolist()
    # The mapping is smooth, so it is found on a coarse grid.
    columns, rows = (np.linspace(0, side, side // em + 2).round().astype(int) for side in (width, height))
    grid = np.stack(backward(*np.meshgrid(columns + origin[0], rows + origin[1])), 2).tolist()
    mesh = [
        (
            (columns[x], rows[y], columns[x + 1], rows[y + 1]),
            (*grid[y][x], *grid[y + 1][x], *grid[y + 1][x + 1], *grid[y][x + 1]),
        )
        for y in range(len(rows) - 1)
        for x in range(len(columns) - 1)
    ]
    canvas = Image.fromarray(ink.canvas).transform(
        (width, height), Image.Transform.MESH, mesh, Image.Resampling.BILINEAR
    )
    centres, _ = forward(np.array(ink.centres), np.full(len(ink.centres), (top + bottom) / 2))
    box = (em // 2, em // 2, width - em // 2, height - em // 2)
    return Ink(np.array(canvas), (centres - origin[0]).tolist(), box)


def _arc(ink: Ink, em: int, rng: Random) -> tuple[Mapping, Mapping]:
    left, top, right, bottom = ink.box
    side, middle = rng.choice((1, 1, -1)), (top + bottom) / 2
    radius = max(_LEAST_RADIUS * em, (right - left) / rng.uniform(0.2, _WIDEST_ARC))
    apex = left + (right - left) * rng.gauss(0.5, 0.06)

    def forward(x: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        reach, angle = radius - side * (y - middle), (x - apex) / radius
        return reach * np.sin(angle), -side * reach * np.cos(angle)

    def backward(x: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return apex + radius * np.arctan2(x, -side * y), middle + side * (radius - np.hypot(x, y))

    return forward, backward


def _curl(ink: Ink, em: int, rng: Random) -> tuple[Mapping, Mapping]:
    """One end rises or falls, and is foreshortened."""
    left, _, right, _ = ink.box
    xs = np.linspace(-4 * em, ink.canvas.shape[1] + 4 * em, 100)
    span = min(right - left, em * rng.uniform(3, 14))
    nearness = (1 - (xs - left if rng.random() < 0.5 else right - xs) / span).clip(0, 1.3)
    drops = nearness ** rng.uniform(2, 3) * min(0.2 * span, em) * rng.uniform(-1, 1)
    places = np.cumsum(1 - nearness**2 * rng.uniform(0, 0.4)) * (xs[1] - xs[0])
    return (
        lambda x, y: (np.interp(x, xs, places), y + np.interp(x, xs, drops)),
        lambda x, y: (np.interp(x, places, xs), y - np.interp(x, places, drops)),
    )
