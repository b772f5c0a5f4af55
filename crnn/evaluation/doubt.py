"""How likely a label is to be wrong."""

from collections import defaultdict

import numpy as np

from crnn.alphabet import BLANK, Alphabet
from crnn.decoding.decoder import Decoded
from crnn.decoding.likelihood import log_likelihoods
from crnn.decoding.scores import IMPOSSIBLE, Scores
from crnn.evaluation.metrics import fold

_UNKNOWN_COST = (
    1.0  # In nats, below the frame's best class: the model cannot judge a character that it lacks.
)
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
