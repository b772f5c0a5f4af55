"""The two public losses."""

from __future__ import annotations

import torch
from torch import Tensor

from .backends import select
from .loss import LogitsLoss
from .targets import Integers, make_targets


def ctc_loss(
    logits: Tensor,
    labels: Integers,
    input_lengths: Integers,
    label_lengths: Integers,
    blank: int = 0,
    reduction: str = "mean",
    norm_by_times: bool = False,
    zero_infinity: bool = False,
    *,
    backend: str = "auto",
) -> Tensor:
    targets = make_targets(
        logits.shape, labels, input_lengths, label_lengths, blank, reduction, norm_by_times, zero_infinity
    )
    chosen = select(logits.device, logits.dtype, targets, backend)
    if logits.requires_grad and torch.is_grad_enabled():
        return LogitsLoss.apply(logits, targets, chosen, reduction != "none")
    losses = chosen.evaluate(logits, targets, None, None)
    return losses if reduction == "none" else losses.sum()


def linear_ctc_loss(
    features: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    labels: Integers,
    input_lengths: Integers,
    label_lengths: Integers,
    blank: int = 0,
    reduction: str = "mean",
    norm_by_times: bool = False,
    zero_infinity: bool = False,
    *,
    backend: str = "auto",
    tolerance: float = 1e-3,
) -> Tensor:
    logits = torch.nn.functional.linear(features, weight, bias)
    options = blank, reduction, norm_by_times, zero_infinity
    return ctc_loss(logits, labels, input_lengths, label_lengths, *options, backend=backend)
