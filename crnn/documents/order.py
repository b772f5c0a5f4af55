"""Putting paragraphs in reading order, by cutting the page along its gaps again and again (XY-cut)."""

import re
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from crnn.documents import wording
from crnn.documents.blocks import Row, is_same_size

_X, _Y = 0, 1
# Lengths are in line heights.
_APART, _RUNNING_HEAD = 2.5, 3.5  # The gap that sets a header or a footer apart, and its greatest height.
_SHORTEST_COLUMN = 4.0  # Between the lengths of five Chinese characters and of six.
_SIMILAR_WIDTH = 0.65
_MOST_TANGLED = 100


@dataclass(eq=False)
class Item:
    """A paragraph, or with no rows, a rule. `spans` are the ends of its core, across and down."""

    spans: tuple[tuple[float, float], tuple[float, float]]
    rows: list[Row]

    @property
    def text(self) -> str:
        return "".join(row.text for row in self.rows)


Items = list[Item]


class Orderer:
    """`order` is auto, rows or columns, and `height` that of the page's usual line."""

    def __init__(self, order: str, height: float) -> None:
        self._order, self._height = order, height

    def __call__(self, items: Items) -> Items:
        """Without the rules. A paragraph that goes on in the next column becomes one."""
        ordered: Items = []
        pending = [_runs(items, _Y)] if items else []
        while pending:
            bands = pending.pop()
            if len(bands) == 1:
                ordered += self._across(bands[0])
            elif section := self._section(bands):
                start, end = section
                if end - start < len(bands):
                    pending += [part for part in (bands[end:], bands[start:end], bands[:start]) if part]
                elif len(columns := self._columns(_flat(bands))) > 1:
                    ordered += self._one_after_another(columns)
                else:
                    ordered += _flat([self._across(band) for band in bands])
            else:
                ordered += _flat([self._across(band) for band in bands])
        return ordered

    def _across(self, band: Items) -> Items:
        """Items that no level gap parts."""
        texts = [item for item in band if item.rows]
        if len(texts) < 2:
            return texts
        if len(columns := _runs(band, _X)) > 1:
            return self._one_after_another(columns)
        if len(texts) < len(band):
            return self(texts)
        # A quotation or a caption that is set across a gutter comes after the text around it.
        for item in sorted(texts, key=lambda item: len(item.text)) if 2 < len(texts) < _MOST_TANGLED else ():
            if len(_runs(rest := [other for other in texts if other is not item], _X)) > 1:
                return [*self(rest), item]
        return sorted(texts, key=lambda item: (round(item.spans[_Y][0] / self._height), item.spans[_X][0]))

    def _section(self, bands: list[Items]) -> tuple[int, int] | None:
        """The bands through which a gutter of the tallest band runs, if any band has one."""
        seeds = [
            at
            for at, band in enumerate(bands)
            if len(_runs([item for item in band if item.rows], _X)) > 1 < len(_runs(band, _X))
            and not self._are_options(band)
        ]
        if not seeds:
            return None
        seed = max(seeds, key=lambda at: _extent(bands[at], _Y))
        gutters = [(_end(left, _X), _start(right, _X)) for left, right in pairwise(_runs(bands[seed], _X))]
        reached = []
        for onward in (bands[:seed][::-1], bands[seed + 1 :]):
            count, inner = 0, bands[seed]
            for band in onward:
                narrowed = _narrowed(gutters, band)
                is_new_grid = len(narrowed) < len(gutters) and _gap(inner, band) > _APART * self._height
                if not narrowed or is_new_grid or self._are_options(band):
                    break
                gutters, count, inner = narrowed, count + 1, band if _row_count(band) else inner
            reached.append(self._without_margins([bands[seed], *onward], count))
        return seed - reached[0], seed + reached[1] + 1

    def _are_options(self, band: Items) -> bool:
        """A. beside B. is read across, whatever stands above and below."""
        items = sorted((item for item in band if 0 < len(item.rows) < 3), key=lambda item: item.spans[_X])
        return (
            self._order == "auto"
            and len(items) == len(band)
            and any(wording.is_next_item(one.text, other.text) for one, other in pairwise(items))
        )

    def _without_margins(self, onward: list[Items], count: int) -> int:
        """A header, a title, a footer or the next heading may fit beside the gutter by chance."""
        for kept in reversed(range(count if self._order == "auto" else 0)):
            outer = _flat(onward[kept + 1 : count + 1])
            if _extent(outer, _Y) > _RUNNING_HEAD * self._height:
                break
            gap = _gap(onward[kept], outer)
            leads_on = (
                count + 1 < len(onward)
                and _start(outer, _Y) > _start(onward[0], _Y)
                and 1.3 * _gap(outer, onward[count + 1]) < gap
                and any(item.rows for item in onward[count + 1])
            )
            is_title = (
                _start(outer, _Y) < _start(onward[0], _Y)
                and _row_count(outer) == 1
                and not any(wording.ends_sentence(item.text) for item in outer)
                and not any(_lines_up(item, other) for item in outer for other in onward[kept])
            )
            if gap > _APART * self._height or leads_on or is_title:
                return kept
        return count

    def _columns(self, items: Items) -> list[Items]:
        """Cut at each gutter that is not inside a table."""
        strips = _runs(items, _X)
        if self._order != "auto":
            return strips if self._order == "columns" else [items]
        texts = [[item for item in strip if item.rows] for strip in strips]
        are_alike, columns = self._are_alike([each for each in texts if each]), [strips[0]]
        has_values = any(_holds_values(each) for each in texts if each)
        for (left, right), strip in zip(pairwise(texts), strips[1:], strict=True):
            if self._are_independent(left, right, are_alike, has_values):
                columns.append(strip)
            else:
                columns[-1] = columns[-1] + strip
        return columns

    def _are_independent(self, left: Items, right: Items, are_alike: bool, has_values: bool) -> bool:
        """In a table or a form, each item has one partner on the other side."""
        on_left = set(left)
        sides = [
            ([item for item in band if item in on_left], [item for item in band if item not in on_left])
            for band in _runs(left + right, _Y)
        ]
        shared = [(one, other) for one, other in sides if one and other]
        if not shared:  # As in a chat.
            return False
        pairs = [one + other for one, other in shared if self._is_row(one + other)]
        if _row_count(_flat(pairs)) < 0.7 * _row_count(_flat([one + other for one, other in shared])):
            return True
        if len(pairs) == 1:
            return _row_count(pairs[0]) > len(pairs[0])
        # Of two lists, one ends first. A table's columns end together.
        holders = "".join("b" if one and other else "l" if one else "r" for one, other in sides)
        return are_alike or (not has_values and bool(re.fullmatch("[lr]?b+(ll+|rr+)", holders)))

    def _is_row(self, items: Items) -> bool:
        """Side by side, with their tops or their middles level."""
        tops, bottoms = np.transpose([item.spans[_Y] for item in items]) / self._height
        return len(_runs(items, _X)) == len(items) and min(np.ptp(tops), np.ptp(tops + bottoms) / 2) < 0.4

    def _are_alike(self, columns: list[Items]) -> bool:
        """A page's columns have one width, and hold words. A table's differ."""
        usual, widths = np.transpose(
            [np.quantile([_extent([item], _X) for item in column], (0.5, 0.75)) for column in columns]
        )
        are_entries = all(any(row.is_entry for item in column for row in item.rows) for column in columns)
        return min(widths) > _SIMILAR_WIDTH * max(widths) and (
            are_entries
            or (min(usual) > _SHORTEST_COLUMN * self._height and not any(map(_holds_values, columns)))
        )

    def _one_after_another(self, columns: list[Items]) -> Items:
        ordered: Items = []
        before: Items = []
        for column in filter(None, map(self, columns)):
            margins, before = (_end(before or column, _X), _start(column, _X)), column.copy()
            if ordered and self._order != "rows" and _goes_on(ordered[-1], column[0], *margins):
                ordered[-1] = Item(column[0].spans, ordered[-1].rows + column.pop(0).rows)
            ordered += column
        return ordered


