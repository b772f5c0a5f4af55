"""The loss in torch operations, for any device and floating-point type.

A path visits only blank and the sample's own characters. So with a large alphabet torch's recursion is
run on just those columns, and the (T, N, C) tensor is touched only for its softmax.
"""

import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import NDArray
from torch import Tensor

from .targets import Targets

# Picking columns pays once there are this many classes for each position of the longest label.
_CLASSES_A_POSITION = 8
# The float32 recursion's error grows with the loss. Past the first of these each frame is renormalised,
# which removes most of it, and past the second the recursion is repeated in float64.
_DRIFTING_LOSS = 500.0
_LARGEST_FLOAT32_LOSS = 15_000.0


def evaluate(logits: Tensor, targets: Targets, gradient: Tensor | None, upstream: Tensor | None) -> Tensor:
    """See `backends.Backend`."""
    if len(logits) == 0:
        # Torch's recursion refuses an empty tensor, but not a frame that no sample uses.
        return evaluate(logits.new_zeros(1, *logits.shape[1:]), targets, None, None)
    device, dtype = logits.device, torch.promote_types(logits.dtype, torch.float32)
    weights = torch.from_numpy(targets.gradient_weights[:, None]).to(dtype).to(device)
    if upstream is not None:
        weights = weights * upstream.reshape(-1, 1)

    if logits.shape[2] >= _CLASSES_A_POSITION * (targets.lengths.max() + 1):
        losses = _on_own_columns(logits, targets, gradient, weights)
    else:
        losses, unweighted = _recursion(logits.log_softmax(2, dtype), targets, gradient is not None)
        if unweighted is not None:
            torch.mul(unweighted, weights, out=gradient)

    impossible = losses.isinf()
    if gradient is not None:
        used = torch.from_numpy(targets.frames).to(device).masked_fill(impossible, 0)
        gradient[torch.where(torch.arange(len(logits), device=device)[:, None] >= used)] = 0
    if targets.zero_infinity:
        losses = losses.masked_fill(impossible, 0)
    return losses * torch.from_numpy(targets.loss_weights).to(dtype).to(device)


def rescale(gradient: Tensor, upstream: Tensor) -> None:
    """See `backends.Backend`."""
    # Looking at the value first is free only on a CPU.
    if not upstream.is_cpu or upstream.numpy().min() != 1 or upstream.numpy().max() != 1:
        gradient.mul_(upstream.reshape(-1, 1))


def _on_own_columns(logits: Tensor, targets: Targets, gradient: Tensor | None, weights: Tensor) -> Tensor:
    columns, labels = _own_columns(targets, logits.shape[2])
    index = torch.from_numpy(columns).to(logits.device).expand(len(logits), -1, -1)
    peaks = logits.amax(2, keepdim=True).to(weights.dtype)
    own = logits.gather(2, index) - peaks
    in_place = gradient is not None and gradient.dtype == weights.dtype
    exponentials = torch.sub(logits, peaks, out=gradient if in_place else None).exp_()
    totals = exponentials.sum(2, keepdim=True)

    renumbered = targets._replace(labels=labels, blank=0)
    losses, own_gradient = _recursion(own.sub_(totals.log()), renumbered, gradient is not None)
    if gradient is not None and own_gradient is not None:
        exponentials.mul_(weights / totals).scatter_(2, index, own_gradient.mul_(weights))
        if not in_place:
            gradient.copy_(exponentials)
    return losses


def _own_columns(targets: Targets, classes: int) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """Each sample's distinct classes, blank first, and the flat labels as places in those rows.

    Short rows are filled with classes that the sample does not use, so that no row names one twice.
    """
    samples, count = len(targets.lengths), len(targets.labels)
    # Enough low classes to fill any row, whichever of them it already has.
    extras = np.append(np.arange(targets.lengths.max() + 1), targets.blank)
    starts = np.arange(samples) * classes
    keys = np.append(np.repeat(starts, targets.lengths) + targets.labels, starts[:, None] + extras)
    distinct, inverse = np.unique(keys, return_inverse=True)
    owner, column = np.divmod(distinct, classes)

    blank, used, filler = range(3)
    rank = np.full(len(distinct), filler)
    rank[inverse[:count]] = used
    rank[column == targets.blank] = blank
    order = np.lexsort((rank, owner))
    place = np.empty_like(order)
    place[order] = np.arange(len(order)) - np.searchsorted(owner, owner)
    width = place[rank != filler].max() + 1
    return column[order][place[order] < width].reshape(samples, width), place[inverse[:count]]


def _recursion(log_probs: Tensor, targets: Targets, with_gradient: bool) -> tuple[Tensor, Tensor | None]:
    """Each sample's loss, and its gradient with respect to the logits of these columns."""
    # Other accelerators may lack float64 or this operator.
    leaf = log_probs.detach().double() if log_probs.is_cuda else log_probs.detach().cpu()
    labels = torch.from_numpy(targets.labels).to(leaf.device)
    arguments = labels, targets.frames.tolist(), targets.lengths.tolist(), targets.blank
    with torch.enable_grad():
        losses = F.ctc_loss(leaf.requires_grad_(with_gradient), *arguments, reduction="none")
    if not with_gradient:
        return losses.to(log_probs), None

    largest = 0 if leaf.dtype == torch.float64 else losses.detach().nan_to_num(0, 0).max().item()
    if largest > _LARGEST_FLOAT32_LOSS:
        _, exact = _recursion(leaf.double(), targets, with_gradient)
        assert exact is not None
        return losses.detach().to(log_probs), exact.float().to(log_probs)
    # Torch returns softmax minus occupancy, which is already the gradient of the logits,
    # except for a NaN wherever a class has no probability.
    (gradient,) = torch.autograd.grad(losses, leaf, torch.ones_like(losses))
    gradient.masked_fill_(leaf.isneginf(), 0)
    if largest > _DRIFTING_LOSS:
        probs = leaf.detach().exp()
        occupancy = probs - gradient
        gradient = probs.addcdiv_(occupancy, occupancy.sum(2, keepdim=True), value=-1)
    return losses.detach().to(log_probs), gradient.to(log_probs)
