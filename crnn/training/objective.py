"""The network and its loss as one module, which is what DDP wraps."""

import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy, linear, pad

from crnn.ctc import ctc_loss, linear_ctc_loss
from crnn.data.batches import Batch
from crnn.model.network import Network


class Objective(nn.Module):
    def __init__(self, network: Network, backend: str, compiled: bool) -> None:
        super().__init__()
        self.network, self._backend = network, backend
        if compiled:  # The CNN is where fusing pays; torch does not compile LSTMs.
            network.backbone.compile(dynamic=True)
        self.last_features: Tensor | None = None

    def forward(self, batch: Batch, guided: bool) -> Tensor:
        """CTC a character, or if `guided`, cross-entropy on the frames whose classes the guide gives."""
        head = self.network.head

        def moved(tensor: Tensor) -> Tensor:
            return tensor.to(head.weight.device, non_blocking=True)

        images = moved(batch.images).to(torch.float32, memory_format=torch.channels_last)
        features = self.network.features(images, batch.widths)
        self.last_features = features.detach()
        if guided:
            chosen = features.flatten(0, 1).index_select(0, moved(batch.guide_frames))
            return cross_entropy(head(chosen), moved(batch.guide_classes))
        targets = batch.labels, self.network.spec.frames(batch.widths), batch.label_lengths
        if self._backend == "cpu":
            return linear_ctc_loss(features.transpose(0, 1), head.weight, head.bias, *targets, backend="cpu")
        return ctc_loss(self._logits(features).transpose(0, 1), *targets, backend=self._backend)

    def _logits(self, features: Tensor) -> Tensor:
        head = self.network.head
        if not features.is_cuda:
            return head(features)
        # Tensor cores want a multiple of 8 classes; the extra ones are never likely.
        extra = -head.out_features % 8
        return linear(features, pad(head.weight, (0, 0, 0, extra)), pad(head.bias, (0, extra), value=-1e4))
