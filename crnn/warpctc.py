"""A drop-in replacement for `warpctc_pytorch.CTCLoss`."""

import torch
from torch import Tensor

from .ctc import ctc_loss

__all__ = ["CTCLoss"]


class CTCLoss(torch.nn.Module):
    """The sum of the samples' losses, as a float32 CPU tensor of shape (1,).

    `size_average` divides it by the number of samples. `length_average` divides it by the total number
    of frames instead. A label that cannot fit its frames has loss 0 and gradient 0.
    """

    def __init__(self, blank: int = 0, size_average: bool = False, length_average: bool = False) -> None:
        super().__init__()
        self.blank = blank
        self.size_average = size_average
        self.length_average = length_average

    def forward(self, acts: Tensor, labels: Tensor, act_lens: Tensor, label_lens: Tensor) -> Tensor:
        """`acts` is (T, N, C), before softmax; `labels` holds every sample's labels end to end."""
        total = ctc_loss(acts, labels, act_lens, label_lens, self.blank, "sum", zero_infinity=True)
        total = total.to("cpu", torch.float32).reshape(1)
        if self.length_average:
            return total / torch.as_tensor(act_lens).sum().clamp(min=1).cpu()
        return total / acts.shape[1] if self.size_average else total
