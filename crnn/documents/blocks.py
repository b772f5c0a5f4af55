"""Grouping level lines: pieces into rows, rows into blocks, and each block's rows into paragraphs."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from crnn.documents import wording

# Lengths are in line heights.
_SAME_ROW, _SAME_SIZE, _ALIGNED = 0.4, 1.4, 0.45
_WIDEST_SPACE, _PLAIN_SPACE = 1.5, 0.45
_WIDEST_PITCH, _TIGHT_PITCH, _EXTRA_PITCH = 2.4, 1.5, 0.3  # From one row's middle to the next one's.
_INDENT, _DEEPEST_INDENT = 0.7, 4
_LONG, _VERY_LONG = 8, 12
_CHARACTER = 0.85  # The height of a character in its line.
_ROWS_IN_CELL = 3


@dataclass(frozen=True)
class Row:
    """`lines` are the numbers of its pieces. An entry has leader dots, as in a table of contents."""

    left: float
    right: float
    middle: float
    height: float
    text: str
    lines: tuple[int, ...]
    is_entry: bool = False
    is_beside_number: bool = False

    @property
    def width(self) -> float:
        return self.right - self.left


@dataclass(frozen=True)
class Marks:
    """Rectangles (N, 4) of left, top, right and bottom: flat and upright rules, and leaders."""

    flat: np.ndarray
    upright: np.ndarray
    leaders: np.ndarray


def measures(rows: Sequence[Row]) -> np.ndarray:
    """Lefts, rights, middles and heights."""
    return np.array([(row.left, row.right, row.middle, row.height) for row in rows]).reshape(-1, 4).T


def rows_of(pieces: list[Row], marks: Marks) -> list[Row]:
    """A detector may break a line at any wide space."""
    lefts, rights, middles, heights = table = measures(pieces)
    following: dict[int, int] = {}
    entries = set()
    for index, piece in enumerate(pieces):
        is_level = np.abs(middles - piece.middle) < _SAME_ROW * np.maximum(heights, piece.height)
        beyond = np.flatnonzero(
            is_level & (lefts > max(piece.left, piece.right - 1.5 * piece.height)) & (rights > piece.right)
        )
        if len(beyond):
            nearest = int(beyond[lefts[beyond].argmin()])
            if _is_led_to(piece, pieces[nearest], marks.leaders):
                entries.add(index)
            elif not _is_space_between(piece, pieces[nearest], table, marks.upright):
                continue
            following.setdefault(nearest, index)
    rows = []
    for chain in _chains({first: second for second, first in following.items()}, len(pieces)):
        text, parts = pieces[chain[0]].text, [pieces[index] for index in chain]
        for one, other in pairwise(parts):
            is_apart = other.left - one.right > _PLAIN_SPACE * one.height and not wording.ends_clause(text)
            text = f"{text} {other.text}" if is_apart else wording.joined(text, other.text, False)
        widest, lines = (
            max(parts, key=lambda part: part.width),
            tuple(line for part in parts for line in part.lines),
        )
        rows.append(
            Row(
                parts[0].left,
                parts[-1].right,
                widest.middle,
                widest.height,
                text,
                lines,
                not entries.isdisjoint(chain),
            )
        )
    _, _, levels, _ = measures([row for row in rows if wording.is_numeric(row.text)])
    return [
        replace(row, is_beside_number=bool((np.abs(levels - row.middle) < _SAME_ROW * row.height).any()))
        for row in rows
    ]


def _is_led_to(one: Row, other: Row, leaders: np.ndarray) -> bool:
    lefts, tops, rights, _ = leaders.T
    lengths = (np.minimum(rights, other.left) - np.maximum(lefts, one.right)).clip(0)
    return bool(
        lengths[np.abs(tops - one.middle) < one.height / 2].sum() > max(1, other.left - one.right) / 2
    )


def _is_space_between(one: Row, other: Row, table: np.ndarray, upright: np.ndarray) -> bool:
    """As against a rule, or a gutter, which the rows above and below have too."""
    lefts, rights, middles, _ = table
    height, gap = max(one.height, other.height), other.left - one.right
    x = upright[:, ::2].mean(1)
    is_ruled = (
        (x > one.right - height / 3)
        & (x < other.left + height / 3)
        & (upright[:, 1] < one.middle)
        & (upright[:, 3] > one.middle)
    )
    if gap > _WIDEST_SPACE * height or is_ruled.any():
        return False
    if wording.is_marker(one.text) and not wording.is_numeric(other.text):
        return True
    distances = np.abs(middles - one.middle) / height
    is_near = (distances > _SAME_ROW) & (distances < 2 * _WIDEST_PITCH)
    is_bridge = is_near & (lefts < one.right - height) & (rights > other.left + height)
    aligned = np.count_nonzero(
        is_near & (np.minimum(np.abs(lefts - other.left), np.abs(rights - one.right)) < _ALIGNED * height)
    )
    return height < 1.3 * _SAME_SIZE * min(one.height, other.height) and aligned <= is_bridge.sum() / 2


def blocks_of(rows: list[Row], flat: np.ndarray, only_lone_rows: bool = False) -> Iterator[list[Row]]:
    """Rows of one size that stand evenly one under another, aligned, with no rule between them."""
    lefts, rights, middles, heights = measures(rows)
    # A paragraph's last word may stand within the indent of the row above.
    is_word = [not wording.is_numeric(row.text) for row in rows]
    rights = np.maximum(rights, lefts + 3 * heights * is_word)
    under: dict[int, list[int]] = {}
    counts_above = np.zeros(len(rows), int)
    for index, row in enumerate(rows):
        drops = (middles - row.middle) / ((heights + row.height) / 2)
        overlaps = np.minimum(rights, rights[index]) - np.maximum(lefts, row.left) > 0.6 * row.height
        below = np.flatnonzero(overlaps & (drops > _SAME_ROW) & (drops < _WIDEST_PITCH))
        under[index] = below[drops[below] < drops[below].min(initial=np.inf) + _SAME_ROW].tolist()
        counts_above[under[index]] += 1
        if only_lone_rows and np.count_nonzero(np.abs(drops) < _SAME_ROW) > 1:
            under[index], counts_above[index] = [], 2
    links = {
        upper: lowers[0]
        for upper, lowers in under.items()
        if len(lowers) == 1
        and counts_above[lowers[0]] == 1
        and _belong_together(rows[upper], rows[lowers[0]], flat)
    }
    for chain in _chains(links, len(rows)):
        pitches = np.diff(middles[chain])
        usual = [pitches[max(0, at - 2) : at + 3].min() for at in range(len(pitches))]
        for part in np.split(
            chain, np.flatnonzero(pitches - usual > _EXTRA_PITCH * np.median(heights[chain])) + 1
        ):
            yield [rows[index] for index in part]


def _belong_together(upper: Row, lower: Row, flat: np.ndarray) -> bool:
    larger = max(upper.height, lower.height)
    x, y = (max(upper.left, lower.left) + min(upper.right, lower.right)) / 2, flat[:, 1::2].mean(1)
    shifts = np.array([upper.left - lower.left, upper.right - lower.right]) / larger
    return bool(
        is_same_size(upper, lower)
        and (
            abs(shifts[0]) < _DEEPEST_INDENT or abs(shifts[1]) < 2 * _ALIGNED or abs(shifts.mean()) < _ALIGNED
        )
        and not ((y > upper.middle) & (y < lower.middle) & (flat[:, 0] < x) & (flat[:, 2] > x)).any()
    )


def is_same_size(one: Row, other: Row) -> bool:
    """A box's height is a rough measure. The pitch of Chinese characters is a second one."""
    ratio = one.height / other.height
    if all(len(row.text) > 3 and wording.is_full_width(row.text) for row in (one, other)):
        ratio *= one.width / len(one.text) / (other.width / len(other.text))
    return 1 / _SAME_SIZE < ratio < _SAME_SIZE


