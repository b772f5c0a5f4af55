"""The shape of a line on a page: a band along a straight or a bent centre line."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import cv2
import numpy as np

_LONGEST_CROP = 32_000  # OpenCV warps no more.


@dataclass(frozen=True, eq=False)
class Band:
    """Points are complex numbers, x + iy, so a product turns them. `centre` (K,) is evenly spaced.

    `contrast` is that of its ink, in grey levels. A band that `is_guess` was not found by the detector.
    """

    centre: np.ndarray
    height: float
    contrast: float = 255
    is_guess: bool = False

    @cached_property
    def length(self) -> float:
        return float(np.abs(np.diff(self.centre)).sum())

    @cached_property
    def direction(self) -> complex:
        chord = complex(self.centre[-1] - self.centre[0])
        return chord / abs(chord)

    @cached_property
    def _tangents(self) -> np.ndarray:
        steps = np.gradient(self.centre)
        return steps / np.abs(steps)

    def at(self, along: np.ndarray, down: np.ndarray | float = 0) -> np.ndarray:
        """The points so many pixels along the centre line and below it. Past its ends, it runs straight."""
        knots = np.linspace(0, self.length, len(self.centre))
        tangents = np.interp(along, knots, self._tangents)
        return np.interp(along, knots, self.centre) + tangents * (
            along - along.clip(0, self.length) + 1j * down
        )

    def part(self, start: float, end: float) -> "Band":
        return replace(self, centre=self.at(np.linspace(start, end, len(self.centre))))

    def reversed(self) -> "Band":
        return replace(self, centre=self.centre[::-1])

    def moved(self, factor: complex, offset: complex = 0) -> "Band":
        return replace(self, centre=self.centre * factor + offset, height=self.height * abs(factor))

    def outline(self) -> np.ndarray:
        """Clockwise from the top left."""
        half = self._tangents * 0.5j * self.height
        return np.concatenate((self.centre - half, (self.centre + half)[::-1]))

    def crop(self, pixels: np.ndarray) -> np.ndarray:
        """The band of a page's pixels (H, W, C), made straight."""
        width, height = max(1, round(self.length)), max(1, round(self.height))
        along = (np.arange(width) + 0.5) * self.length / width
        down = ((np.arange(height) + 0.5) / height - 0.5) * self.height
        middles = (self.at(along) - (0.5 + 0.5j)).astype(
            np.complex64
        )  # A pixel's index is its centre's place.
        normals = (self.at(along, 1) - self.at(along)).astype(np.complex64)
        places = (
            (middles + normals * down.astype(np.float32)[:, None]).view(np.float32).reshape(height, width, 2)
        )
        pieces = np.array_split(places, width // _LONGEST_CROP + 1, 1)
        return np.hstack([_sampled(pixels, piece) for piece in pieces])


def _sampled(pixels: np.ndarray, places: np.ndarray) -> np.ndarray:
    rim, last = np.concatenate((places[0], places[-1])), np.array(pixels.shape[1::-1]) - 1
    left, top = (rim.min(0).astype(int) - 2).clip(0, last)
    right, bottom = (rim.max(0).astype(int) + 3).clip(0, last) + 1
    within = places - np.array([left, top], np.float32)
    window = pixels[top:bottom, left:right]
    return cv2.remap(window, within, None, cv2.INTER_CUBIC, borderMode=cv2.BORDER_REPLICATE)


def as_pairs(points: np.ndarray) -> np.ndarray:
    return np.stack((points.real, points.imag), -1)


def contours_of(mask: np.ndarray) -> list[np.ndarray]:
    """The outer edge of each connected part, also of one that stands in a hole of another."""
    contours, _ = cv2.findContours(mask.view(np.uint8), cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)
    return [contour for contour in contours if cv2.contourArea(contour, True) <= 0]


def boxes_of(mask: np.ndarray) -> np.ndarray:
    """(N, 4): the left, top, right and bottom of each connected part."""
    boxes = np.array([*map(cv2.boundingRect, contours_of(mask))], int).reshape(-1, 4)
    return np.hstack((boxes[:, :2], boxes[:, :2] + boxes[:, 2:]))


def parts_of(mask: np.ndarray) -> Iterator[tuple[tuple[slice, slice], np.ndarray]]:
    """Each connected part's rows and columns, and its own pixels within them."""
    for contour in contours_of(mask):
        left, top, width, height = cv2.boundingRect(contour)
        window, inside = np.s_[top : top + height, left : left + width], np.zeros((height, width), np.uint8)
        cv2.drawContours(inside, [contour], 0, (1,), cv2.FILLED, offset=(-left, -top))
        yield window, (inside & mask[window]) > 0


def coverage(bands: Sequence[Band], shape: tuple[int, ...], scale: float = 1) -> np.ndarray:
    """For each pixel, the number of the band that covers it, from 1, or else 0."""
    numbers = np.zeros(shape[:2], np.uint16)
    for number, band in enumerate(bands, start=1):
        cv2.fillPoly(numbers, [np.rint(as_pairs(band.outline() * scale) - 0.5).astype(np.int32)], (number,))
    return numbers


def outside(bands: list[Band], others: list[Band], shape: tuple[int, ...], scale: float = 1) -> list[Band]:
    """The bands that the others leave mostly free, on a page that has this shape when it is so scaled."""
    if not others:
        return bands
    covered = coverage(others, shape, scale) > 0
    along, down = np.linspace(0.1, 0.9, 9), np.array([[-0.2], [0], [0.2]])
    samples = (band.at(along * band.length, down * band.height) * scale for band in bands)
    return [
        band for band, points in zip(bands, samples, strict=True) if values_at(covered, points).mean() < 0.3
    ]


def values_at(image: np.ndarray, points: np.ndarray) -> np.ndarray:
    height, width = image.shape
    return image[points.imag.astype(int).clip(0, height - 1), points.real.astype(int).clip(0, width - 1)]


def weighted_median(values: np.ndarray, weights: np.ndarray) -> float:
    order = np.argsort(values)
    totals = weights[order].cumsum()
    return float(values[order][np.searchsorted(totals, totals[-1] / 2)])


def main_direction(directions: np.ndarray, weights: np.ndarray) -> complex:
    """The direction that most lines share, or its opposite."""
    if not len(directions):
        return 1
    doubled = directions**2  # A direction and its opposite become one.
    candidates = np.exp(2j * np.radians(np.arange(0, 180, 5)))
    is_near = np.abs(np.angle(doubled / candidates[:, None])) < np.radians(20)
    best = np.argmax(is_near @ weights)
    turn = weighted_median(np.angle(doubled / candidates[best])[is_near[best]], weights[is_near[best]])
    return complex(np.sqrt(candidates[best] * np.exp(1j * turn)))
