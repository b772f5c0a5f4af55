"""Sampled softmax: scoring some of the classes in place of all spares a CPU most of the output layer."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import linear

_ALWAYS_FROM = 0.02  # A class that the batch's frames give this much probability in all is always scored.
_MOST_RIVALS = 500  # Early in training every class is a rival, so their chances are scaled to this sum.
_FEWEST_DRAWN = 150  # Besides the rivals, evenly.
_ROWS_IN_CACHE = 256


class ScoredClasses(NamedTuple):
    """`offsets`, added to their logits, make the softmax's denominator an unbiased estimate.

    `places` maps a class of the alphabet to its place among `classes`; the blank stays at 0.
    """

    classes: Tensor
    offsets: Tensor
    places: Tensor


@torch.no_grad()
def sample_classes(features: Tensor, head: nn.Linear, labels: Tensor) -> ScoredClasses:
    """The labels' classes, those that the frames (R, D) are mistaken for, and a few others.

    The draw follows from the batch and the weights, so a resumed run repeats it.
    """
    own = np.union1d(labels.numpy(), [0])
    chances = _rivalry(features, head, torch.from_numpy(own).to(features.device), len(labels))
    chances[own] = 0
    chances *= min(1 / _ALWAYS_FROM, _MOST_RIVALS / (chances.sum() + 1e-9))
    chances = np.minimum(1, np.maximum(chances, _FEWEST_DRAWN / len(chances)))
    chances[own] = 1
    drawn = np.random.default_rng([int(labels.sum()), len(features)]).random(len(chances)) < chances
    offsets = -np.log(chances[drawn]).astype(np.float32)
    return ScoredClasses(
        *map(torch.from_numpy, (np.flatnonzero(drawn), offsets, drawn.cumsum(dtype=np.int64) - 1))
    )


def _rivalry(features: Tensor, head: nn.Linear, own: Tensor, chars: int) -> np.ndarray:
    """Each class's probability, summed over the `chars` frames that look least like a blank."""
    scores = linear(features, head.weight[own], head.bias[own])
    inked = (scores.logsumexp(1) - scores[:, 0]).topk(min(chars, len(features))).indices
    parts = [head(rows).float().softmax(1).sum(0) for rows in features[inked].split(_ROWS_IN_CACHE)]
    return torch.stack(parts).sum(0).nan_to_num(0).double().cpu().numpy()
