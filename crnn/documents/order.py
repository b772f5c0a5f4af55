"""Reading order: columns one after another, and in each, rows from the top."""

from itertools import pairwise

import numpy as np

_CORE = 0.25  # Of a line's height, cut from every side: a detector's boxes overlap.
_GUTTER = 0.7  # In line heights, between the boxes' cores.
_SHORTEST_PROSE = (
    4.5  # Length over height. Shorter lines that share their rows are cells of a table or a form.
)


def reading_order(boxes: np.ndarray) -> list[int]:
    """Of upright boxes (N, 4, 2). Vertical text runs from the right."""
    if not len(boxes):
        return []
    along, across = boxes[:, 1] - boxes[:, 0], boxes[:, 3] - boxes[:, 0]
    if is_vertical(boxes):  # Turned a quarter, it is horizontal text.
        boxes, along, across = boxes @ [[0, -1], [1, 0]], across @ [[0, -1], [1, 0]], along
    x, y = along.sum(0) / (np.linalg.norm(along.sum(0)) + 1e-9)
    level = boxes @ [[x, -y], [y, x]]
    heights = np.minimum(np.linalg.norm(across, axis=1), np.linalg.norm(along, axis=1))[:, None]
    cores = np.stack((level.min(1) + _CORE * heights, level.max(1) - _CORE * heights), 2)
    return _Cutter(cores, float(np.median(heights))).order(np.arange(len(boxes)))


def is_vertical(boxes: np.ndarray) -> bool:
    widths, heights = (np.linalg.norm(boxes[:, corner] - boxes[:, 0], axis=1) for corner in (1, 3))
    return bool(heights.sum() > widths.sum())


class _Cutter:
    """`cores` (N, axis, end) are level rectangles."""

    def __init__(self, cores: np.ndarray, height: float) -> None:
        self._cores, self._height = cores, height

    def order(self, members: np.ndarray) -> list[int]:
        parts = self._columns(members)
        if len(parts) == 1:
            parts = self._sections(members)
        if len(parts) == 1:
            return self._by_rows(members)
        return [member for part in parts for member in self.order(part)]

    def _runs(self, members: np.ndarray, axis: int, gap: float) -> list[np.ndarray]:
        members = members[np.argsort(self._cores[members, axis, 0], kind="stable")]
        starts, ends = self._cores[members, axis].T
        return np.split(members, np.flatnonzero(starts[1:] - np.maximum.accumulate(ends)[:-1] > gap) + 1)

    def _columns(self, members: np.ndarray) -> list[np.ndarray]:
        columns = self._runs(members, 0, _GUTTER * self._height)
        lengths = [np.median(np.diff(self._cores[column, 0])) / self._height for column in columns]
        return columns if min(lengths) >= _SHORTEST_PROSE else [members]

    def _sections(self, members: np.ndarray) -> list[np.ndarray]:
        """Bands across the page. Those that share a gutter stay together, so no column is cut in two."""
        bands = self._runs(members, 1, 0)
        sections = [bands[0]]
        for band in bands[1:]:
            joined = np.concatenate((sections[-1], band))
            if len(self._columns(sections[-1])) > 1 < len(self._columns(joined)):
                sections[-1] = joined
            else:
                sections.append(band)
        # Of columns that do not start level, the first line stands alone in its band.
        for place in reversed(range(len(sections) - 1)):
            joined = np.concatenate(sections[place : place + 2])
            if len(self._columns(sections[place + 1])) > 1 < len(self._columns(joined)) and len(sections) > 2:
                sections[place : place + 2] = [joined]
        return sections

    def _by_rows(self, members: np.ndarray) -> list[int]:
        middles = self._cores[:, 1].mean(1)
        members = members[np.argsort(middles[members], kind="stable")]
        starts = [
            place
            for place in range(1, len(members))
            if middles[members[place]] - middles[members[place - 1]] > self._height / 2
        ]
        rows = (members[start:end] for start, end in pairwise([0, *starts, len(members)]))
        return [int(member) for row in rows for member in row[np.argsort(self._cores[row, 0, 0])]]
