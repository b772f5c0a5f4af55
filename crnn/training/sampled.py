"""Scoring a sample of the classes in place of all, which spares a CPU most of the output layer."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from crnn.data.feeds import Feed

_SURVEYED_LINES = 10_000
_ALWAYS_FROM = 1 / 3000  # A class with this share of the text is scored in every step.
_LEAST_CHANCE = 0.04
_FEWEST_DRAWN = 300  # A smaller draw saves no time, and seldom holds the class that a frame is mistaken for.


class ScoredClasses(NamedTuple):
    """`offsets`, added to their logits, make the softmax's denominator an unbiased estimate.

    `places` maps a class of the alphabet to its place among `classes`; the blank stays at 0.
    """

    classes: Tensor
    offsets: Tensor
    places: Tensor


class ClassSampler:
    """Common characters are the likeliest mistakes, so they are drawn most."""

    def __init__(self, feeds: Sequence[Feed], weights: Sequence[float], classes: int) -> None:
        counts = np.zeros(classes)
        for feed, weight in zip(feeds, weights, strict=True):
            np.add.at(counts, np.array(feed.survey(_SURVEYED_LINES), np.int64), weight)
        least = min(1, max(_LEAST_CHANCE, _FEWEST_DRAWN / classes))
        self._chances = np.clip(counts / (counts.sum() or 1) / _ALWAYS_FROM, least, 1)
        self._chances[0] = 1

    def draw(self, labels: Tensor, widths: Tensor) -> ScoredClasses:
        """The draw follows from the batch, so a resumed run repeats it."""
        rng = np.random.default_rng([int(labels.sum()), int(widths.sum())])
        chances = self._chances.copy()
        chances[labels.numpy()] = 1
        drawn = rng.random(len(chances)) < chances
        offsets = -np.log(chances[drawn]).astype(np.float32)
        return ScoredClasses(
            *map(torch.from_numpy, (np.flatnonzero(drawn), offsets, drawn.cumsum(dtype=np.int64) - 1))
        )
