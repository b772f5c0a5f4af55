"""Finding the band of a crop that holds its ink: level, tilted or bent."""

import math

import numpy as np
from PIL import Image

_WORKING_PIXELS = 60_000  # A larger image is shrunk to look for its ink.
_TILES, _QUIET = 8, 16  # Tiles across the shorter side. Even in a tight crop, one in so many holds no ink.
_FAINTEST_EDGE, _ABOVE_GRAIN = 8, 3  # In grey levels, and in the strongest step of a quiet tile.
_CLEAR = 5  # Ink must stand this many times above the grain, or fainter ink may be hidden in it.
LOOSE = 0.6  # Text that fills more of a crop's height is large enough to read.
_TEXT_SHARE = 0.3  # Of the most edges that any stretch of a row crosses.
_FLAT = 0.4  # Edges across over edges down. Below it there are only bars, which do not show a line's height.
_SMALLEST_TEXT = 6  # Pixels.
_MARGIN, _SIDE_MARGIN = 0.1, 0.35  # In text heights.
_WORTH_CUTTING = 0.85  # A band is taken only if it is thinner than this share of the simpler one.
_SHORTEST = {1: 2.5, 2: 4.0}  # In text heights, for a line to show a tilt and a bend.
_WIDE = 1.5  # The ink's width over its height, for the same.
_BEND_KNOTS = 13
_ONE_SHADE, _FAINT = 3, 80  # Grey levels between the extremes of a flat image, and of one that may be grain.
_UNCORRELATED, _FEWEST_ROWS_OF_GRAIN = 0.1, 16


def is_blank(grey: Image.Image) -> bool:
    """One shade, or faint grain in which no pixel says anything about its neighbour."""
    contrast = np.ptp(np.array(grey.getextrema()))
    if contrast <= _ONE_SHADE or contrast > _FAINT or min(grey.size) < _FEWEST_ROWS_OF_GRAIN:
        return bool(contrast <= _ONE_SHADE)
    pixels = np.asarray(grey, np.float32)
    pixels = pixels - pixels.mean()
    return bool((pixels[:, 1:] * pixels[:, :-1]).mean() < _UNCORRELATED * pixels.var())


