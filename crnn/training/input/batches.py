"""Training batches. Each is a function of the seed and the step alone, which makes resuming exact."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from random import Random
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from crnn.data.skips import Skip
from crnn.models.description import Description, NetworkSpec
from crnn.preprocess import stack
from crnn.training.input.feeds import Feed, Sample

_GUIDED_BLANKS = 0.15
_LEAST_SAVING = 2000  # Columns of padding that make a further part worth its fixed cost.
_POOL_VALUES = 2**27
GPU_ROOM = 8


def max_pool_lines(spec: NetworkSpec, mean_width: float) -> float:
    """How many such lines a CPU holds while it groups them by width."""
    return _POOL_VALUES / (spec.family.input_channels * spec.height * max(1, mean_width))


class Batch(NamedTuple):
    """Images (N, channels, H, W) and flat labels. The guide gives the classes of some of the N * T frames."""

    images: Tensor
    widths: Tensor
    labels: Tensor
    label_lengths: Tensor
    guide_frames: Tensor
    guide_classes: Tensor


class Pool(NamedTuple):
    """For each of several steps, this rank's batch in one or more parts."""

    steps: list[list[Batch]]
    skips: list[Skip]


@dataclass(frozen=True)
class Pools(torch.utils.data.Dataset[Pool]):
    """Item i holds the batches of steps i * size and on: drawn together, then grouped by width."""

    feeds: Sequence[Feed]
    weights: Sequence[float]
    model: Description
    seed: int
    batch_size: int
    size: int
    parts: int = 1
    width_multiple: int = 8
    lines_multiple: int = 1
    equal_pixels: bool = False
    max_padding: float = 3
    room: int = 1  # The device's memory, as a multiple of a CPU's.
    rank: int = 0
    ranks: int = 1

    def quota(self, feed: int, pools: int) -> int:
        """How many lines the first `pools` pools take from a feed, give or take one a pool."""
        return round(pools * self.size * self.batch_size * self.weights[feed] / sum(self.weights))

    def __getitem__(self, index: int) -> Pool:
        skips: list[Skip] = []
        draws = self._draws(index)
        own = [draw for slot, draw in enumerate(draws) if slot % self.batch_size % self.ranks == self.rank]
        drawn = (self.feeds[feed].sample(position, skips) for feed, position in own)
        samples = [sample._replace(pixels=sample.pixels.astype(np.float16)) for sample in drawn]
        samples.sort(key=lambda sample: sample.pixels.shape[-1])
        cuts = self._cuts(np.array([sample.pixels.shape[-1] for sample in samples]))
        # Every rank takes the same order, so that all have wide lines in the same step.
        order = Random(f"order/{self.seed}/{index}").sample(range(self.size), self.size)
        groups = (samples[cuts[place] : cuts[place + 1]] for place in order)
        return Pool([[self._batch(part) for part in self._split(group)] for group in groups], skips)

    def _draws(self, index: int) -> list[tuple[int, int]]:
        """(feed, position in that feed) for each line of a pool."""
        total = self.size * self.batch_size
        largest = max(range(len(self.feeds)), key=self.weights.__getitem__)

        def taken(pools: int) -> list[int]:
            counts = [self.quota(feed, pools) for feed in range(len(self.feeds))]
            counts[largest] += pools * total - sum(counts)
            return counts

        spans = enumerate(zip(taken(index), taken(index + 1), strict=True))
        draws = [(feed, position) for feed, (start, end) in spans for position in range(start, end)]
        Random(f"draws/{self.seed}/{index}").shuffle(draws)
        return draws[:total]

    def _cuts(self, widths: np.ndarray) -> np.ndarray:
        """Where each step's lines begin among a pool's, which are sorted by width."""
        steps = np.arange(self.size + 1)
        if not self.equal_pixels:
            return steps * (len(widths) // self.size)
        cuts = np.append(0, np.cumsum(widths)).searchsorted(steps * (widths.sum() // self.size))
        cuts -= cuts % self.lines_multiple
        cuts[-1] = len(widths)
        # A line that is wider than a step's share must leave no step empty.
        spare = np.maximum.accumulate(cuts - steps).clip(0, len(widths) - self.size)
        return steps + spare

    def _split(self, group: list[Sample]) -> list[list[Sample]]:
        """Parts for gradient accumulation, and further ones where padding or memory would cost too much."""
        parts = min(self.parts, len(group))
        cuts = [len(group) * part // parts for part in range(parts + 1)]
        padded = (part for start, end in pairwise(cuts) for part in self._less_padded(group[start:end]))
        return [part for samples in padded for part in self._bounded(samples)]

    def _bounded(self, samples: list[Sample]) -> list[list[Sample]]:
        """`samples` are sorted by width. Halves keep the parts, and so batch norm's statistics, alike."""
        columns = len(samples) * samples[-1].pixels.shape[-1]
        if len(samples) == 1 or columns <= self.room * self.model.spec.max_training_width:
            return [samples]
        # The wider half runs first, since the narrower one then fits into the memory that it frees.
        return self._bounded(samples[len(samples) // 2 :]) + self._bounded(samples[: len(samples) // 2])

    def _less_padded(self, samples: list[Sample]) -> list[list[Sample]]:
        widths = np.array([sample.pixels.shape[-1] for sample in samples])
        narrower = np.arange(1, len(widths) + 1)
        columns_if_cut = narrower * widths + (len(widths) - narrower) * widths[-1]
        whole, least = columns_if_cut[-1], columns_if_cut.min()
        if whole <= self.max_padding * least or whole - least < _LEAST_SAVING:
            return [samples]
        cut = int(columns_if_cut.argmin()) + 1
        return self._less_padded(samples[:cut]) + self._less_padded(samples[cut:])

    def _batch(self, samples: list[Sample]) -> Batch:
        spec = self.model.spec
        multiple = self.width_multiple if spec.family.ignores_padding else 1
        images, widths = stack([sample.pixels for sample in samples], multiple, np.float16)
        lengths = np.array([len(sample.classes) for sample in samples])
        labels = np.array([index for sample in samples for index in sample.classes], np.int64)

        # The guided start's targets: a character at its centre frame, blank at a few others, and else -1.
        frames, steps = spec.frames(widths), spec.frames(images.shape[3])
        rng = np.random.default_rng([self.seed, int(labels.sum()), int(widths.sum())])
        shown = (rng.random((len(samples), steps)) < _GUIDED_BLANKS) & (np.arange(steps) < frames[:, None])
        shown[0, 0] = True
        guide = np.where(shown, 0, -1)
        owners = np.repeat(np.arange(len(samples)), lengths)
        centres = np.concatenate([sample.centres for sample in samples])
        places = np.rint((centres - spec.first_frame_centre) / spec.stride).astype(int)
        guide[owners, places.clip(0, frames[owners] - 1)] = labels
        guided = np.flatnonzero(guide >= 0)
        return Batch(*map(torch.from_numpy, (images, widths, labels, lengths, guided, guide.ravel()[guided])))
