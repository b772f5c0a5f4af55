"""Telling a crop of several lines, which a line recogniser cannot read."""

import numpy as np
from PIL import Image

_PAGE_SIDE = 200  # Pixels. One line that high is read with confidence.
_EDGES_OF_A_LINE = 22  # Across it: the densest character has some ten strokes.
_TRUSTED_FROM, _SQUARE_ENOUGH = 0.3, (0.6, 1.5)
_SMALLEST_LINE = 7  # Pixels. Two such lines and a gap make the least height that can hold several.
_SAMPLED_WIDTH = 640
_FAINTEST_EDGE = 20  # Grey levels.
_QUIET_ROW = 0.08  # Of the busiest row's edges.
_EDGES_OF_TEXT = 10  # In a row; three characters have as many.
_SIMILAR_HEIGHT = 0.6  # Of the tallest band; accents and rules are lower.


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
