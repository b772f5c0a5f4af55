"""Cutting a line out of a page by its four corners."""

import numpy as np
from PIL import Image


def straightened(page: Image.Image, corners: np.ndarray) -> Image.Image:
    """`corners` (4, 2) run clockwise from the one that becomes the top left."""
    sides = np.linalg.norm(corners - np.roll(corners, -1, 0), axis=1)
    size = (max(1, round(sides[::2].max())), max(1, round(sides[1::2].max())))
    inside = corners.clip(0, page.size)[[0, 3, 2, 1]].ravel().tolist()
    return page.transform(size, Image.Transform.QUAD, inside, Image.Resampling.BICUBIC)


def from_top_left(corners: np.ndarray) -> np.ndarray:
    """Four corners in any order, clockwise from the one whose side runs most nearly to the right."""
    x, y = (corners - corners.mean(0)).T
    corners = corners[np.argsort(np.arctan2(y, x))]
    sides = np.roll(corners, -1, 0) - corners
    return np.roll(corners, -int(np.argmax(sides[:, 0] / (np.hypot(*sides.T) + 1e-9))), 0)
