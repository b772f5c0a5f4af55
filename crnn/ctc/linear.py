"""The output layer and the loss in one, a few whole samples at a time."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from . import buffers, cpu
from .backends import Backend
from .cpu.skipping import Skipper
from .loss import waits_for_upstream
from .targets import Targets

# A CPU's chunk of logits should stay in its last cache. A GPU's should outlast the host's work on the next.
_CPU_CHUNK_BYTES = 16 << 20
_GPU_CHUNK_BYTES = 256 << 20

Gradients = list[Tensor | None]


def evaluate(
    layer: tuple[Tensor, Tensor, Tensor | None],
    wanted: Sequence[bool],
    targets: Targets,
    backend: Backend,
    tolerance: float,
    upstream: Tensor | None = None,
) -> tuple[Tensor, Gradients]:
    """The (N,) weighted losses, and those gradients of `layer` (features, weight, bias) that are wanted."""
    features, weight, bias = layer
    (max_frames, samples, width), classes = features.shape, len(weight)
    features = _without_padding(features, targets)
    summed = torch.promote_types(weight.dtype, torch.float32)
    features_gradient = features.new_zeros(features.shape) if wanted[0] else None
    weight_gradient = weight.new_zeros(weight.shape, dtype=summed) if wanted[1] else None
    bias_gradient = weight.new_zeros(classes, dtype=summed) if wanted[2] else None
    may_skip = backend is cpu and weight.dtype == torch.float32 and tolerance > 0 and any(wanted[:2])
    skipper = Skipper(weight, weight_gradient, tolerance) if may_skip else None

    step = _samples_a_chunk(features, classes)
    buffer = buffers.empty(features, (max_frames * step, classes), (classes, 1))
    losses = []
    for start in range(0, samples, step):
        stop = min(start + step, samples)
        chunk = targets.samples(start, stop)
        shape = int(chunk.frames.max()), stop - start
        rows = features[: shape[0], start:stop].flatten(0, 1).contiguous()
        scores = buffer[: len(rows)]
        if bias is None:
            torch.mm(rows, weight.T, out=scores)
        else:
            torch.addmm(bias, rows, weight.T, out=scores)
        # From here on, `scores` holds their own gradient.
        logits = scores.view(*shape, classes)
        own_upstream = upstream[start:stop] if upstream is not None and upstream.dim() else upstream
        losses.append(backend.evaluate(logits, chunk, logits if any(wanted) else None, own_upstream))

        if bias_gradient is not None:
            bias_gradient += scores.sum(0, dtype=summed)
        rows_gradient = None if features_gradient is None else torch.zeros_like(rows)
        if not (skipper and len(rows) and skipper.apply(scores, rows, rows_gradient, stop / samples)):
            _add_product(rows_gradient, scores, weight)
            _add_product(weight_gradient, scores.T, rows)
        if features_gradient is not None and rows_gradient is not None:
            features_gradient[: shape[0], start:stop] = rows_gradient.view(*shape, width)

    if skipper and not skipper.kept_its_promise():
        return evaluate(layer, wanted, targets, backend, 0, upstream)
    gradients = features_gradient, weight_gradient, bias_gradient
    return torch.cat(losses), [None if each is None else each.to(weight.dtype) for each in gradients]


def _samples_a_chunk(features: Tensor, classes: int) -> int:
    max_frames, samples, _ = features.shape
    room = _CPU_CHUNK_BYTES if features.is_cpu else _GPU_CHUNK_BYTES
    most = max(1, room // max(1, max_frames * classes * features.element_size()))
    chunks = -(-samples // most)
    return -(-samples // chunks)


def _without_padding(features: Tensor, targets: Targets) -> Tensor:
    """A NaN in an unused frame would reach the weight's gradient, as 0 times NaN."""
    if targets.frames.min() == len(features):
        return features
    unused = torch.from_numpy(np.arange(len(features))[:, None, None] >= targets.frames[:, None])
    if features.is_cuda:
        unused = unused.pin_memory()
    return features.masked_fill(unused.to(features.device, non_blocking=features.is_cuda), 0)


def _add_product(total: Tensor | None, left: Tensor, right: Tensor) -> None:
    if total is None:
        return
    if total.dtype == left.dtype:
        total.addmm_(left, right)
    else:
        total += left @ right


def needs_upstream(dtype: torch.dtype, reduce: bool) -> bool:
    """Once the samples' gradients are summed, they can no longer be scaled one by one."""
    return waits_for_upstream(dtype) or not reduce


class LinearLoss(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any,
        features: Tensor,
        weight: Tensor,
        bias: Tensor | None,
        targets: Targets,
        backend: Backend,
        tolerance: float,
        reduce: bool,
    ) -> Tensor:
        ctx.arguments = targets, backend, tolerance
        ctx.postponed = needs_upstream(features.dtype, reduce)
        wanted = (False,) * 3 if ctx.postponed else ctx.needs_input_grad[:3]
        losses, gradients = evaluate((features, weight, bias), wanted, *ctx.arguments)
        ctx.save_for_backward(*((features, weight, bias) if ctx.postponed else gradients))
        return losses.sum() if reduce else losses

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, upstream: Tensor) -> tuple[Tensor | None, ...]:
        if ctx.postponed:
            targets, backend, tolerance = ctx.arguments
            wanted = ctx.needs_input_grad[:3]
            _, gradients = evaluate(ctx.saved_tensors, wanted, targets, backend, tolerance, upstream)
        else:
            gradients = [None if each is None else each * upstream for each in ctx.saved_tensors]
        return *gradients, None, None, None, None
