"""The chance that a text is right."""

import numpy as np

from crnn.alphabet import BLANK

_NOTHING_FITS = 0.01  # The odds, before looking, that a line breaks the constraint.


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