def _chains(links: dict[int, int], count: int) -> Iterator[list[int]]:
    for first in sorted(set(range(count)) - set(links.values())):
        chain = [first]
        while chain[-1] in links:
            chain.append(links[chain[-1]])
        yield chain


def paragraphs_of(block: list[Row]) -> list[list[Row]]:
    """A row runs on into the next where it was broken for lack of room."""
    _, rights, _, heights = measures(block)
    height = float(np.median(heights))
    is_open = np.array([not wording.ends_sentence(row.text) for row in block[:-1]], bool)
    margins = [_margin(rights, at, height, is_open[at]) for at in range(len(block) - 1)]
    needs = [(wording.first_word_width(row.text) + 0.6) * _CHARACTER * height for row in block[1:]]
    is_full = margins - rights[:-1] < needs
    flows = _flows(block, is_full[is_open], height)
    is_verse = len(block) > _ROWS_IN_CELL and np.mean([wording.ends_clause(row.text) for row in block]) > 0.85
    paragraphs = [[block[0]]]
    for at, (upper, lower) in enumerate(pairwise(block)):
        first, shift = paragraphs[-1][0], (lower.left - upper.left) / height
        hangs = upper is first and (wording.starts_item(upper.text) or wording.is_field(upper.text))
        steps_back = at + 2 < len(block) and lower.left - block[at + 2].left > _INDENT * height
        starts_anew = (
            upper.is_entry
            or wording.starts_item(lower.text)
            or (wording.is_field(lower.text) and wording.is_field(upper.text))
            or (
                _INDENT < shift < _DEEPEST_INDENT
                and not hangs
                and (not is_open[at] or upper is not first or steps_back)
                and not (is_open[at] and _is_centred(upper, lower))
            )
            or (steps_back and not is_open[at] and not hangs and shift > -_INDENT and upper is first)
            or (shift < -_INDENT and upper is not first and not is_open[at])
        )
        is_sentence = upper.width > _LONG * height and wording.is_prose(upper.text + lower.text)
        runs_on = flows or (is_sentence and (is_open[at] or abs(shift) > _INDENT or upper is not first))
        if is_full[at] and runs_on and not (starts_anew or is_verse):
            paragraphs[-1].append(lower)
        else:
            paragraphs.append([lower])
    return paragraphs


