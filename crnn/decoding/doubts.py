"""Which frames of a greedy path are in doubt, and over what."""

import unicodedata
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from crnn.alphabet import BLANK
from crnn.decoding.confidence import frame_confidences
from crnn.decoding.scores import Scores
from crnn.script import is_han

_BEYOND_DOUBT = 0.99  # From this chance, the language model hardly ever changes a frame.
_CONTEXT = 2  # Characters on each side, as far as the language model looks.


class Doubts(NamedTuple):
    """By frame. `lenient` does not count doubt over a space or over a mark's width, which no view settles."""

    strict: np.ndarray
    lenient: np.ndarray
    chinese: np.ndarray

    @classmethod
    def of(cls, scores: Scores, path: np.ndarray, chars: Sequence[str]) -> "Doubts":
        strict = frame_confidences(scores.log_probs, path)
        lenient, chinese = strict.copy(), np.zeros(len(path), bool)
        frames = np.flatnonzero(strict < _BEYOND_DOUBT)
        others = scores.log_probs[frames]
        others[np.arange(len(frames)), path[frames]] = -np.inf
        rivals = others.argmax(1)
        pairs = zip(scores.classes[path[frames]].tolist(), scores.classes[rivals].tolist(), strict=True)
        for frame, rival, (chosen, other) in zip(frames.tolist(), rivals.tolist(), pairs, strict=True):
            chinese[frame] = is_han(chars[chosen]) or is_han(chars[other])
            if _plain(chars[chosen]) == _plain(chars[other]):
                lenient[frame] = min(1, strict[frame] + np.exp(scores.log_probs[frame, rival]))
        return cls(strict, lenient, chinese)

    def chinese_spans(self, path: np.ndarray) -> list[slice]:
        """The frames around each doubt over a Chinese character. Each span starts where a character does."""
        starts = np.flatnonzero((np.diff(path, prepend=BLANK) != 0) & (path != BLANK))
        edges = [0, *starts[1:].tolist(), len(path)]
        spans: list[slice] = []
        for place in np.unique(np.searchsorted(edges, np.flatnonzero(self.chinese), "right") - 1).tolist():
            start, stop = edges[max(0, place - _CONTEXT)], edges[min(len(edges) - 1, place + 1 + _CONTEXT)]
            if spans and start < spans[-1].stop:
                start = spans.pop().start
            spans.append(slice(start, stop))
        return spans


def _plain(char: str) -> str:
    return unicodedata.normalize("NFKC", char).strip()
