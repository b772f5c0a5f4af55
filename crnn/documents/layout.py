"""The layout of a page: its lines as paragraphs, in reading order."""

from collections.abc import Sequence
from functools import reduce
from typing import NamedTuple

import numpy as np

from crnn.documents.bands import Band, main_direction, weighted_median
from crnn.documents.blocks import Marks, Row, blocks_of, measures, paragraphs_of, rows_of
from crnn.documents.ink import Rules
from crnn.documents.order import Item, Orderer
from crnn.documents.wording import joined

_SLANTED = np.radians(20)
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
    items = []
    for quarter in range(4):
        members = np.flatnonzero((quarters % 4 == quarter) & ~is_slanted).tolist()
        pieces = [_level(bands[index], forward * 1j**quarter, texts[index], index) for index in members]
        marks = _marks(rules, forward * 1j**quarter, pieces)
        for block in blocks_of(rows_of(pieces, marks), marks.flat, order == "rows"):
            # The paragraphs of a block that runs across the others share its place, and so stay in order.
            items += [Item(_core(block if quarter else rows, quarter), rows) for rows in paragraphs_of(block)]
        if not quarter and order != "columns":
            flat = marks.flat
    height = weighted_median(np.array([band.height for band in bands]), lengths)
    if order != "columns":
        items += [
            Item(((left + height / 2, right - height / 2), ((top + bottom) / 2,) * 2), [])
            for left, top, right, bottom in flat
        ]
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


def _level(band: Band, forward: complex, text: str, index: int) -> Row:
    centre = band.centre / forward
    return Row(centre[0].real, centre[-1].real, centre.imag.mean(), band.height, text, (index,))


def _marks(rules: Rules, forward: complex, pieces: list[Row]) -> Marks:
    def rectangles(segments: np.ndarray) -> np.ndarray:
        x, y = (segments / forward).real, (segments / forward).imag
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
