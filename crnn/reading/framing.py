"""An image reframed, with the way back to the original's pixels."""

import math
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageFilter, ImageOps

from crnn.reading.crops import unstacked

_WORKING_SIDE = 96  # The shorter side at which ink is looked for.
_LEAST_INK = 24  # Grey levels from the background.
_QUIET_ROW = 0.06  # Of the busiest row's ink; less is dust, or the tip of a neighbouring line.
_MARGIN, _PADDING = 0.1, 0.06  # In text heights.
_LEAST_RISE = 0.2  # In text heights, from end to end. Less is not worth a resampling.
_SPECK = 0.14  # Of the image's shorter side.
_DENSE_ENOUGH = 0.12  # Of ink around a point, for it to be text whatever else is there.
_SOLID = 0.6  # Of its box; text inks less.
_QUARTER_TURNS = {
    90: Image.Transpose.ROTATE_90,
    180: Image.Transpose.ROTATE_180,
    270: Image.Transpose.ROTATE_270,
}


class Framed(NamedTuple):
    """`to_original` (3, 3) maps a point (x, y, 1) of `image`. It was turned anticlockwise by `rotation`."""

    image: Image.Image
    to_original: np.ndarray
    rotation: float = 0.0

    @classmethod
    def whole(cls, image: Image.Image) -> "Framed":
        across, down = image.info.get("stretch", (1, 1))
        return cls(image, np.diag([1 / across, 1 / down, 1]))

    def turned(self, degrees: int) -> "Framed":
        width, height = self.image.size
        back = {
            90: (0, -1, width, 1, 0, 0),
            180: (-1, 0, width, 0, -1, height),
            270: (0, 1, 0, -1, 0, height),
        }
        return self._then(self.image.transpose(_QUARTER_TURNS[degrees]), back[degrees], degrees)

    def unstacked(self) -> "Framed | None":
        """A column's characters side by side."""
        if (found := unstacked(self.image)) is None:
            return None
        line, start, end = found
        return self._then(line, (0, self.image.width / line.height, 0, (end - start) / line.width, 0, start))

    def widened(self, factor: float) -> "Framed":
        width, height = self.image.size
        image = self.image.resize((round(width * factor), height), Image.Resampling.BICUBIC)
        return self._then(image, (width / image.width, 0, 0, 0, 1, 0))

    def padded(self) -> "Framed":
        """With a little of the border's shade all around, since a tight crop hides where strokes end."""
        room = max(1, round(_PADDING * min(self.image.size)))
        shade = np.median(border_of(np.atleast_3d(np.asarray(self.image))), 0).astype(int).tolist()
        return self._then(ImageOps.expand(self.image, room, tuple(shade)), (1, 0, -room, 0, 1, -room))

    def trimmed(self) -> "Framed | None":
        """Level, with a small even margin around the ink. None where there is none."""
        framed = self
        for _ in range(3):  # A round may find only the inside of a dark border, or look too coarsely.
            if (ink := _ink(framed.image)) is None:
                return None
            side, framed = min(framed.image.size), framed._cut(ink)
            if not ink.is_panel and not side > 2 * max(_WORKING_SIDE, min(framed.image.size)):
                break
        return framed

    def _cut(self, ink: "_Ink") -> "Framed":
        points, background, margin = ink.points, ink.background, -_MARGIN / 3 if ink.is_panel else _MARGIN
        angle = _tilt(points)
        cos, sin = math.cos(angle), math.sin(angle)
        along, across = points @ (cos, sin), points @ (-sin, cos)
        (left, right), (top, bottom) = (along.min(), along.max()), _busy_span(across)
        if ink.is_solid and not ink.is_panel and right - left > 4 * (bottom - top):
            top, bottom = (
                top - (right - left) / 2.5,
                bottom + (right - left) / 2.5,
            )  # 一 keeps a line's height.
        room = margin * min(bottom - top, max(right - left, 0.5 * (bottom - top))) + 1
        left, top = round(left - room), round(top - room)
        size = (max(1, round(right + room - left)), max(1, round(bottom + room - top)))
        back = (cos, -sin, left * cos - top * sin, sin, cos, left * sin + top * cos)
        fill = background if len(background) > 1 else background[0]
        image = self.image.transform(
            size, Image.Transform.AFFINE, back, Image.Resampling.BICUBIC, fillcolor=fill
        )
        return self._then(image, back, math.degrees(angle))

    def _then(self, image: Image.Image, back: tuple[float, ...], degrees: float = 0) -> "Framed":
        return Framed(image, self.to_original @ np.reshape((*back, 0, 0, 1), (3, 3)), self.rotation + degrees)


def border_of(pixels: np.ndarray) -> np.ndarray:
    return np.concatenate((pixels[0], pixels[-1], pixels[:, 0], pixels[:, -1]))


class _Ink(NamedTuple):
    """Inked points (N, 2). A panel is a solid box of most of the height, and so no stroke."""

    points: np.ndarray
    background: tuple[int, ...]
    is_solid: bool
    is_panel: bool


def _ink(image: Image.Image) -> _Ink | None:
    shrink = max(1, min(image.size) // _WORKING_SIDE)
    pixels = np.atleast_3d(np.asarray(image.reduce(shrink), np.int16))
    background = np.median(border_of(pixels), 0)
    distance = np.abs(pixels - background.astype(np.int16)).max(2)
    if distance.max() < _LEAST_INK:
        return None
    inked = distance > distance.max() / 3
    # Ink counts where its neighbourhood, a speck wide, has enough of it.
    cell = max(2, round(_SPECK * min(inked.shape)))
    density = np.asarray(Image.fromarray(inked * np.uint8(255)).filter(ImageFilter.BoxBlur(cell))) / 255
    rows, columns = np.nonzero(inked & (density > min(_DENSE_ENOUGH, 0.3 * density.max())))
    if not len(rows):
        return None
    # Marks at a line's ends are specks too, so all within two characters of the text counts.
    reach = 2 * min(np.ptp(rows), np.ptp(columns))
    top, left = rows.min(), max(0, columns.min() - reach)
    beside = np.nonzero(inked[top : rows.max() + 1, left : columns.max() + reach + 1])
    if np.ptp(columns) >= np.ptp(rows):
        rows, columns = beside[0] + top, beside[1] + left
    is_solid = bool(len(rows) > _SOLID * (np.ptp(rows) + 1) * (np.ptp(columns) + 1))
    points = (np.stack((columns, rows), 1) + 0.5) * shrink
    return _Ink(
        points,
        tuple(background.astype(int).tolist()),
        is_solid,
        is_solid and bool(np.ptp(rows) > len(inked) / 2),
    )


def _tilt(points: np.ndarray) -> float:
    """In radians, clockwise; 0 for a line that is too short to tell."""
    x, y = (points - points.mean(0)).T
    slope = float(x @ y / (x @ x + 1e-9))
    thickness = 3.5 * float((y - slope * x).std()) + 1
    return (
        math.atan(slope)
        if np.ptp(x) > 2.5 * thickness and abs(slope) * np.ptp(x) > _LEAST_RISE * thickness
        else 0
    )


def _busy_span(places: np.ndarray) -> tuple[float, float]:
    first = places.min()
    counts = np.bincount((places - first).astype(int))
    busy = np.flatnonzero(counts >= _QUIET_ROW * np.percentile(counts[counts > 0], 75))
    return first + busy[0], first + busy[-1] + 1
