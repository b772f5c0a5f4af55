"""Training batches. Each is a function of the seed and the step alone, which makes resuming exact."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from random import Random
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from crnn.checkpoint.description import Description
from crnn.data.feeds import Feed, Sample
from crnn.data.skips import Skip
from crnn.preprocess import stack

_GUIDED_BLANKS = 0.15
_MAX_PADDING = 3.0


class Batch(NamedTuple):
    """Images (N, 1, H, W) and flat labels. The guide gives the classes of some of the N * T frames."""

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
    rank: int = 0
    ranks: int = 1

    def quota(self, feed: int, pools: int) -> int:
        """How many lines the first `pools` pools take from a feed, give or take one a pool."""
        return round(pools * self.size * self.batch_size * self.weights[feed] / sum(self.weights))

    def __getitem__(self, index: int) -> Pool:
        skips: list[Skip] = []
        draws = self._draws(index)
        own = [draw for slot, draw in enumerate(draws) if slot % self.batch_size % self.ranks == self.rank]
        samples = [self.feeds[feed].sample(position, skips) for feed, position in own]
        samples.sort(key=lambda sample: sample.pixels.shape[1])
        count = len(samples) // self.size
        # Every rank takes the same order, so that all have wide lines in the same step.
        order = Random(f"order/{self.seed}/{index}").sample(range(self.size), self.size)
        groups = (samples[place * count : (place + 1) * count] for place in order)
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

    def _split(self, group: list[Sample]) -> list[list[Sample]]:
        """Parts for gradient accumulation, and a further one where a few lines are far wider."""
        parts = min(self.parts, len(group))
        cuts = [len(group) * part // parts for part in range(parts + 1)]
        widths = np.array([sample.pixels.shape[1] for sample in group[cuts[-2] :]])
        counts = np.arange(1, len(widths) + 1)
        costs = counts * widths + (len(widths) - counts) * widths[-1]
        if costs[-1] > _MAX_PADDING * costs.min():
            cuts.insert(-1, cuts[-2] + int(costs.argmin()) + 1)
        return [group[start:end] for start, end in pairwise(cuts)]

    def _batch(self, samples: list[Sample]) -> Batch:
        spec = self.model.spec
        multiple = self.width_multiple if spec.ignores_padding else 1
        images, widths = stack([sample.pixels for sample in samples], multiple, np.float16)
        lengths = np.array([len(sample.classes) for sample in samples])
        labels = np.array([index for sample in samples for index in sample.classes], np.int64)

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
