"""The chance that a text is right."""

import math
from collections.abc import Sequence

import numpy as np

from crnn.alphabet import BLANK
from crnn.models.description import UNCALIBRATED, Calibration

_NOTHING_FITS = 0.01  # The odds, before looking, that a line breaks the constraint.
_EXTREME = 1e-4  # Chances nearer than this to 0 or 1 tell no more.
_PRIOR_WEIGHT = 5.0  # Holds a calibration that is fitted on few lines near the raw confidence.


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
