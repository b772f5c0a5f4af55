"""Telling a crop of one line from a blank one, or from one of several lines."""

import numpy as np
from PIL import Image


def is_blank(image: Image.Image) -> bool:
    darkest, lightest = np.array(image.getextrema())
    return bool(lightest - darkest <= 3)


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
