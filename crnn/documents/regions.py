"""From a detector's map of the chance of text to bands. The map marks only the core of each line."""

from collections.abc import Iterator
from typing import NamedTuple

import cv2
import numpy as np

from crnn.documents.bands import Band, main_direction, parts_of, values_at, weighted_median

# Lengths are in thicknesses of the core, which is about two fifths of the text's height.
_ELONGATED = 3.5  # A shorter core does not show its direction.
_BENDS_FROM = 10
_STRAIGHT_WITHIN = 0.25
_KINK_ARM, _KINK_ANGLE = 4, np.radians(15)
_SMALLEST_AREA = 10  # In the map's pixels.
_FORKED = 0.03  # The share of a core's length along which it has two branches.
_FORK_THRESHOLDS = (0.5, 0.7, 0.9)
_NARROWEST = 0.8  # Length over height. A narrower crop of one digit would be taken for a column.
_SPARE, _END_SPARE = 0.04, 0.08  # Of a line's height: around its ink, and further at its ends.
_KNOTS = 16


class Settings(NamedTuple):
    """DB's. A long core grows by `growth` times its thickness."""

    threshold: float = 0.3
    box_threshold: float = 0.5
    growth: float = 1.6
    dilates: bool = True


class _Core(NamedTuple):
    """The core as slices across `direction`, a pixel apart: their places, middles and thicknesses."""

    points: np.ndarray
    direction: complex
    places: np.ndarray
    middles: np.ndarray
    thicknesses: np.ndarray
    thickness: float

    @classmethod
    def of(cls, points: np.ndarray, direction: complex | None = None) -> "_Core":
        if direction is None:  # The principal axis.
            direction = complex(np.exp(0.5j * np.angle(((points - points.mean()) ** 2).sum())))
        level = points / direction
        slices = np.rint(level.real - level.real.min()).astype(int)
        counts = np.bincount(slices)
        filled = np.flatnonzero(counts)
        middles, counts = np.bincount(slices, level.imag)[filled] / counts[filled], counts[filled]
        usual = counts[np.abs(counts - np.quantile(counts, 0.5, method="lower")) <= 1 + 0.3 * counts]
        return cls(points, direction, filled + level.real.min(), middles, counts, float(usual.mean()))

    @property
    def length(self) -> float:
        return float(self.places[-1] - self.places[0] + 1)


def bands_of(chances: np.ndarray, grey: np.ndarray, settings: Settings) -> list[Band]:
    """`grey` is the page as the detector saw it."""
    cores = [
        part
        for points in _regions(chances, settings.threshold, settings.dilates)
        if values_at(chances, points).mean() >= settings.box_threshold
        for branch in _branches(_Core.of(points), chances)
        for part in _straight_parts(branch)
    ]
    if not cores:
        return []
    contrasts = np.array([np.ptp(np.quantile(values_at(grey, core.points), (0.08, 0.92))) for core in cores])
    lengths, thicknesses, directions = np.array(
        [(core.length, core.thickness, core.direction) for core in cores]
    ).T
    is_long = lengths.real >= _ELONGATED * thicknesses.real
    weights = lengths.real * (1 + contrasts) ** 2
    usual = weighted_median(thicknesses.real, weights)
    direction = main_direction(directions[is_long], weights[is_long])
    # Dilation spreads to the right and down.
    return [
        _grown(_aligned(core, direction, usual), settings.growth, contrast).moved(
            1, -(0.5 + 0.5j) * settings.dilates
        )
        for core, contrast in zip(cores, contrasts, strict=True)
    ]


def _regions(chances: np.ndarray, threshold: float, dilates: bool = False) -> Iterator[np.ndarray]:
    """The pixels' centres of each connected region."""
    mask = (chances > threshold).view(np.uint8)
    for (rows, columns), own in parts_of(cv2.dilate(mask, np.ones((2, 2), np.uint8)) if dilates else mask):
        y, x = np.nonzero(own)
        if len(x) >= _SMALLEST_AREA:
            yield x + 1j * y + complex(columns.start + 0.5, rows.start + 0.5)


