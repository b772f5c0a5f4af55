"""Lines set along an arc, and lines that curl towards a book's spine."""

import math
from collections.abc import Callable
from random import Random

import numpy as np
from PIL import Image

from crnn.synth.glyphs import Ink

_WIDEST_ARC = math.radians(100)
_LEAST_RADIUS = 2.5  # In em.
_LONGEST_ARC = 22  # In em. A longer line only curls.

Mapping = Callable[[np.ndarray, np.ndarray], tuple[np.ndarray, np.ndarray]]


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
