"""Finding the path through a line's frames: a class for each."""

import numpy as np

_LEAST_RESEMBLANCE = np.log(1e-5)


def greedy(log_probs: np.ndarray, allowed: np.ndarray | None = None) -> np.ndarray:
    """A ruled-out character gives way to an `allowed` one that resembles it, or else to the blank."""
    if allowed is None:
        return log_probs.argmax(1)
    scores = log_probs[:, allowed]
    return np.where(scores.max(1) < _LEAST_RESEMBLANCE, 0, allowed[scores.argmax(1)])
