"""The network and its loss as one module, which is what DDP wraps."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits, cross_entropy, linear, pad

from crnn.ctc import ctc_loss, linear_ctc_loss
from crnn.models.network import Network
from crnn.training.input.batches import Batch

_GATE_STRIDE = 13
_ALWAYS_FROM = 0.02  # A class that the batch's frames give this much probability in all is always scored.
_MOST_RIVALS = 500  # Early in training every class is a rival, so their chances are scaled to this sum.
_FEWEST_DRAWN = 150  # Besides the rivals, evenly.
_ROWS_IN_CACHE = 256


class Objective(nn.Module):
    def __init__(self, network: Network, backend: str, compiled: bool, soft_cap: float | None) -> None:
        super().__init__()
        self.network, self._backend, self._soft_cap = network, backend, soft_cap
        if compiled:  # The CNN is where fusing pays; torch does not compile LSTMs.
            network.backbone.compile(dynamic=True)
        self.last_features: Tensor | None = None  # The log's accuracy is read from these.

    def forward(self, batch: Batch, guided: bool, sampled: bool = False) -> Tensor:
        images = self._moved(batch.images).to(torch.float32, memory_format=torch.channels_last)
        features = self.network.features(images, batch.widths)
        self.last_features = features.detach()
        loss = self._reading_loss(features, batch, guided, sampled)
        gate = self.network.gate
        return loss if gate is None else loss + self._gate_loss(gate, features, batch)

    def _moved(self, tensor: Tensor) -> Tensor:
        weight = self.network.head.weight
        return tensor.to(weight.device, non_blocking=weight.is_cuda)

    def _gate_loss(self, gate: nn.Linear, features: Tensor, batch: Batch) -> Tensor:
        """The gate learns the head's chance of a blank, on a sample of the frames."""
        inside = torch.arange(features.shape[1]) < self.network.spec.frames(batch.widths)[:, None]
        places = inside.flatten().nonzero()[::_GATE_STRIDE, 0].contiguous()
        frames = features.flatten(0, 1).index_select(0, self._moved(places))
        with torch.no_grad():
            blank = _logits(frames, self.network.head.weight, self.network.head.bias).softmax(1)[:, 0]
        return binary_cross_entropy_with_logits(gate(frames)[:, 0].float(), blank.float())

    def _reading_loss(self, features: Tensor, batch: Batch, guided: bool, sampled: bool) -> Tensor:
        """CTC a character, or if `guided`, cross-entropy on the frames whose classes the guide gives."""
        weight: Tensor = self.network.head.weight
        bias: Tensor = self.network.head.bias
        moved = self._moved
        labels = batch.guide_classes if guided else batch.labels
        if sampled:
            scored = sample_classes(features.flatten(0, 1), self.network.head, batch.labels)
            classes, labels = moved(scored.classes), scored.places[labels]
            weight = weight.index_select(0, classes)
            bias = bias.index_select(0, classes) + moved(scored.offsets)
        if guided:
            chosen = features.flatten(0, 1).index_select(0, moved(batch.guide_frames))
            return cross_entropy(linear(chosen, weight, bias), moved(labels))
        targets = labels, self.network.spec.frames(batch.widths), batch.label_lengths
        cap, reduction = self._soft_cap, "none" if self._soft_cap else "mean"
        if self._backend == "cpu":
            layer = features.transpose(0, 1), weight, bias
            loss = linear_ctc_loss(*layer, *targets, reduction=reduction, backend="cpu")
        else:
            logits = _logits(features, weight, bias).transpose(0, 1)
            loss = ctc_loss(logits, *targets, reduction=reduction, backend=self._backend)
        return cap * (loss / moved(batch.label_lengths).clamp(1) / cap).log1p().mean() if cap else loss


def _logits(features: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    if not features.is_cuda:
        return linear(features, weight, bias)
    # Tensor cores want a multiple of 8 classes; the extra ones are never likely.
    extra = -len(weight) % 8
    return linear(features, pad(weight, (0, 0, 0, extra)), pad(bias, (0, extra), value=-1e4))


class ScoredClasses(NamedTuple):
    """`offsets`, added to their logits, make the softmax's denominator an unbiased estimate.

    `places` maps a class of the alphabet to its place among `classes`; the blank stays at 0.
    """

    classes: Tensor
    offsets: Tensor
    places: Tensor


@torch.no_grad()
def sample_classes(features: Tensor, head: nn.Linear, labels: Tensor) -> ScoredClasses:
    """Sampled softmax: the labels' classes, those that the frames (R, D) are mistaken for, and a few others.

    That spares a CPU most of the output layer. The draw follows from the batch and the weights, so a resumed
    run repeats it.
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