def _margin(rights: np.ndarray, at: int, height: float, is_open: bool) -> float:
    """In perspective, only nearby rows show the margin. Beside a picture, rows end level before it."""
    near = rights[max(0, at - 3) : at + 4]
    is_level = np.count_nonzero(np.abs(near - rights[at]) < _ALIGNED * height) > 2
    return (
        rights[at]
        if is_open and is_level and near.max() - rights[at] > _DEEPEST_INDENT * height
        else near.max()
    )


def _is_centred(upper: Row, lower: Row) -> bool:
    return abs(upper.left + upper.right - lower.left - lower.right) < _ALIGNED * upper.height


def _flows(block: list[Row], are_open_rows_full: np.ndarray, height: float) -> bool:
    """Whether it is running text, or a cell or a heading that wraps, as against a list."""
    text, width = " ".join(row.text for row in block), max(row.width for row in block)
    if not len(are_open_rows_full) or are_open_rows_full.mean() < 0.6 or wording.is_numeric(text):
        return False
    wraps = (
        len(block) <= _ROWS_IN_CELL
        and block[1].middle - block[0].middle < _TIGHT_PITCH * height
        and block[-1].width < width - _ALIGNED * height
        and not all(row.is_beside_number for row in block)
    )
    return wraps or width > _VERY_LONG * height or wording.is_prose(text)
