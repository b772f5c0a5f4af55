"""Where a model fails: the figures of the report."""

import math
from collections import Counter
from collections.abc import Sequence
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np
from rapidfuzz.distance import Levenshtein

from crnn.evaluation.metrics import fold
from crnn.evaluation.outcomes import Outcome

_LENGTH_BANDS = ((0, 1), (2, 2), (3, 4), (5, 7), (8, 12), (13, 20), (21, 35), (36, None))
GOALS = (0.999, 0.99, 0.95)
_Z = 1.645  # One-sided, 95%.
_THRESHOLD_STEPS = 10**5  # Confidences are printed to five decimals.


class Band(NamedTuple):
    name: str
    total: int
    right: int

    @property
    def accuracy(self) -> float:
        return self.right / self.total


class Acceptance(NamedTuple):
    """Accepting the lines at or above `threshold`: their share of all, and how many of them are exact.

    `at_least` is Wilson's lower bound on that precision.
    """

    threshold: float
    share: float
    precision: float
    at_least: float


def by_length(outcomes: Sequence[Outcome]) -> list[Band]:
    bands = []
    for low, high in _LENGTH_BANDS:
        inside = [line.is_exact for line in outcomes if low <= len(line.label) <= (high or len(line.label))]
        name = f"{low}+" if high is None else str(low) if low == high else f"{low}–{high}"
        if inside:
            bands.append(Band(name, len(inside), sum(inside)))
    return bands


def character_errors(outcomes: Sequence[Outcome]) -> tuple[list[Band], Counter[tuple[str, str]]]:
    """The characters most often missed, and each (label, reading) confusion; "" is a gap."""
    seen: Counter[str] = Counter()
    confusions: Counter[tuple[str, str]] = Counter()
    for line in outcomes:
        if line.error is None:
            seen.update(line.label)
            for edit in Levenshtein.editops(line.label, line.text):
                wanted = "" if edit.tag == "insert" else line.label[edit.src_pos]
                confusions[wanted, "" if edit.tag == "delete" else line.text[edit.dest_pos]] += 1
    missed: Counter[str] = Counter()
    for (wanted, _), count in confusions.items():
        missed[wanted] += count
    bands = [Band(char, total, total - missed[char]) for char, total in seen.items()]
    return sorted(bands, key=lambda band: (band.right - band.total, band.accuracy, -band.total)), confusions


def lower_bound(rate: Any, count: Any) -> Any:
    """Wilson's, of a rate that was seen on `count` lines. Takes arrays too."""
    spread = _Z * np.sqrt(rate * (1 - rate) / count + (_Z / count / 2) ** 2)
    return (rate + _Z**2 / count / 2 - spread) / (1 + _Z**2 / count)


def lines_needed(goal: float) -> int:
    """The fewest that can show this precision: so many, with no error."""
    return math.ceil(_Z**2 * goal / (1 - goal))


def as_threshold(confidence: Any) -> Any:
    """Rounded down, so that the threshold as it is printed still accepts the line."""
    return np.floor(np.multiply(confidence, _THRESHOLD_STEPS)) / _THRESHOLD_STEPS


def acceptance_curve(outcomes: Sequence[Outcome]) -> list[Acceptance]:
    """A point for each distinct threshold, highest first."""
    confidences = as_threshold([line.confidence for line in outcomes])
    order = np.argsort(-confidences, kind="stable")
    right = np.cumsum(np.array([line.is_exact for line in outcomes])[order])
    ends = np.flatnonzero(np.diff(confidences[order], append=-1))
    counts, precisions = ends + 1, right[ends] / (ends + 1)
    columns = confidences[order[ends]], counts / len(order), precisions, lower_bound(precisions, counts)
    return [Acceptance(*point) for point in np.stack(columns, 1).tolist()]


def acceptances(outcomes: Sequence[Outcome]) -> dict[float, Acceptance | None]:
    """For each goal, the lowest threshold whose precision is shown to reach it."""
    curve = acceptance_curve(outcomes)[::-1]
    return {goal: next((point for point in curve if point.at_least >= goal), None) for goal in GOALS}


def worst_first(outcomes: Sequence[Outcome]) -> list[Outcome]:
    """The wrong lines."""
    return sorted(
        (line for line in outcomes if not line.is_exact),
        key=lambda line: (Levenshtein.normalized_similarity(line.label, line.text), -len(line.label)),
    )


def forgiven_by_folding(outcomes: Sequence[Outcome]) -> int:
    """How many wrong lines differ only in width, case, spaces or script."""
    return sum(not (line.is_exact or line.error) and fold(line.label) == fold(line.text) for line in outcomes)


def marked_label(label: str, *texts: str) -> list[tuple[str, bool]]:
    """Runs of the label, each with whether any of the readings misses it."""
    edits = (edit for text in texts for edit in Levenshtein.editops(label, text))
    missed = {edit.src_pos for edit in edits if edit.tag != "insert"}
    runs = groupby(range(len(label)), missed.__contains__)
    return [("".join(label[place] for place in places), differs) for differs, places in runs]


def marked_reading(label: str, text: str) -> list[tuple[str, bool]]:
    """Runs of the reading, each with whether it differs. An empty run marks dropped characters."""
    blocks = Levenshtein.opcodes(label, text)
    return [(text[block.dest_start : block.dest_end], block.tag != "equal") for block in blocks]