def ink_band(grey: Image.Image, text_only: bool = False) -> np.ndarray | None:
    """Points (2, K, 2) along the top and the bottom of a band that holds all the ink, evenly spaced.

    With `text_only`, it leaves out rules, specks and print from overleaf above and below the line.
    None where the crop is tight already, or too busy or too plain to tell.
    """
    shrink = math.ceil(math.sqrt(grey.width * grey.height / _WORKING_PIXELS))
    pixels = np.asarray(grey.reduce(shrink) if shrink > 1 else grey, np.int16)
    if min(pixels.shape) <= _SMALLEST_TEXT:
        return None
    corner = pixels[:-1, :-1]
    across, down = np.abs(pixels[:-1, 1:] - corner), np.abs(pixels[1:, :-1] - corner)
    steps = across + down
    if text_only:
        is_text = _crosses_strokes(across)
        if is_text.sum(0).max() > LOOSE * len(pixels):
            return None
        rows = is_text.any(1)
        steps, across, down = steps * is_text, across[rows], down[rows]
    peaks = _tile_peaks(steps, max(4, min(pixels.shape) // _TILES))
    grain, strongest = int(peaks[len(peaks) // _QUIET]), int(peaks[-1])
    if _CLEAR * grain > strongest:
        return None
    faintest = min(max(_ABOVE_GRAIN * grain, _FAINTEST_EDGE), strongest // _CLEAR)
    inked = steps > faintest
    columns = np.flatnonzero(inked.any(0))
    if len(columns) < 3 or np.count_nonzero(across > faintest) < _FLAT * np.count_nonzero(down > faintest):
        return None
    tops, bottoms = inked.argmax(0)[columns], len(pixels) - inked[::-1].argmax(0)[columns]
    top, bottom = int(tops.min()), int(bottoms.max())
    if bottom - top <= _SMALLEST_TEXT:
        return None
    # A flat mark at either end, such as a minus sign, crosses no strokes.
    ends = np.array((0, steps.shape[1] - 1)) if text_only else columns[[0, -1]]
    band, thickness = _level_band(ends[0], top, ends[1] + 2, bottom, pixels.shape), float(bottom - top)
    # One slanting stroke, as in 厂 or /, would pass for a steep line.
    may_slant = text_only or ends[1] - ends[0] > _WIDE * thickness
    for degree, shortest in _SHORTEST.items() if may_slant else ():
        # No band is thinner than its tallest column, give or take the slope.
        if (bottoms - tops).max() < _WORTH_CUTTING * thickness:
            fitted, thinner, length = _fitted_band(columns + 1.0, tops, bottoms, ends + 1.0, degree)
            if _SMALLEST_TEXT < thinner < _WORTH_CUTTING * thickness and length > shortest * thinner:
                band, thickness = fitted, thinner
    return None if band is None else band * np.divide(grey.size, pixels.shape[::-1])


def _tile_peaks(steps: np.ndarray, side: int) -> np.ndarray:
    """Each tile's strongest step, in ascending order."""
    strips = [steps[top : top + side].max(0) for top in range(0, len(steps), side)]
    return np.sort(np.maximum.reduceat(strips, np.arange(0, steps.shape[1], side), 1), None)


def _crosses_strokes(across: np.ndarray) -> np.ndarray:
    """Where a stretch of a row crosses clearly more edges than the quiet rows above and below it do."""
    stretch, blur = max(4, len(across) // 4), 1 + len(across) // 24
    edges = np.add.reduceat(across, np.arange(0, across.shape[1], stretch), 1, np.int32)
    sums = np.pad(edges, ((blur + 1, blur), (0, 0))).cumsum(0)
    edges = sums[2 * blur + 1 :] - sums[: -2 * blur - 1]
    edges -= np.sort(edges, 0)[len(edges) // 4]
    return (edges > _TEXT_SHARE * edges.max()).repeat(stretch, 1)[:, : across.shape[1]]


def _level_band(left: int, top: int, right: int, bottom: int, shape: tuple[int, ...]) -> np.ndarray | None:
    (height, width), thickness = shape, bottom - top
    top, bottom = max(0, round(top - _MARGIN * thickness)), min(height, round(bottom + _MARGIN * thickness))
    room = _SIDE_MARGIN * min(thickness, 2.5 * (right - left))  # A column stays tall, and a lone 1 does not.
    left, right = max(0, round(left - room)), min(width, round(right + room))
    if bottom - top > _WORTH_CUTTING * height:
        top, bottom = 0, height
        if right - left > width - height:
            return None
    return np.array([[(left, top), (right, top)], [(left, bottom), (right, bottom)]], float)


def _fitted_band(
    x: np.ndarray, tops: np.ndarray, bottoms: np.ndarray, ends: np.ndarray, degree: int
) -> tuple[np.ndarray, float, float]:
    """The band around a polynomial centre line, its thickness and its length."""
    curve = np.polyfit(x, (tops + bottoms) / 2, degree, w=bottoms - tops)
    slope_of = np.polyder(curve)
    slopes = np.polyval(slope_of, x)
    cosines = 1 / np.hypot(1, slopes)
    offsets = (np.stack((tops, bottoms)) - np.polyval(curve, x)) * cosines
    feet = x + offsets * slopes * cosines
    low, high = offsets.min(), offsets.max()
    room = _MARGIN * (high - low)
    start, end = ends - x[[0, -1]] + (feet.min() - 2 * room, feet.max() + 2 * room)
    fine = np.linspace(start, end, 64)
    lengths = np.append(0, np.hypot(np.diff(fine), np.diff(np.polyval(curve, fine))).cumsum())
    knots = np.interp(np.linspace(0, lengths[-1], 2 if degree == 1 else _BEND_KNOTS), lengths, fine)
    slopes = np.polyval(slope_of, knots)
    normals = np.stack((-slopes, np.ones_like(slopes)), 1) / np.hypot(1, slopes)[:, None]
    centres = np.stack((knots, np.polyval(curve, knots)), 1)
    return (
        np.stack((centres + normals * (low - room), centres + normals * (high + room))),
        high - low,
        lengths[-1],
    )


def straightened(image: Image.Image, band: np.ndarray) -> Image.Image:
    """The band as an upright image. What lies outside `image` takes its usual shade."""
    top, bottom = band
    if len(top) == 2 and top[0, 1] == top[1, 1]:
        return image.crop((*top[0].round(), *bottom[1].round()))
    length = np.linalg.norm(np.diff(band.mean(0), axis=0), axis=1).sum()
    height = round(np.linalg.norm(bottom[0] - top[0]))
    cuts = np.linspace(0, length, len(top)).round().astype(int).tolist()
    mesh = [
        ((cuts[at], 0, cuts[at + 1], height), (*top[at], *bottom[at], *bottom[at + 1], *top[at + 1]))
        for at in range(len(top) - 1)
    ]
    shade = np.median(np.atleast_3d(np.asarray(image))[::4, ::4], (0, 1)).astype(int).tolist()
    return image.transform(
        (cuts[-1], height), Image.Transform.MESH, mesh, Image.Resampling.BICUBIC, fillcolor=tuple(shade)
    )
