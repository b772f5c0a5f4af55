"""Running the bundled model on a CPU, with ONNX Runtime and no torch."""

from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from crnn.alphabet import BLANK
from crnn.cores import reading_threads
from crnn.decoding.scores import IMPOSSIBLE, Scores
from crnn.models.description import Description
from crnn.models.locate import BUNDLED_FILE, ForeignOptions
from crnn.models.sessions import describe_session, open_session
from crnn.reading.engines.with_onnx import scores_of

BUNDLED_GRAPH = BUNDLED_FILE.with_suffix(".onnx")  # From tools/bundle_weights.py.
BLANK_FROM = 5.0  # The gate's log-odds of a blank from which the output layer is skipped.


class BundledEngine:
    batch_pixels = 512  # The graph takes one line a call; this only shares the lines out among threads.

    def __init__(
        self,
        threads: int | None = None,
        files: tuple[Path, Path] | None = None,
        blank_from: float = BLANK_FROM,
    ) -> None:
        """`files` are a graph and its checkpoint, to try in place of the bundled ones."""
        self._arguments, self._blank_from = (threads, files, blank_from), blank_from
        self.threads = reading_threads(threads)
        self._session, self.description = _opened(*files) if files else _bundled()

    def __reduce__(self) -> tuple[Any, ...]:
        return BundledEngine, self._arguments

    def scores(self, images: np.ndarray, widths: np.ndarray, every_class: bool = True) -> list[Scores]:
        lines = zip(images, widths.tolist(), strict=True)
        return [self._line(image[None, ..., :width], every_class) for image, width in lines]

    def _line(self, image: np.ndarray, every_class: bool) -> Scores:
        blank_from = np.array(np.inf if every_class else self._blank_from, np.float32)
        odds, chances = self._session.run(["odds", "chances"], {"image": image, "blank_from": blank_from})
        is_open = odds < self._blank_from
        scores = scores_of(chances[is_open] if every_class else chances, every_class=False)
        log_probs = np.full((len(odds), len(scores.classes)), IMPOSSIBLE, np.float32)
        log_probs[:, BLANK] = 0
        log_probs[is_open] = scores.log_probs
        gated = Scores(log_probs, scores.classes)
        return scores_of(chances, every_class)._replace(gated=gated) if every_class else gated


def _opened(graph: Path, weights: Path) -> tuple[Any, Description]:
    session = open_session(graph, "cpu", weights=weights)
    return session, describe_session(session, ForeignOptions(), graph)


@cache
def _bundled() -> tuple[Any, Description]:
    """Opened once, since a pool of processes unpickles a recogniser again for each task."""
    return _opened(BUNDLED_GRAPH, BUNDLED_FILE)
