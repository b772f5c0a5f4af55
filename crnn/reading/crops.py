"""Crops that are not one horizontal line: blank ones, columns, and several lines."""

from collections.abc import Iterator
from itertools import product

import numpy as np
from PIL import Image, ImageFilter, ImageOps

_FLAT = 3  # Grey levels between the extremes of an image of one shade.
_FAINT = 80  # Up to this many, it may be grain alone,
_LEAST_GRAIN_SIDE = 16  # if it has enough pixels to tell,
_UNCORRELATED = 0.1  # and neighbours are no more alike than this.

_MOST_DUST = 0.02  # Of the pixels.
_FAINTEST_STROKE, _ABOVE_GRAIN = 4, 4  # In grey levels, and in usual steps between neighbours.
_SPECK_PIXELS = 6  # A longer run of ink is a stroke.

# A column's measures, in character widths.
_PITCHES = (0.85, 1.9)
_ONE_CHARACTER = 1.85  # Ink that is no taller may be one character, such as 8 or 目,
_CLEAN_CUT = 0.12  # unless a grid fits it this well.
_CUT_LEEWAY = 0.06
_NARROWEST_COLUMN = 8  # Pixels.

_PAGE_SIDE = 200  # Pixels. One line that high is read with confidence.
_EDGES_OF_A_LINE = 22  # Across it: the densest character has some ten strokes.
_TRUSTED_FROM, _SQUARE_ENOUGH = 0.3, (0.6, 1.5)
_SMALLEST_LINE = 7  # Pixels. Two such lines and a gap make the least height that can hold several.
_SAMPLED_WIDTH = 640
_FAINTEST_EDGE = 20  # Grey levels.
_QUIET_ROW = 0.08  # Of the busiest row's edges.
_EDGES_OF_TEXT = 10  # In a row; three characters have as many.
_SIMILAR_HEIGHT = 0.6  # Of the tallest band; accents and rules are lower.

# Of a column's first and last character, in widths: most are square, but not 二 or 一.
_HALF_HEIGHTS = (0.5, 0.35, 0.06)
_Grid = tuple[float, float, int]  # The first character's centre, the pitch, and the number of gaps.


def is_blank(image: Image.Image) -> bool:
    """One shade, or faint grain in which no pixel says anything about its neighbour."""
    darkest, lightest = np.array(image.getextrema())
    if lightest - darkest > _FAINT or min(image.size) < _LEAST_GRAIN_SIDE:
        return bool(lightest - darkest <= _FLAT)
    pixels = np.asarray(image, np.float32)
    pixels = pixels - pixels.mean()
    return bool(
        lightest - darkest <= _FLAT or (pixels[:, 1:] * pixels[:, :-1]).mean() < _UNCORRELATED * pixels.var()
    )


