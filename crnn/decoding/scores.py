"""A line's scores, for all classes or for those that matter."""

from typing import NamedTuple

import numpy as np

from crnn.alphabet import BLANK

IMPOSSIBLE = -80.0  # Stands for the log of 0, and is still a float32 after exp.
PLAUSIBLE = -8.0  # A class below this in a frame is not worth a search's time.
_LEAST_RESEMBLANCE = np.log(1e-5)


class Scores(NamedTuple):
    """Log-probabilities (T, K). Column k is class `classes[k]`; they ascend, so the blank is column 0.

    `gated` are the same line's scores after a gate has set frames to blank. A free reading uses those, so
    that it does not depend on whether every class was asked for.
    """

    log_probs: np.ndarray
    classes: np.ndarray
    gated: "Scores | None" = None

    @classmethod
    def of_all(cls, log_probs: np.ndarray) -> "Scores":
        return cls(log_probs, np.arange(log_probs.shape[1]))

    @classmethod
    def of_top(cls, log_probs: np.ndarray, classes: np.ndarray) -> "Scores":
        """From each frame's likeliest few, both (T, few)."""
        present = np.union1d(classes, [BLANK])
        table = np.full((len(classes), len(present)), IMPOSSIBLE, np.float32)
        np.put_along_axis(table, present.searchsorted(classes), log_probs, 1)
        return cls(table, present)

    def among(self, allowed: np.ndarray) -> "Scores":
        """A ruled-out character gives way to an allowed one that resembles it, or else to the blank."""
        log_probs = self.log_probs[:, allowed]
        unlike_any = log_probs.max(1) < _LEAST_RESEMBLANCE
        log_probs[unlike_any, 1:] = IMPOSSIBLE
        log_probs[unlike_any, BLANK] = _LEAST_RESEMBLANCE
        return Scores(log_probs, allowed)

    def plausible(self) -> "Scores":
        """Without the classes that no frame gives a chance, which makes all further work small."""
        if self.gated:
            return self.gated.plausible()
        best = self.log_probs.argmax(1)
        is_open = self.log_probs[np.arange(len(best)), best] < -np.exp(PLAUSIBLE)
        kept = self.log_probs[is_open].max(0, initial=IMPOSSIBLE) > PLAUSIBLE
        kept[best] = kept[BLANK] = True
        columns = np.flatnonzero(kept)
        return Scores(self.log_probs.take(columns, 1), self.classes[columns])
