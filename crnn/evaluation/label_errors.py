"""Telling wrong labels from wrong readings, by what the scored lines themselves show.

A wrong label is as likely at any confidence, and a wrong reading grows likelier as confidence falls. So the
most confident lines show the rate of wrong labels, and labels are blamed only down to the confidence where
disagreements grow commoner than that rate explains. So it needs no well-calibrated confidence.
"""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from crnn.alphabet import BLANK, Alphabet
from crnn.decoding.alignment import log_likelihoods
from crnn.decoding.decoder import Decoded
from crnn.decoding.scores import IMPOSSIBLE, Scores
from crnn.evaluation.analysis import as_threshold, lower_bound
from crnn.evaluation.metrics import fold
from crnn.evaluation.outcomes import Outcome

_LEAST_DOUBT = 10.0  # Odds of some 20,000 to 1: the label is no runner-up, but as unlikely as any character.
_LEAST_PRECISION = 3 / 4  # Expected of the least confident lines that are listed.
_SURE_FROM = 0.5  # Below it, the model itself expects to be wrong.
_MOST_WRONG_LABELS = 0.2  # A higher rate among the most confident lines is more likely the model's own.
_UNKNOWN_COST = 1.0  # In nats, below the frame's best class: the model cannot judge a character it lacks.
_CANNOT_FIT = 1000.0


class LabelDoubt:
    """The log of how much likelier the reading is than the label, by CTC likelihood, times the confidence.

    Labellers differ over width, case, spaces and script, so those count as the same.
    """

    def __init__(self, alphabet: Alphabet, ignore: str = "") -> None:
        self._ignored = set(fold(ignore))
        self._classes: dict[str, list[int]] = defaultdict(list, {"": [BLANK]})
        for index, char in enumerate(alphabet.chars, 1):
            self._classes[self._kind(char)].append(index)

    def __call__(self, label: str, scores: Scores, decoded: Decoded) -> float:
        texts = [list(filter(None, map(self._kind, text))) for text in (decoded.chars, label)]
        if texts[0] == texts[1]:
            return 0.0
        kinds = {kind: column for column, kind in enumerate(dict.fromkeys(["", *texts[0], *texts[1]]))}
        log_probs = np.stack([self._pooled(scores.log_probs, kind) for kind in kinds], 1)
        read, labelled = log_likelihoods(log_probs, [[kinds[kind] for kind in text] for text in texts])
        return float(np.nan_to_num(read - labelled, posinf=_CANNOT_FIT, neginf=0)) * decoded.confidence**0.25

    def of_blank(self, label: str) -> float:
        """For an image with no text, or none that could be read."""
        return _CANNOT_FIT if any(map(self._kind, label)) else 0.0

    def _kind(self, char: str) -> str:
        folded = fold(char)
        return "" if folded in self._ignored else folded

    def _pooled(self, log_probs: np.ndarray, kind: str) -> np.ndarray:
        if kind not in self._classes:
            return log_probs.max(1) - _UNKNOWN_COST
        return np.logaddexp.reduce(np.maximum(log_probs[:, self._classes[kind]], IMPOSSIBLE), 1)


class LabelErrors(NamedTuple):
    """`lines` are sorted by `label_doubt`, and come from the `sure` lines, which reach `threshold`."""

    lines: list[Outcome]
    sure: int
    threshold: float


def likely_label_errors(outcomes: Sequence[Outcome]) -> LabelErrors | None:
    """Of outcomes that were probed for `label_doubt`. None where the model is not shown reliable."""
    # Reading little or nothing is how a model fails on faint text, however confident it is.
    lines = [line for line in outcomes if 2 * len(fold(line.text)) > len(fold(line.label))]
    lines.sort(key=lambda line: -line.confidence)
    agrees = np.array([fold(line.label) == fold(line.text) for line in lines])
    if not lines or lower_bound(agrees.mean(), len(lines)) <= 0.5:
        return None
    suspects = np.cumsum([_is_suspect(line) for line in lines])
    # Where the list may end: ties stay together.
    counts = np.flatnonzero(np.diff([line.confidence for line in lines], append=-1)) + 1
    # The most confident lines are those that hold half of all that agree with their labels.
    counts = counts[np.cumsum(agrees)[counts - 1] >= agrees.sum() / 2]
    seen = suspects[counts[0] - 1]
    if seen > _MOST_WRONG_LABELS * counts[0]:
        return None
    wrong_labels = 1 - lower_bound(1 - seen / counts[0], counts[0])  # By chance, few may have been seen.
    reliable = counts[np.argmax(counts * wrong_labels - _LEAST_PRECISION * suspects[counts - 1])]
    if not (sure := [line for line in lines[:reliable] if line.confidence >= _SURE_FROM]):
        return None
    listed = sorted(filter(_is_suspect, sure), key=lambda line: -line.probed)
    return LabelErrors(listed, len(sure), as_threshold(sure[-1].confidence))


def _is_suspect(line: Outcome) -> bool:
    return not line.is_exact and line.probed >= _LEAST_DOUBT
