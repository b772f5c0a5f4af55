"""An image reframed, with the way back to the original's pixels."""

import math
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageOps

from crnn.reading.colour import border_of, clearest_grey
from crnn.reading.normaliser import LOOSE, ink_band, straightened

_PITCHES = (0.85, 1.9)  # From one character of a column to the next, in character widths.
_PADDING = 0.04  # In line heights.


class Framed(NamedTuple):
    """`edges` (2, K, 2) are the original's points along the top and the bottom of `image`, evenly spaced.

    It was turned anticlockwise by `rotation`. `prior` is how likely a crop is to need this view.
    A reading of fewer than `least_chars` characters does not count.
    """

    image: Image.Image
    edges: np.ndarray
    rotation: float = 0.0
    vertical: bool = False
    prior: float = 1.0
    least_chars: int = 0

    @classmethod
    def whole(cls, image: Image.Image) -> "Framed":
        return cls(image, np.array([[(0, y), (image.width, y)] for y in (0, image.height)], float))

    def edges_at(self, shares: np.ndarray) -> np.ndarray:
        """The top's and the bottom's points (2, ..., 2) at these shares of the width."""
        places = shares * (self.edges.shape[1] - 1)
        knots = places.astype(int).clip(0, self.edges.shape[1] - 2)
        return (
            self.edges[:, knots]
            + (self.edges[:, knots + 1] - self.edges[:, knots]) * (places - knots)[..., None]
        )

    def straightened(self, text_only: bool = False) -> "Framed":
        if (band := ink_band(clearest_grey(self.image), text_only)) is None:
            return self
        across, down = band[0, -1] - band[0, 0]
        tilt = math.degrees(math.atan2(down, across))
        return self._then(straightened(self.image, band), band / self.image.size, tilt)

    def closer(self) -> "Framed":
        """The line alone, where the clutter around it kept a loose crop from being trimmed."""
        view = self.straightened(text_only=True) if self.image.width > self.image.height else self
        return view.straightened() if view.image.height < LOOSE * self.image.height else self

    def turned(self, degrees: int) -> "Framed":
        corners = np.roll([(0, 0), (1, 0), (1, 1), (0, 1)], -degrees // 90, 0)
        edges = np.linspace(corners[[0, 3]], corners[[1, 2]], self.edges.shape[1], axis=1)
        return self._then(self.image.rotate(degrees, expand=True), edges, degrees)

    def padded(self, stretch: float) -> "Framed":
        """With a little of the border's shade all around, since a tight crop hides where strokes end."""
        room = max(1, round(_PADDING * min(self.image.size)))
        shade = np.median(border_of(np.atleast_3d(np.asarray(self.image))), 0).astype(int).tolist()
        x, y = room / self.image.width, room / self.image.height
        edges = np.linspace(
            [(-x, -y), (-x, 1 + y)], [(1 + x, -y), (1 + x, 1 + y)], self.edges.shape[1], axis=1
        )
        padded = ImageOps.expand(self.image, room, tuple(shade))
        return self._then(padded.resize((round(padded.width * stretch), padded.height)), edges)

    def unstacked(self) -> "Framed":
        """A column's characters side by side, cut at even steps through the least ink."""
        pixels = np.asarray(self.image.convert("L"), np.float32)
        ink = np.abs(pixels - np.median(pixels[:, [0, -1]]))
        rows, columns = (np.flatnonzero((ink >= ink.max() / 3).any(axis)) for axis in (1, 0))
        top, bottom, side, profile = rows[0], rows[-1] + 1, np.ptp(columns) + 1, ink.mean(1)
        # The first and the last character may be flat, as 一 is, and lie in the middle of their squares.
        grids = [
            np.linspace(top - above * side, bottom + below * side, count + 1).round().astype(int)
            for above in (0.05, 0.45)
            for below in (0.05, 0.45)
            for length in [(bottom - top) / side + above + below]
            for count in range(
                max(2, int(length / _PITCHES[1])), min(int(length / _PITCHES[0]), int(length * side) // 6) + 1
            )
        ]
        if not grids:
            return self
        cuts = min(grids, key=lambda cuts: profile.take(cuts[1:-1], mode="clip").mean() + 1 / len(cuts))
        band, height = np.asarray(self.image), cuts[1] - cuts[0]
        line = np.hstack([band.take(np.arange(cut, cut + height), 0, mode="clip") for cut in cuts[:-1]])
        ends = cuts[[0, -1]] / len(ink)
        return self._then(Image.fromarray(line), np.array([[(x, y) for y in ends] for x in (0, 1)]))

    def _then(self, image: Image.Image, shares: np.ndarray, degrees: float = 0) -> "Framed":
        """`shares` are the new edges, in shares of this image's width and height."""
        top, bottom = self.edges_at(shares[..., 0])
        edges = top + (bottom - top) * shares[..., 1:]
        return self._replace(image=image, edges=edges, rotation=self.rotation + degrees)
