"""What the detector leaves out, found in the page's ink: rules, leader dots, final marks and lone digits."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import cv2
import numpy as np
from PIL import Image

from crnn.documents.bands import (
    Band,
    boxes_of,
    coverage,
    main_direction,
    parts_of,
    values_at,
    weighted_median,
)

_WORKING_HEIGHT, _WORKING_PIXELS = 20, 16_000_000  # A line's height and a page's size, at most.
_FAINTEST_RULE, _MARK_CONTRAST = 24, 0.35  # In grey levels, and as a share of the text's contrast.
_SHORTEST_GUTTER, _WIDEST_GUTTER, _NARROWEST_COLUMN = 5, 2.5, 4
_FEWEST_MARKS = 6
_LEVEL = np.cos(np.radians(10))
# The lengths below are in line heights.
_SHORTEST_RULE, _SHORTEST_UPRIGHT_RULE, _THICKEST_RULE = 3, 1.6, 0.35
_LARGEST_DOT, _DOT_GAP, _SHORTEST_LEADER = 0.25, 0.8, 2.5
_LARGEST_COMMA = 0.36
_FINAL_MARK = 0.5  # The largest size of a full stop or a minus sign, and its distance from the band.
_DIGIT_HEIGHTS, _ALONE = (0.4, 1.3), 0.4


class Rules(NamedTuple):
    """Segments (N, 2) between two points of the page: ruled lines, and rows of leader dots."""

    lines: np.ndarray = np.zeros((0, 2), complex)
    leaders: np.ndarray = np.zeros((0, 2), complex)


def direction_of(bands: list[Band]) -> complex:
    return main_direction(np.array([band.direction for band in bands]), _weights(bands))


def usual_contrast(bands: list[Band]) -> float:
    return weighted_median(np.array([band.contrast for band in bands]), _weights(bands))


def _weights(bands: list[Band]) -> np.ndarray:
    """Dark text outweighs a watermark."""
    return np.array([band.length * (1 + band.contrast) ** 2 for band in bands])


class Ink:
    """A page's ink, turned so that its lines are level. Boxes are (N, 4): left, top, right, bottom."""

    def __init__(self, grey: Image.Image, bands: list[Band], least_contrast: float = 0) -> None:
        heights = np.array([band.height for band in bands])
        height = weighted_median(heights, _weights(bands) / heights)  # That of most characters.
        level, self._factor, self._offset = _levelled(
            grey, direction_of(bands), min(1, _WORKING_HEIGHT / height)
        )
        self._height = max(4, height * abs(self._factor))
        self._bands = [band.moved(self._factor, self._offset) for band in bands]
        self._owners = coverage(self._bands, level.shape)
        # Ink is thin, and darker than the paper, or on a dark page, lighter.
        lines = level[::2, ::2][self._owners[::2, ::2] > 0]
        kind = cv2.MORPH_TOPHAT if lines.size and lines.mean() > np.median(lines) + 1 else cv2.MORPH_BLACKHAT
        contrast = cv2.morphologyEx(level, kind, np.ones((self._pixels(_THICKEST_RULE) + 2,) * 2, np.uint8))
        faint, ruled = (contrast > _FAINTEST_RULE).view(np.uint8), np.zeros(level.shape, np.uint8)
        self._flat_rules = self._rules(faint, ruled, (self._pixels(_SHORTEST_RULE), 1))
        self._upright_rules = self._rules(faint, ruled, (1, self._pixels(_SHORTEST_UPRIGHT_RULE)))
        least_contrast = max(least_contrast, _FAINTEST_RULE, _MARK_CONTRAST * usual_contrast(bands))
        self._ink = (contrast > least_contrast) & (ruled == 0)
        self._marks = boxes_of(self._ink)
        self._stray = self._marks[values_at(self._owners, _centres(self._marks)) == 0]
        self._leaders = self._find_leaders()

    def rules(self) -> Rules:
        def segments(boxes: np.ndarray, is_flat: bool) -> np.ndarray:
            half = (boxes[:, 2] - boxes[:, 0] if is_flat else 1j * (boxes[:, 3] - boxes[:, 1])) / 2
            return (_centres(boxes)[:, None] + half[:, None] * (-1, 1) - self._offset) / self._factor

        lines = np.concatenate((segments(self._flat_rules, True), segments(self._upright_rules, False)))
        return Rules(lines, segments(self._leaders, True))

    def has_other_print(self) -> bool:
        """Whether enough lies outside the lines for it to be text."""
        return bool((_sizes(self._stray).max(1) > _LARGEST_COMMA * self._height).sum() >= _FEWEST_MARKS)

    def bands(self) -> list[Band]:
        """With their final marks, cut at gutters, rules and leaders, and with guesses at lone digits."""
        bands, gutters = [], self._gutters()
        for band in self._bands:
            if abs(band.direction.real) < _LEVEL:
                bands.append(band)
            else:
                band = _extended(band if band.direction.real > 0 else band.reversed(), self._stray)
                bands += [part for each in _columns_of(band, gutters) for part in self._parts(each)]
        bands = _without_repeats(bands, self._ink.shape)
        bands += self._lone_digits(bands)
        return [band.moved(1 / self._factor, -self._offset / self._factor) for band in bands]

    def _pixels(self, heights: float) -> int:
        return round(heights * self._height) | 1  # An even kernel would shift the image.

    def _rules(self, ink: np.ndarray, ruled: np.ndarray, run: tuple[int, int]) -> np.ndarray:
        """Long, thin runs of ink that are not part of a line of text. Their pixels are set in `ruled`."""
        slack = np.ones((3, 1) if run[0] > 1 else (1, 3), np.uint8)  # A scanned rule wavers.
        runs = cv2.morphologyEx(cv2.dilate(ink, slack), cv2.MORPH_OPEN, np.ones(run[::-1], np.uint8))
        boxes = []
        for window, own in parts_of(runs):
            is_thin = own.sum() / max(own.shape) <= _THICKEST_RULE * self._height + 2
            if is_thin and (self._owners[window][own] > 0).mean() < 0.7:
                ruled[window][own] = 1
                boxes.append((window[1].start, window[0].start, window[1].stop, window[0].stop))
        return np.array(boxes, int).reshape(-1, 4)

    def _dots(self, largest: float) -> np.ndarray:
        """Where small marks have nothing above or below them, as a character's own dots do."""
        dots = np.zeros(self._ink.shape, np.uint8)
        for left, top, right, bottom in self._marks[_sizes(self._marks).max(1) <= largest * self._height]:
            reach = self._pixels(0.3)
            if (
                self._ink[max(0, top - reach) : bottom + reach, left:right].sum()
                <= self._ink[top:bottom, left:right].sum()
            ):
                dots[top:bottom, left:right] = 1
        return dots

    def _find_leaders(self) -> np.ndarray:
        dots = self._dots(_LARGEST_DOT)
        rows = boxes_of(
            cv2.morphologyEx(dots, cv2.MORPH_CLOSE, np.ones((1, self._pixels(_DOT_GAP)), np.uint8))
        )
        rows = rows[_sizes(rows)[:, 0] >= _SHORTEST_LEADER * self._height]
        around = [
            np.s_[max(0, top - self._pixels(0.3)) : bottom + 2, left:right]
            for left, top, right, bottom in rows
        ]
        return rows[np.array([self._ink[each].sum() <= 1.3 * dots[each].sum() for each in around], bool)]

    def _gutters(self) -> np.ndarray:
        """Where white runs down between text, a character wide. The detector reads across so narrow a gap."""
        heights = _sizes(self._marks)[values_at(self._owners, _centres(self._marks)) > 0, 1]
        character = np.quantile(heights, 0.95) if len(heights) else 0
        width = round(float(np.clip(character, 0.65 * self._height, self._height))) | 1
        ink = self._ink.view(np.uint8)
        white = cv2.morphologyEx(
            1 - ink, cv2.MORPH_OPEN, np.ones((self._pixels(_SHORTEST_GUTTER), width), np.uint8)
        )
        rows = cv2.dilate(ink, np.ones((self._pixels(0.3), 1), np.uint8))
        between = white * cv2.morphologyEx(
            rows, cv2.MORPH_CLOSE, np.ones((1, self._pixels(_WIDEST_GUTTER)), np.uint8)
        )
        # The room after a comma is nearly as wide, so such rows prove nothing.
        between *= 1 - cv2.dilate(
            self._dots(_LARGEST_COMMA), np.ones((self._pixels(1.6), self._pixels(2.2)), np.uint8)
        )
        flanked = cv2.boxFilter(between, cv2.CV_16U, (1, self._pixels(3 * _SHORTEST_GUTTER)), normalize=False)
        return (white > 0) & (flanked > _SHORTEST_GUTTER / 2 * self._height)

    def _parts(self, band: Band) -> Iterator[Band]:
        """What is left of a band between the leaders that it holds and the rules that cross it."""
        (start, end), half = band.centre[[0, -1]], band.height / 2
        rules = self._upright_rules[_sizes(self._upright_rules)[:, 1] > 1.2 * band.height]
        middles = _centres(rules).real  # A rule that leans has a wide box.
        walls = np.concatenate(
            (self._leaders, np.stack((middles - 1.5, rules[:, 1], middles + 1.5, rules[:, 3]), 1))
        )
        y = np.interp(_centres(walls).real, band.centre.real, band.centre.imag)
        reach = np.repeat([half, -0.8 * half], [len(self._leaders), len(rules)])
        walls = walls[
            (walls[:, 1] < y + reach)
            & (walls[:, 3] > y - reach)
            & (walls[:, 0] < end.real)
            & (walls[:, 2] > start.real)
        ]
        if not len(walls):
            yield band
            return
        edges = np.concatenate(([start.real], walls[np.argsort(walls[:, 0])][:, ::2].ravel(), [end.real]))
        for first, last in (edges.reshape(-1, 2) - start.real) / band.direction.real:
            if last - first > 0.3 * band.height:
                part = band.part(first, last)
                inside = part.at(
                    np.arange(1, part.length - 1)[None], np.arange(-0.6 * half, 0.6 * half)[:, None]
                )
                if values_at(self._ink, inside).any(1).mean() > 0.3 or part.length > band.height:
                    # A tall crop of one digit would be tried as a column.
                    yield replace(part, height=np.clip(part.length / 0.7, 1.5 * half, band.height))

    def _lone_digits(self, bands: list[Band]) -> list[Band]:
        """Short groups of marks of the text's size that have no other ink near them."""
        reach = self._pixels(_ALONE)
        ink = self._ink.astype(np.uint8)
        for left, top, right, bottom in self._leaders:
            ink[top:bottom, left:right] = 0
        groups = boxes_of(cv2.dilate(ink, np.ones((reach, reach), np.uint8)))
        covered = coverage(bands, ink.shape)
        guesses = []
        for box, centre, (width, height) in zip(
            groups, _centres(groups), (_sizes(groups) - reach + 1) / self._height, strict=True
        ):
            if _DIGIT_HEIGHTS[0] < height < _DIGIT_HEIGHTS[1] and width < 3 * height:
                window = np.s_[box[1] : box[3], box[0] : box[2]]
                if not (covered[window] * ink[window]).any():
                    half = max(width + 0.5 * height, 1.2 * height) * self._height / 2
                    guesses.append(
                        Band(centre + np.array([-half, half]), 1.5 * height * self._height, is_guess=True)
                    )
        return guesses


