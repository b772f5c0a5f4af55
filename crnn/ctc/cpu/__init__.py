"""The CPU back end: tensors in, calls to the C++ kernel out."""

import functools

import numpy as np
import torch
from torch import Tensor

from ..portable import rescale
from ..targets import Targets
from .binding import Library, LossProblem

__all__ = ["evaluate", "library", "rescale", "unavailable_reason"]


@functools.cache
def library() -> Library:
    return Library()


@functools.cache
def unavailable_reason() -> str | None:
    try:
        library()
    except OSError as error:
        return str(error)
    return None


def evaluate(logits: Tensor, targets: Targets, gradient: Tensor | None, upstream: Tensor | None) -> Tensor:
    """See `backends.Backend`."""
    out = gradient
    if logits.dtype != torch.float32:
        logits = logits.float()
        out = None if gradient is None else logits

    weights = targets.gradient_weights
    if upstream is not None:
        weights = weights * upstream.numpy()
    losses = np.empty(len(weights))
    library().solve(
        LossProblem(
            logits.data_ptr(),
            None if out is None else out.data_ptr(),
            *(a.ctypes.data for a in (targets.labels, targets.frames, targets.lengths, weights, losses)),
            *logits.stride()[:2],
            *(logits if out is None else out).stride()[:2],
            *logits.shape,
            targets.blank,
        )
    )
    if gradient is not None and out is not gradient:
        gradient.copy_(logits)
    if targets.zero_infinity:
        losses[losses == np.inf] = 0
    return torch.from_numpy((losses * targets.loss_weights).astype(np.float32))
