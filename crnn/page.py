"""Crops that are not one horizontal line: blank ones, columns, and several lines."""

from collections.abc import Iterator
from itertools import product

import numpy as np
from PIL import Image

# Of a column's first and last character, in widths: most are square, but not 二 or 一.
_HALF_HEIGHTS = (0.5, 0.35, 0.06)
_Grid = tuple[float, float, int]  # The first character's centre, the pitch, and the number of gaps.


def is_blank(image: Image.Image) -> bool:
    """One shade, or faint grain in which no pixel says anything about its neighbour."""
    darkest, lightest = np.array(image.getextrema())
    if lightest - darkest > 80 or min(image.size) < 16:
        return bool(lightest - darkest <= 3)
    pixels = np.asarray(image, np.float32)
    pixels = pixels - pixels.mean()
    return bool(lightest - darkest <= 3 or (pixels[:, 1:] * pixels[:, :-1]).mean() < 0.1 * pixels.var())


def unstacked(column: Image.Image) -> tuple[Image.Image, float, float] | None:
    """A column's square characters side by side, and the rows that the line's two ends stand for."""
    pixels = np.asarray(column, np.float32)
    ground = np.median(pixels[:, [0, -1]])
    ink = np.abs(pixels - ground)
    inked = ink > ink.max() / 3
    rows, columns = np.flatnonzero(inked.any(1)), np.flatnonzero(inked.any(0))
    if not len(rows) or (side := columns[-1] + 1 - columns[0]) < 8:
        return None
    profile = ink.mean(1) / ink.mean(1).max()
    misfits = {grid: _misfit(grid, profile, rows, side) for grid in _grids(rows[0], rows[-1] + 1, side)}
    if not misfits:
        return None
    first, pitch, gaps = best = min(misfits, key=misfits.__getitem__)
    if rows[-1] - rows[0] < 1.85 * side and misfits[best] > 0.12:  # One tall character, such as 8 or 目.
        return None
    reach, margin = pitch * gaps, side // 16 + 1
    height = min(round(pitch) + 2, side + 4 * margin)
    tops = np.rint(first + np.arange(gaps + 1) * pitch - height / 2).astype(int)
    band = np.asarray(column)[:, max(0, columns[0] - margin) : columns[-1] + 1 + margin]
    band = np.pad(band, ((1, 1), (0, 0)), constant_values=ground)
    cells = [band.take(np.arange(top, top + height) + 1, 0, mode="clip") for top in tops]
    return Image.fromarray(np.hstack(cells)), first - pitch / 2, first + reach + pitch / 2


def _grids(top: int, bottom: int, side: int) -> Iterator[_Grid]:
    """Ways to place a column's characters between two rows."""
    for above, below in product(_HALF_HEIGHTS, repeat=2):
        first = top + above * side
        reach = bottom - below * side - first
        for gaps in range(max(1, int(np.ceil(reach / (1.9 * side)))), int(reach / (0.85 * side)) + 1):
            yield first, reach / gaps, gaps


def _misfit(grid: _Grid, profile: np.ndarray, rows: np.ndarray, side: int) -> float:
    """A good grid cuts through no ink, and has each character in the middle of its cell."""
    first, pitch, gaps = grid
    cuts = first + (np.arange(-1, gaps + 1) + 0.5) * pitch
    near = np.rint(cuts[1:-1, None] + np.linspace(-0.06, 0.06, 5) * side).astype(int)
    cut_ink = profile.take(near, mode="clip").min(1).mean()
    bounds = rows.searchsorted(cuts)
    tops, bottoms = rows.take(bounds[:-1], mode="clip"), rows.take(bounds[1:] - 1, mode="clip") + 1
    off_centre = np.abs((tops + bottoms) / 2 - (cuts[:-1] + pitch / 2)) / side
    return float(cut_ink + np.where(bounds[1:] > bounds[:-1], off_centre, 0.5).mean())


def has_several_lines(image: Image.Image) -> bool:
    """Whether empty rows part the ink into two or more bands that each look like a line of text."""
    if image.height < 20:
        return False
    if image.width > 640:
        image = image.resize((640, image.height), Image.Resampling.NEAREST)
    pixels = np.asarray(image, np.int16)
    strokes = np.abs(pixels[:, 2:] - pixels[:, :-2]) > max(20, (pixels.max() - pixels.min()) // 3)
    # Rules and plain ground have next to no edges along a row; text has many.
    edges = strokes.sum(1)
    busy = np.diff(edges > max(2, 0.08 * edges.max()), prepend=False, append=False)
    bands = np.flatnonzero(busy).reshape(-1, 2)
    heights = bands[:, 1] - bands[:, 0]
    lines = [
        height >= max(7, 0.6 * heights.max()) and edges[top:bottom].mean() >= 10 and image.width >= 3 * height
        for (top, bottom), height in zip(bands, heights, strict=True)
    ]
    return sum(lines) >= 2