def _branches(core: _Core, chances: np.ndarray) -> list[_Core]:
    """Lines that a stamp or a watermark has joined come apart at a higher threshold."""
    if not _is_forked(core):
        return [core]
    x, y = core.points.real.astype(int), core.points.imag.astype(int)
    own = np.zeros((np.ptp(y) + 1, np.ptp(x) + 1), np.float32)
    own[y - y.min(), x - x.min()] = chances[y, x]
    for threshold in _FORK_THRESHOLDS:
        parts = [_Core.of(points + complex(x.min(), y.min())) for points in _regions(own, threshold)]
        if parts and not any(map(_is_forked, parts)):
            return parts
    return [core]


def _is_forked(core: _Core) -> bool:
    """The middle of a slice through two branches lies between them."""
    level = core.points / core.direction
    offsets = np.abs(level.imag - np.interp(level.real, core.places, core.middles))
    return bool((offsets > 0.7 * np.interp(level.real, core.places, core.thicknesses) + 1).mean() > _FORKED)


def _straight_parts(core: _Core) -> list[_Core]:
    """Cut where it turns sharply, as when a line runs into a watermark. A bent line turns evenly."""
    arm = round(_KINK_ARM * core.thickness)
    if len(core.places) < 3 * arm:
        return [core]
    smooth = np.convolve(core.places + 1j * core.middles, np.full(arm // 2, 1 / (arm // 2)), "valid")
    turns = np.angle((smooth[2 * arm :] - smooth[arm:-arm]) / (smooth[arm:-arm] - smooth[: -2 * arm]))
    excess = np.abs(turns - np.median(turns))
    if excess.max() < _KINK_ANGLE:
        return [core]
    is_before = (core.points / core.direction).real < smooth[arm + excess.argmax()].real
    before, after = _Core.of(core.points[is_before]), _Core.of(core.points[~is_before])
    if abs((after.direction / before.direction).imag) < np.sin(_KINK_ANGLE):  # Only a wobble.
        return [core]
    return _straight_parts(before) + _straight_parts(after)


def _aligned(core: _Core, direction: complex, usual_thickness: float) -> _Core:
    """Along the page's direction, unless it plainly has its own."""
    turn = core.direction / direction
    is_short = core.length < 2.4 * max(core.thickness, usual_thickness)
    return (
        _Core.of(core.points, direction)
        if is_short or abs(turn.imag) * core.length < core.thickness / 3
        else core
    )


def _grown(core: _Core, growth: float, contrast: float) -> Band:
    length, thickness = core.length, core.thickness
    # DB shrinks a box by a share of its area over its perimeter. This undoes that at any length.
    margin, share = 0.0, growth / (1 + growth)
    for _ in range(8):
        margin = share / 2 / (1 / (length + 2 * margin) + 1 / (thickness + 2 * margin))
    margin += _SPARE * (thickness + 2 * margin)
    middle = (core.places[0] + core.places[-1]) / 2
    curve = np.array([np.average(core.middles, weights=core.thicknesses)])
    if length >= _BENDS_FROM * thickness:
        # Slices that are too thick or too thin hold a blot or an end.
        weights = 1 / (1 + (3 * (core.thicknesses / thickness - 1)) ** 2)
        bent = np.polyfit(
            (core.places - middle) / length, core.middles, 3 if length < 40 * thickness else 5, w=weights
        )
        if np.ptp(np.polyval(bent, np.linspace(-0.45, 0.45, _KNOTS))) > 2 * _STRAIGHT_WITHIN * thickness:
            curve = bent
    shares = np.linspace(-0.5, 0.5, _KNOTS if len(curve) > 1 else 2)
    points = (middle + shares * length + 1j * np.polyval(curve, shares)) * core.direction
    travelled = np.append(0, np.abs(np.diff(points)).cumsum())
    even = np.interp(np.linspace(0, travelled[-1], len(points)), travelled, points)
    band = Band(even, thickness + 2 * margin, contrast)
    margin = max(margin + _END_SPARE * band.height, (_NARROWEST * band.height - band.length) / 2)
    return band.part(-margin, band.length + margin)