def is_dust(image: Image.Image, reads_as_text: bool) -> bool:
    """Whether, inside any frame and over any shading, there are only a few specks and no stroke.

    Faint strokes look like a JPEG's blocks, so they count only in an image that `reads_as_text`.
    """
    if (side := min(image.size)) < _LEAST_GRAIN_SIDE:
        return False
    inner = ImageOps.crop(image.convert("L"), side // 8)
    pixels = np.asarray(inner, np.int16)
    detail = np.abs(pixels - np.asarray(inner.filter(ImageFilter.BoxBlur(side / 4))))
    floor = _FAINTEST_STROKE if reads_as_text else _FAINTEST_EDGE
    faintest = np.clip(_ABOVE_GRAIN * np.median(np.abs(np.diff(pixels))), floor, _FAINTEST_EDGE)
    inked = detail > max(faintest, detail.max() / 2.5)
    if inked.mean() > _MOST_DUST:
        return False
    edges = (np.flatnonzero(np.diff(each, prepend=False, append=False)) for each in (inked, inked.T))
    return all((each[1::2] - each[::2]).max(initial=0) <= _SPECK_PIXELS for each in edges)


def unstacked(column: Image.Image) -> tuple[Image.Image, float, float] | None:
    """A column's square characters side by side, and the rows that the line's two ends stand for."""
    pixels = np.asarray(column.convert("L"), np.float32)
    background = np.median(pixels[:, [0, -1]])
    ink = np.abs(pixels - background)
    inked = ink > ink.max() / 3
    rows, columns = np.flatnonzero(inked.any(1)), np.flatnonzero(inked.any(0))
    if not len(rows) or (side := columns[-1] + 1 - columns[0]) < _NARROWEST_COLUMN:
        return None
    profile = ink.mean(1) / ink.mean(1).max()
    misfits = {grid: _misfit(grid, profile, rows, side) for grid in _grids(rows[0], rows[-1] + 1, side)}
    if not misfits:
        return None
    first, pitch, gaps = best = min(misfits, key=misfits.__getitem__)
    if rows[-1] - rows[0] < _ONE_CHARACTER * side and misfits[best] > _CLEAN_CUT:
        return None
    reach, margin = pitch * gaps, side // 16 + 1
    height = min(round(pitch) + 2, side + 4 * margin)
    tops = np.rint(first + np.arange(gaps + 1) * pitch - height / 2).astype(int)
    band = np.asarray(column)[:, max(0, columns[0] - margin) : columns[-1] + 1 + margin]
    edge = np.full_like(band[:1], np.median(np.asarray(column)[:, [0, -1]], (0, 1)))
    band = np.concatenate((edge, band, edge))
    cells = [band.take(np.arange(top, top + height) + 1, 0, mode="clip") for top in tops]
    return Image.fromarray(np.hstack(cells)), first - pitch / 2, first + reach + pitch / 2


def _grids(top: int, bottom: int, side: int) -> Iterator[_Grid]:
    """Ways to place a column's characters between two rows."""
    for above, below in product(_HALF_HEIGHTS, repeat=2):
        first = top + above * side
        reach = bottom - below * side - first
        most, fewest = (reach / (pitch * side) for pitch in _PITCHES)
        for gaps in range(max(1, int(np.ceil(fewest))), int(most) + 1):
            yield first, reach / gaps, gaps


def _misfit(grid: _Grid, profile: np.ndarray, rows: np.ndarray, side: int) -> float:
    """A good grid cuts through no ink, and has each character in the middle of its cell."""
    first, pitch, gaps = grid
    cuts = first + (np.arange(-1, gaps + 1) + 0.5) * pitch
    near = np.rint(cuts[1:-1, None] + np.linspace(-_CUT_LEEWAY, _CUT_LEEWAY, 5) * side).astype(int)
    cut_ink = profile.take(near, mode="clip").min(1).mean()
    bounds = rows.searchsorted(cuts)
    tops, bottoms = rows.take(bounds[:-1], mode="clip"), rows.take(bounds[1:] - 1, mode="clip") + 1
    off_centre = np.abs((tops + bottoms) / 2 - (cuts[:-1] + pitch / 2)) / side
    return float(cut_ink + np.where(bounds[1:] > bounds[:-1], off_centre, 0.5).mean())


def looks_like_several_lines(image: Image.Image, chars: int, confidence: float, vertical: bool) -> bool:
    """Given what it was read as."""
    if min(image.size) >= _PAGE_SIDE and (confidence < _TRUSTED_FROM or _is_busy_both_ways(image)):
        return True
    # 吕 and 昌 also part into two bands, but are then read with confidence and as about square.
    fills_height = (
        confidence > _TRUSTED_FROM
        and _SQUARE_ENOUGH[0] < chars * image.height / image.width < _SQUARE_ENOUGH[1]
    )
    return not (vertical or fills_height) and _has_bands(image)


def _is_busy_both_ways(image: Image.Image) -> bool:
    pixels = np.asarray(image.reduce(max(1, min(image.size) // _SAMPLED_WIDTH)), np.int16)
    inked = np.abs(pixels - np.median(pixels)) > max(_FAINTEST_EDGE, np.ptp(pixels) // 4)
    return all(np.percentile(np.diff(inked, axis=axis).sum(axis), 95) > _EDGES_OF_A_LINE for axis in (0, 1))


def _has_bands(image: Image.Image) -> bool:
    """Whether empty rows part the ink into two or more bands that each look like a line of text."""
    if image.height < 3 * _SMALLEST_LINE - 1:
        return False
    if image.width > _SAMPLED_WIDTH:
        image = image.resize((_SAMPLED_WIDTH, image.height), Image.Resampling.NEAREST)
    pixels = np.asarray(image, np.int16)
    strokes = np.abs(pixels[:, 2:] - pixels[:, :-2]) > max(_FAINTEST_EDGE, (pixels.max() - pixels.min()) // 3)
    # Rules and plain background have next to no edges along a row; text has many.
    edges = strokes.sum(1)
    busy = np.diff(edges > max(2, _QUIET_ROW * edges.max()), prepend=False, append=False)
    bands = np.flatnonzero(busy).reshape(-1, 2)
    heights = bands[:, 1] - bands[:, 0]
    lines = [
        height >= max(_SMALLEST_LINE, _SIMILAR_HEIGHT * heights.max())
        and edges[top:bottom].mean() >= _EDGES_OF_TEXT
        and image.width >= 3 * height
        for (top, bottom), height in zip(bands, heights, strict=True)
    ]
    return bool(sum(lines) >= 2)
