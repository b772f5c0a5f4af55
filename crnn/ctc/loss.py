"""The loss of a (T, N, C) tensor of logits, as an autograd function.

The forward pass writes the gradient while each frame is still in cache, so a training step reads the
logits once and writes the gradient once. The backward pass only hands it over.
"""

from typing import Any

import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from . import buffers
from .backends import Backend
from .targets import Targets


def new_gradient(logits: Tensor) -> Tensor:
    """Dense, and batch-major if the logits are, so that the layer before needs no copy."""
    frames, samples, classes = logits.shape
    batch_major = logits.stride(1) > logits.stride(0)
    strides = (classes, frames * classes, 1) if batch_major else (samples * classes, classes, 1)
    return buffers.empty(logits, logits.shape, strides)


def waits_for_upstream(dtype: torch.dtype) -> bool:
    """A float16 gradient underflows unless the loss scale is applied before it is rounded."""
    return dtype == torch.float16


class LogitsLoss(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, logits: Tensor, targets: Targets, backend: Backend, reduce: bool) -> Tensor:
        ctx.save_for_backward(logits)
        ctx.targets, ctx.backend = targets, backend
        ctx.gradient = None if waits_for_upstream(logits.dtype) else new_gradient(logits)
        losses = backend.evaluate(logits, targets, ctx.gradient, None)
        return losses.sum() if reduce else losses

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, upstream: Tensor) -> tuple[Tensor, None, None, None]:
        # With our reference gone, autograd takes the buffer instead of copying it.
        # A second backward pass therefore starts again from the logits.
        gradient, ctx.gradient = ctx.gradient, None
        if gradient is None:
            (logits,) = ctx.saved_tensors
            gradient = new_gradient(logits)
            ctx.backend.evaluate(logits, ctx.targets, gradient, upstream)
        else:
            ctx.backend.rescale(gradient, upstream)
        return gradient, None, None, None
