"""The layout of a page: its lines as paragraphs, in reading order."""

from collections.abc import Callable, Sequence
from functools import reduce
from itertools import compress
from typing import NamedTuple

import numpy as np

from crnn.documents.bands import Band, main_direction, weighted_median
from crnn.documents.blocks import Marks, Row, blocks_of, measures, paragraphs_of, rows_of
from crnn.documents.ink import Rules
from crnn.documents.order import Item, Orderer
from crnn.documents.wording import joined

_SLANTED = np.radians(20)
_SHORTEST_GUIDE, _STIFFNESS = 5, 0.1
_CORE = 0.25  # Of a line's height, cut from every side: a detector's boxes overlap.


class Passage(NamedTuple):
    """A paragraph's text, and the numbers of its lines."""

    text: str
    lines: list[int]


def lay_out(bands: Sequence[Band], texts: Sequence[str], rules: Rules, order: str = "auto") -> list[Passage]:
    """Each band runs the way it is read. Turned so that most run to the right, vertical text is rows too."""
    if not bands:
        return []
    directions, lengths = (
        np.array([band.direction for band in bands]),
        np.array([band.length for band in bands]),
    )
    forward = main_direction(directions, lengths)
    forward *= 1 if (directions / forward).real @ lengths > 0 else -1
    angles = np.angle(directions / forward)
    quarters = np.rint(angles / (np.pi / 2)).astype(int)
    is_slanted = np.abs(angles - quarters * np.pi / 2) > _SLANTED
    height = weighted_median(np.array([band.height for band in bands]), lengths)
    # A short line shows no direction of its own.
    is_guide = (np.abs(angles) < _SLANTED) & (lengths > _SHORTEST_GUIDE * height)
    items, levels = [], _flattening([*compress(bands, is_guide)], forward)
    for quarter in range(4):
        members = np.flatnonzero((quarters % 4 == quarter) & ~is_slanted).tolist()
        pieces = [
            _piece(levels(bands[at].centre) / 1j**quarter, bands[at].height, texts[at], at) for at in members
        ]
        marks = _marks(Rules(*(levels(segments) / 1j**quarter for segments in rules)), pieces)
        for block in blocks_of(rows_of(pieces, marks), marks.flat, order == "rows"):
            # The paragraphs of a block that runs across the others share its place, and so stay in order.
            items += [Item(_core(block if quarter else rows, quarter), rows) for rows in paragraphs_of(block)]
        if not quarter and order != "columns":
            items += [_obstacle(rule, height) for rule in marks.flat]
    passages = [
        Passage(
            reduce(joined, (row.text for row in item.rows)), [line for row in item.rows for line in row.lines]
        )
        for item in Orderer(order, height)(items)
    ]
    slanted = sorted(
        np.flatnonzero(is_slanted).tolist(), key=lambda index: (bands[index].centre.mean() / forward).imag
    )
    return passages + [Passage(texts[index], [index]) for index in slanted]


def _flattening(bands: list[Band], forward: complex) -> Callable[[np.ndarray], np.ndarray]:
    """A map of the page on which these lines are level, though it is skewed, curled or seen at an angle."""
    centres = [band.centre / forward for band in bands]
    everywhere = np.concatenate(centres or [np.zeros(1)])
    middle, radius = everywhere.mean(), max(1, np.abs(everywhere - everywhere.mean()).max())

    def terms(points: np.ndarray) -> np.ndarray:
        place = (points - middle) / radius
        x, y = place.real.clip(-1, 1), place.imag.clip(-1, 1)
        return np.stack([x**across * y**down for across in (1, 2, 3) for down in (0, 1)], -1)

    # Each step along a line should not climb. The last rows keep the fit near zero where lines say little.
    steps = np.concatenate([*(np.diff(terms(centre), axis=0) for centre in centres), _STIFFNESS * np.eye(6)])
    climbs = np.concatenate([*(np.diff(centre.imag) for centre in centres), np.zeros(6)])
    weights = np.concatenate(
        [*(np.full(len(centre) - 1, np.sqrt(len(centre) - 1)) for centre in centres), np.ones(6)]
    )
    fit = np.linalg.lstsq(steps * weights[:, None], climbs * weights, rcond=None)[0]
    return lambda points: points / forward - 1j * (terms(points / forward) @ fit)


def _piece(centre: np.ndarray, height: float, text: str, index: int) -> Row:
    return Row(centre[0].real, centre[-1].real, centre.imag.mean(), height, text, (index,))


def _obstacle(rule: np.ndarray, height: float) -> Item:
    left, top, right, bottom = rule
    return Item(((left + height / 2, right - height / 2), ((top + bottom) / 2,) * 2), [])


def _marks(rules: Rules, pieces: list[Row]) -> Marks:
    def rectangles(segments: np.ndarray) -> np.ndarray:
        x, y = segments.real, segments.imag
        return np.stack((x.min(1), y.min(1), x.max(1), y.max(1)), 1)

    lines = rectangles(rules.lines)
    is_flat = lines[:, 2] - lines[:, 0] > lines[:, 3] - lines[:, 1]
    lefts, rights, middles, heights = measures(pieces)
    underlines = [
        (
            (lefts - heights / 3 < left)
            & (right < rights + heights / 3)
            & (np.abs(top - middles) < 0.7 * heights)
        ).any()
        for left, top, right, _ in lines
    ]
    return Marks(lines[is_flat & ~np.array(underlines, bool)], lines[~is_flat], rectangles(rules.leaders))


def _core(rows: list[Row], quarter: int) -> tuple[tuple[float, float], tuple[float, float]]:
    """Of rows that were turned by so many quarters, on the page."""
    lefts, rights, middles, heights = measures(rows)
    inset, half = np.minimum(_CORE * heights, (rights - lefts) / 3), (0.5 - _CORE) * heights
    corners = (
        np.concatenate((lefts + inset + 1j * (middles - half), rights - inset + 1j * (middles + half)))
        * 1j**quarter
    )
    return (corners.real.min(), corners.real.max()), (corners.imag.min(), corners.imag.max())
