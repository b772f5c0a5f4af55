"""Where a model fails: the figures of the report."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from rapidfuzz.distance import Levenshtein

from crnn.evaluation.outcomes import Outcome

_LENGTH_BANDS = ((0, 1), (2, 2), (3, 4), (5, 7), (8, 12), (13, 20), (21, 35), (36, None))
SUSPECT_FROM = 4.0  # Label doubt: for a confident reading, some fifty times likelier than the label.
GOALS = (0.999, 0.99, 0.95)
_Z = 1.645  # One-sided, 95%.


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


def acceptance_curve(outcomes: Sequence[Outcome]) -> list[Acceptance]:
    """A point for each distinct confidence, highest first."""
    confidences = np.array([line.confidence for line in outcomes])
    order = np.argsort(-confidences, kind="stable")
    right = np.cumsum(np.array([line.is_exact for line in outcomes])[order])
    ends = np.flatnonzero(np.diff(confidences[order], append=-1))
    counts, precisions = ends + 1, right[ends] / (ends + 1)
    spread = _Z * np.sqrt(precisions * (1 - precisions) / counts + (_Z / counts / 2) ** 2)
    bounds = (precisions + _Z**2 / counts / 2 - spread) / (1 + _Z**2 / counts)
    columns = confidences[order[ends]], counts / len(order), precisions, bounds
    return [Acceptance(*point) for point in np.stack(columns, 1).tolist()]


def acceptances(outcomes: Sequence[Outcome]) -> dict[float, Acceptance | None]:
    """For each goal, the lowest threshold whose precision is shown to reach it."""
    curve = acceptance_curve(outcomes)[::-1]
    return {goal: next((point for point in curve if point.at_least >= goal), None) for goal in GOALS}


def wrong_lines(outcomes: Sequence[Outcome]) -> tuple[list[Outcome], list[Outcome]]:
    """Likely label errors, most doubted first; then the other errors, worst first."""
    wrong = [line for line in outcomes if not line.is_exact]
    suspects = sorted((line for line in wrong if line.probed >= SUSPECT_FROM), key=lambda line: -line.probed)
    others = [line for line in wrong if line.probed < SUSPECT_FROM]
    others.sort(key=lambda line: (Levenshtein.normalized_similarity(line.label, line.text), -len(line.label)))
    return suspects, others


def marked(label: str, text: str) -> tuple[list[tuple[str, bool]], list[tuple[str, bool]]]:
    """Label and reading as runs, each with whether it differs."""
    blocks = Levenshtein.opcodes(label, text)
    return (
        [
            (label[block.src_start : block.src_end], block.tag != "equal")
            for block in blocks
            if block.tag != "insert"
        ],
        [
            (text[block.dest_start : block.dest_end], block.tag != "equal")
            for block in blocks
            if block.tag != "delete"
        ],
    )