def _levelled(grey: Image.Image, direction: complex, scale: float) -> tuple[np.ndarray, complex, complex]:
    """The page turned and scaled, with the factor and the offset that take its points there."""
    corners = np.array([0, grey.width, 1j * grey.height, complex(*grey.size)]) / direction
    extent = np.array([np.ptp(corners.real), np.ptp(corners.imag)])
    scale = min(scale, np.sqrt(_WORKING_PIXELS / extent.prod()))
    factor, offset = scale / direction, -scale * complex(corners.real.min(), corners.imag.min())
    shrink = int(1 / scale)
    back, origin = 1 / factor / shrink, -offset / factor / shrink
    level = grey.reduce(shrink).transform(
        tuple(np.ceil(extent * scale).astype(int).tolist()),
        Image.Transform.AFFINE,
        (back.real, -back.imag, origin.real, back.imag, back.real, origin.imag),
        Image.Resampling.BILINEAR,
        fillcolor=int(np.median(np.asarray(grey)[::16, ::16])),
    )
    return np.asarray(level), factor, offset


def _without_repeats(bands: list[Band], shape: tuple[int, ...]) -> list[Band]:
    """A scrap that lies within a larger band would be read twice. The map is too coarse for tiny print."""
    bands = sorted(bands, key=lambda band: band.length * band.height)
    owners, shares = coverage(bands, shape), np.linspace(0.1, 0.9, 9)
    return [
        band
        for number, band in enumerate(bands, start=1)
        if (values_at(owners, band.at(shares * band.length)) > number).mean() < 0.7
        or band.height < _WORKING_HEIGHT / 3
    ]


