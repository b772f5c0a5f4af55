"""The loss in torch operations, for any device and floating-point type.

A path visits only blank and the sample's own characters. So torch's recursion is run on just those
columns, and the (T, N, C) tensor is touched only for its softmax.
"""

from __future__ import annotations

import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import NDArray
from torch import Tensor

from .targets import Targets

# The recursion's rounding error grows with the loss; past this, float32 gradients are off by 1e-3.
_LARGEST_FLOAT32_LOSS = 1000.0


def evaluate(logits: Tensor, targets: Targets, gradient: Tensor | None, upstream: Tensor | None) -> Tensor:
    """See `backends.Backend`."""
    device = logits.device
    dtype = torch.promote_types(logits.dtype, torch.float32)
    if len(logits) == 0:
        # torch's recursion refuses an empty tensor, but not a frame that no sample uses.
        return evaluate(logits.new_zeros(1, *logits.shape[1:]), targets, None, None)

    columns, labels = _own_columns(targets, logits.shape[2])
    index = torch.from_numpy(columns).to(device).expand(len(logits), -1, -1)
    peaks = logits.amax(2, keepdim=True).to(dtype)
    own = logits.gather(2, index) - peaks
    in_place = gradient is not None and gradient.dtype == dtype
    exponentials = torch.sub(logits, peaks, out=gradient if in_place else None).exp_()
    totals = exponentials.sum(2, keepdim=True)
    own -= totals.log()

    losses, own_gradient = _recursion(own, labels, targets, with_gradient=gradient is not None)
    impossible = losses.isinf()
    if gradient is not None and own_gradient is not None:
        weights = torch.from_numpy(targets.gradient_weights).to(device, dtype)
        weights = (weights if upstream is None else weights * upstream)[:, None]
        exponentials.mul_(weights / totals).scatter_(2, index, own_gradient.mul_(weights))
        used = torch.from_numpy(targets.frames).to(device).masked_fill(impossible, 0)
        exponentials[torch.arange(len(logits), device=device)[:, None] >= used] = 0
        if not in_place:
            gradient.copy_(exponentials)
    if targets.zero_infinity:
        losses = losses.masked_fill(impossible, 0)
    return losses * torch.from_numpy(targets.loss_weights).to(device, dtype)


def rescale(gradient: Tensor, upstream: Tensor) -> None:
    """See `backends.Backend`."""
    # Looking at the value first is free only on a CPU.
    if not upstream.is_cpu or bool((upstream != 1).any()):
        gradient.mul_(upstream.reshape(-1, 1))


def _own_columns(targets: Targets, classes: int) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """Each sample's distinct classes, blank first, and its padded labels as indices into them.

    Short rows are filled with classes that the sample does not use, so that no row names one twice.
    """
    samples, longest = len(targets.lengths), int(targets.lengths.max())
    sample_of = np.repeat(np.arange(samples), targets.lengths)
    # Enough low classes to fill any row, whichever of them it already has.
    spare = np.arange(min(longest + 1, classes))
    candidates = np.concatenate([[targets.blank], spare])
    keys = np.concatenate(
        [sample_of * classes + targets.labels, (np.arange(samples)[:, None] * classes + candidates).ravel()]
    )
    distinct, inverse = np.unique(keys, return_inverse=True)
    owner, column = np.divmod(distinct, classes)
    rank = np.full(len(distinct), 2)
    rank[inverse[: len(sample_of)]] = 1
    rank[column == targets.blank] = 0
    order = np.argsort(owner * 3 + rank, kind="stable")
    place = np.empty_like(order)
    place[order] = np.arange(len(order)) - np.searchsorted(owner, owner)

    width = place[rank < 2].max() + 1
    columns = column[order][place[order] < width].reshape(samples, width)
    labels = np.zeros((samples, max(longest, 1)), np.int64)
    labels[np.arange(labels.shape[1]) < targets.lengths[:, None]] = place[inverse[: len(sample_of)]]
    return columns, labels


def _recursion(
    log_probs: Tensor, labels: NDArray[np.int64], targets: Targets, with_gradient: bool
) -> tuple[Tensor, Tensor | None]:
    """Each sample's loss, and its gradient with respect to the logits of these columns."""
    # Other accelerators lack float64 or this operator.
    device = log_probs.device if log_probs.is_cuda else torch.device("cpu")
    arguments = torch.from_numpy(labels).to(device), targets.frames.tolist(), targets.lengths.tolist()
    for dtype in (torch.float64,) if log_probs.is_cuda else (log_probs.dtype, torch.float64):
        with torch.enable_grad():
            leaf = log_probs.detach().to(device).to(dtype).requires_grad_(with_gradient)
            losses = F.ctc_loss(leaf, *arguments, reduction="none")
        if dtype == torch.float64 or losses.nan_to_num(0, 0).max() <= _LARGEST_FLOAT32_LOSS:
            break
    if not with_gradient:
        return losses.to(log_probs), None
    # torch returns softmax minus occupancy, which is already the gradient of the logits,
    # except for a NaN wherever a class has no probability.
    (gradient,) = torch.autograd.grad(losses, leaf, torch.ones_like(losses))
    return losses.detach().to(log_probs), gradient.masked_fill_(leaf.isneginf(), 0).to(log_probs)
