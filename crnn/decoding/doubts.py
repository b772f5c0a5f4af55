"""Which frames of a greedy path are in doubt, and over what."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from crnn.alphabet import BLANK
from crnn.decoding.confidence import frame_confidences
from crnn.decoding.scores import Scores
from crnn.script import is_han

# The language model may take a class whose log-probability is within this of its frame's best, and no other.
NEAR_TIE = -3.0
_BEYOND_DOUBT = 0.995
_WIDTHS = {code: code - 0xFEE0 for code in range(0xFF01, 0xFF5F)} | {ord("￥"): ord("¥")}
_CONTEXT = 2  # Characters on each side, as far as the language model looks.


class Doubts(NamedTuple):
    """By frame. `lenient` leaves out doubt over a mark's width, and over spaces in Chinese text."""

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
        is_close = scores.log_probs[frames, rivals] - scores.log_probs[frames, path[frames]] > NEAR_TIE
        has_chinese = any(is_han(chars[index]) for index in scores.classes[np.unique(path)].tolist())
        for frame, rival, close, (chosen, other) in zip(frames, rivals, is_close, pairs, strict=True):
            chinese[frame] = close and (is_han(chars[chosen]) or is_han(chars[other]))
            if plain_form(chars[chosen], has_chinese) == plain_form(chars[other], has_chinese):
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


def plain_form(text: str, is_chinese: bool) -> str:
    """Without what print does not show: a mark's width, and spaces in Chinese."""
    return text.translate(_WIDTHS).replace(" ", "" if is_chinese else " ")