def _goes_on(end: Item, start: Item, right_margin: float, left_margin: float) -> bool:
    """From a full row at the foot of one column to an unindented one at the head of the next."""
    last, first = end.rows[-1], start.rows[0]
    widths = [max(row.width for row in item.rows) for item in (end, start)]
    # Where paragraphs are indented, a row that is not goes on even after a full stop.
    is_indented = len(end.rows) > 1 and end.rows[0].left - end.rows[1].left > last.height
    return (
        first.middle < last.middle - first.height
        and right_margin - last.right < (wording.first_word_width(first.text) + 0.5) * last.height
        and first.left - left_margin < first.height / 2
        and widths[1] < widths[0] + 4 * last.height
        and (widths[1] > 0.75 * widths[0] or (len(start.rows) == 1 and wording.ends_sentence(first.text)))
        and is_same_size(last, first)
        and wording.is_prose(start.text)
        and not (last.is_entry or wording.starts_item(first.text))
        and (is_indented or not wording.ends_sentence(last.text))
    )


def _lines_up(one: Item, other: Item) -> bool:
    return (
        bool(one.rows and other.rows)
        and is_same_size(one.rows[0], other.rows[0])
        and abs(one.spans[_X][0] - other.spans[_X][0]) < 2.5 * one.rows[0].height
    )


def _holds_values(column: Items) -> bool:
    return 2 * sum(wording.is_numeric(item.text) or wording.is_field(item.text) for item in column) >= len(
        column
    )


def _narrowed(gutters: list[tuple[float, float]], band: Items) -> list[tuple[float, float]]:
    """What the band leaves of each gutter. An item that stands within a gutter closes it."""
    for item in band:
        left, right = item.spans[_X]
        gutters = [
            (start, end)
            if right <= start or left >= end
            else (right, end)
            if left <= start
            else (start, left)
            for start, end in gutters
            if (left <= start) != (right >= end) or right <= start or left >= end
        ]
    return gutters


def _runs(items: Items, axis: int) -> list[Items]:
    """Split at every gap along the axis."""
    runs: list[Items] = []
    reach = -np.inf
    for item in sorted(items, key=lambda item: item.spans[axis][0]):
        if item.spans[axis][0] > reach:
            runs.append([])
        runs[-1].append(item)
        reach = max(reach, item.spans[axis][1])
    return runs


def _start(items: Items, axis: int) -> float:
    return min(item.spans[axis][0] for item in items)


def _end(items: Items, axis: int) -> float:
    return max(item.spans[axis][1] for item in items)


def _extent(items: Items, axis: int) -> float:
    return _end(items, axis) - _start(items, axis)


def _gap(one: Items, other: Items) -> float:
    return _extent(one + other, _Y) - _extent(one, _Y) - _extent(other, _Y)


def _row_count(items: Items) -> int:
    return sum(len(item.rows) for item in items)


def _flat(groups: list[Items]) -> Items:
    return [item for group in groups for item in group]
