"""The network and its loss as one module, which is what DDP wraps."""

import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy, linear, pad

from crnn.ctc import ctc_loss, linear_ctc_loss
from crnn.model.network import Network
from crnn.training.input.batches import Batch
from crnn.training.sampled import sample_classes


class Objective(nn.Module):
    def __init__(self, network: Network, backend: str, compiled: bool) -> None:
        super().__init__()
        self.network, self._backend = network, backend
        if compiled:  # The CNN is where fusing pays; torch does not compile LSTMs.
            network.backbone.compile(dynamic=True)
        self.last_features: Tensor | None = None

    def forward(self, batch: Batch, guided: bool, sampled: bool = False) -> Tensor:
        """CTC a character, or if `guided`, cross-entropy on the frames whose classes the guide gives."""
        weight: Tensor = self.network.head.weight
        bias: Tensor = self.network.head.bias

        def moved(tensor: Tensor) -> Tensor:
            return tensor.to(weight.device, non_blocking=weight.is_cuda)

        images = moved(batch.images).to(torch.float32, memory_format=torch.channels_last)
        features = self.network.features(images, batch.widths)
        self.last_features = features.detach()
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
        if self._backend == "cpu":
            return linear_ctc_loss(features.transpose(0, 1), weight, bias, *targets, backend="cpu")
        return ctc_loss(_logits(features, weight, bias).transpose(0, 1), *targets, backend=self._backend)


def _logits(features: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    if not features.is_cuda:
        return linear(features, weight, bias)
    # Tensor cores want a multiple of 8 classes; the extra ones are never likely.
    extra = -len(weight) % 8
    return linear(features, pad(weight, (0, 0, 0, extra)), pad(bias, (0, extra), value=-1e4))
