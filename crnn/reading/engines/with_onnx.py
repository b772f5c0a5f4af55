"""Running an exported model, or another project's recogniser, with ONNX Runtime."""

from pathlib import Path
from typing import Any

import numpy as np

from crnn.alphabet import BLANK
from crnn.cores import reading_threads
from crnn.decoding.scores import IMPOSSIBLE, PLAUSIBLE, Scores
from crnn.models.locate import ForeignOptions
from crnn.models.sessions import describe_session, is_cpu, is_ours, open_session

_LEAST_CHANCE, _PLAUSIBLE_CHANCE = np.exp(np.array([IMPOSSIBLE, PLAUSIBLE], np.float32))


class OnnxEngine:
    def __init__(
        self,
        path: Path,
        device: str | None = None,
        options: ForeignOptions | None = None,
        threads: int | None = None,
    ) -> None:
        self._arguments = path.absolute(), device, options, threads
        self._session, options = open_session(path, device), options or ForeignOptions()
        # A line to a core is faster than all cores on one line: an LSTM's steps are too small to share.
        self.threads, self.batch_pixels = (reading_threads(threads), 512) if is_cpu(device) else (1, 16384)
        self._is_ours = is_ours(self._session)
        self.description = describe_session(self._session, options, path)

    def __reduce__(self) -> tuple[Any, ...]:
        return OnnxEngine, self._arguments

    def scores(self, images: np.ndarray, widths: np.ndarray, every_class: bool = True) -> list[Scores]:
        if self._is_ours:
            log_probs, frames = self._session.run(
                ["log_probs", "frames"], {"images": images, "widths": widths}
            )
            return [Scores.of_all(line[:count]) for line, count in zip(log_probs, frames, strict=True)]
        (chances,) = self._session.run(None, {self._session.get_inputs()[0].name: images})
        return [scores_of(line, every_class) for line in chances]


def scores_of(chances: np.ndarray, every_class: bool) -> Scores:
    """From probabilities (T, C). A line needs few of the classes, and the others' logarithms are slow."""
    if every_class:
        return Scores.of_all(np.log(np.maximum(chances, _LEAST_CHANCE)))
    most = chances.max(0, initial=0)
    most[BLANK] = 1
    classes = np.flatnonzero(most > _PLAUSIBLE_CHANCE)
    return Scores(np.log(np.maximum(chances.take(classes, 1), _LEAST_CHANCE)), classes)
