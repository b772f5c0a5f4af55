"""Mixing a fine-tuned network's weights with those that it started from.

That takes back much of what it forgot or learnt by rote, and little of what it gained.
"""

import copy
from collections.abc import Iterable, Sequence

import torch
from torch import Tensor

from crnn.evaluation.metrics import Score
from crnn.model.network import Network

_TOLERATED_ERRORS = 1.25


@torch.no_grad()
def blended(tuned: Network, start: dict[str, Tensor], share: float, new_classes: Sequence[int]) -> Network:
    """A copy of `tuned` with that `share` of `start`, which knew nothing of the `new_classes`."""
    network = copy.deepcopy(tuned).to(tuned.head.weight.device)  # `to` repacks the LSTMs for cuDNN.
    for name, tensor in network.state_dict().items():
        if tensor.is_floating_point():
            tensor.lerp_(start[name].to(tensor.device), share)
    rows = list(new_classes)
    network.head.weight[rows], network.head.bias[rows] = tuned.head.weight[rows], tuned.head.bias[rows]
    return network


def holds_up(blend: Iterable[Score], tuned: Iterable[Score]) -> bool:
    """A network that has moved far from its start does not mix with it. Any one set can show that."""
    pairs = zip(blend, tuned, strict=True)
    return all(1 - mixed.ned <= _TOLERATED_ERRORS * (1 - plain.ned) for mixed, plain in pairs)