def _columns_of(band: Band, gutters: np.ndarray) -> Iterator[Band]:
    """A short first part stays, as it may be a list's marker or half of a label."""
    start, end, margin = 0.0, band.length, band.height / 6
    is_inside = values_at(gutters, band.at(np.arange(band.length))) & (band.length > 2 * band.height)
    for left, right in np.flatnonzero(np.diff(is_inside, prepend=False, append=False)).reshape(-1, 2):
        if band.length - right < band.height / 2 < left - start:
            end = min(end, left + margin)
        elif left < band.height / 3 < band.length - right:
            start = max(0, right - margin)
        elif left - start > _NARROWEST_COLUMN * band.height:
            yield band.part(start, left + margin)
            start = right - margin
    yield band.part(start, end)


def _extended(band: Band, stray: np.ndarray) -> Band:
    """The detector often stops short of a full stop, a comma or a minus sign."""
    sizes, centres, reach = _sizes(stray), _centres(stray), _FINAL_MARK * band.height
    is_small = (sizes[:, 1] <= reach) & (sizes[:, 0] <= band.height) & (sizes.max(1) > 0.12 * band.height)
    extras = []
    for end, outwards in ((band.centre[0], -1), (band.centre[-1], 1)):
        past = (centres.real - end.real) * outwards
        is_near = (past > 0) & (past - sizes[:, 0] / 2 < reach) & (np.abs(centres.imag - end.imag) < reach)
        extras.append((past + sizes[:, 0] / 2 + 0.2 * band.height)[is_small & is_near].max(initial=0))
    return band.part(-extras[0], band.length + extras[1]) if any(extras) else band


def _sizes(boxes: np.ndarray) -> np.ndarray:
    return boxes[:, 2:] - boxes[:, :2]


def _centres(boxes: np.ndarray) -> np.ndarray:
    return boxes @ np.array([0.5, 0.5j, 0.5, 0.5j])
