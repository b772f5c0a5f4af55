"""The chance that a text is right, and the frames in which the network is uncertain."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from crnn.alphabet import BLANK, is_han
from crnn.decoding.scores import Scores
from crnn.models.description import UNCALIBRATED, Calibration

_NOTHING_FITS = 0.01  # The odds, before looking, that a line breaks the constraint.
_EXTREME = 1e-4  # Chances nearer than this to 0 or 1 tell no more.
_PRIOR_WEIGHT = 5.0  # Holds a calibration that is fitted on few lines near the raw confidence.
# The language model may take a class whose log-probability is within this of its frame's best, and no other.
NEAR_TIE = -3.0
_CERTAIN = 0.995
_WIDTHS = {code: code - 0xFEE0 for code in range(0xFF01, 0xFF5F)} | {ord("￥"): ord("¥")}
_CONTEXT = 2  # Characters on each side, as far as the language model looks.


def frame_confidences(log_probs: np.ndarray, path: np.ndarray) -> np.ndarray:
    """The chance of any class that would leave the text as it is. Their product is the text's."""
    frames = np.arange(len(path))
    before, after = np.append(BLANK, path[:-1]), np.append(path[1:], BLANK)

    def chance_of(classes: np.ndarray) -> np.ndarray:
        return np.exp(log_probs[frames, classes])

    # A frame's vote for the class next door only moves a boundary.
    for_before = chance_of(before) * (before != path)
    for_after = chance_of(after) * ((after != path) & (after != before))
    # Not so where the frame is a character's only one, or the only blank between doubles.
    stands_alone = (before != path) & (after != path)
    is_needed = stands_alone & ((path != BLANK) | (before == after))
    harmless = chance_of(path) + np.where(is_needed, 0, for_before + for_after)
    return np.minimum(harmless, 1)


class Uncertainty(NamedTuple):
    """Confidence by frame. `lenient` forgives a mark's width, and spaces in Chinese text."""

    strict: np.ndarray
    lenient: np.ndarray
    chinese: np.ndarray

    @classmethod
    def of(cls, scores: Scores, path: np.ndarray, chars: Sequence[str]) -> "Uncertainty":
        strict = frame_confidences(scores.log_probs, path)
        lenient, chinese = strict.copy(), np.zeros(len(path), bool)
        if not len(frames := np.flatnonzero(strict < _CERTAIN)):
            return cls(strict, lenient, chinese)
        others = scores.log_probs[frames]
        others[np.arange(len(frames)), path[frames]] = -np.inf
        rivals = others.argmax(1)
        pairs = zip(scores.classes[path[frames]].tolist(), scores.classes[rivals].tolist(), strict=True)
        is_close = scores.log_probs[frames, rivals] - scores.log_probs[frames, path[frames]] > NEAR_TIE
        has_chinese = any(is_han(chars[index]) for index in scores.classes[path[path != BLANK]].tolist())
        for frame, rival, close, (chosen, other) in zip(frames, rivals, is_close, pairs, strict=True):
            chinese[frame] = close and (is_han(chars[chosen]) or is_han(chars[other]))
            if plain_form(chars[chosen], has_chinese) == plain_form(chars[other], has_chinese):
                lenient[frame] = min(1, strict[frame] + np.exp(scores.log_probs[frame, rival]))
        return cls(strict, lenient, chinese)

    def chinese_spans(self, path: np.ndarray) -> list[slice]:
        """The frames around each uncertain Chinese character. Each span starts where a character does."""
        if not self.chinese.any():
            return []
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


def posteriors(weights: np.ndarray, chances: np.ndarray, constrained: bool) -> np.ndarray:
    """Of a search's hypotheses. `chances` are the network's alone; `weights` have the language model in.

    The chance that they leave over belongs to texts that the search dropped, or that a constraint rules out.
    """
    found = min(1.0, float(chances.sum()))
    if not found:
        return np.zeros(len(weights))
    elsewhere = (1 - found) * (_NOTHING_FITS if constrained else 1)
    return weights / weights.sum() * (found / (found + elsewhere))


def calibrated(confidence: float, calibration: Calibration) -> float:
    if calibration == UNCALIBRATED:
        return confidence
    slope, offset = calibration
    return 1 / (1 + math.exp(-slope * _log_odds(confidence) - offset))


def fit_calibration(outcomes: Sequence[tuple[float, bool]]) -> Calibration:
    """Logistic regression of being right on raw confidence, by damped Newton steps."""
    inputs = np.array([(_log_odds(confidence), 1) for confidence, _ in outcomes]).reshape(-1, 2)
    exact, fitted = np.array([is_right for _, is_right in outcomes]), np.array(UNCALIBRATED)
    for _ in range(50):
        chances = 1 / (1 + np.exp(-inputs @ fitted))
        gradient = inputs.T @ (chances - exact) + _PRIOR_WEIGHT * (fitted - UNCALIBRATED)
        curvature = (inputs.T * chances * (1 - chances)) @ inputs + _PRIOR_WEIGHT * np.eye(2)
        fitted -= np.linalg.solve(curvature, gradient).clip(-0.2, 0.2)
    # A slope of 0 or less would lose the order of the lines.
    return max(0.1, round(float(fitted[0]), 3)), round(float(fitted[1]), 3)


def _log_odds(chance: float) -> float:
    return math.log((chance + _EXTREME) / (1 - min(chance, 1) + _EXTREME))
