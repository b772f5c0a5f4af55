"""Both losses as one opaque operator, which lets `torch.compile` keep them in its graph.

Eager calls do not come this way, because the dispatcher's overhead rivals a GPU's time for the whole loss.
"""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from . import buffers, linear
from .backends import select
from .loss import waits_for_upstream
from .targets import Integers, make_targets


def traced_loss(
    inputs: Sequence[Tensor],
    integers: Sequence[Integers],
    options: tuple[int, str, bool, bool],
    backend: str,
    tolerance: float,
) -> Tensor:
    """`inputs` is (logits,), (features, weight) or (features, weight, bias)."""
    dtype, reduce = inputs[0].dtype, options[1] != "none"
    postponed = waits_for_upstream(dtype) if len(inputs) == 1 else linear.needs_upstream(dtype, reduce)
    wanted = [each.requires_grad and torch.is_grad_enabled() and not postponed for each in inputs]
    tensors = [torch.as_tensor(each) for each in integers]
    losses = torch.ops.crnn.ctc_loss(list(inputs), *tensors, *options, backend, tolerance, wanted, None)[0]
    return losses.sum() if reduce else losses


# Spelt out, because torch 2.6 cannot infer it from built-in generic types.
_SCHEMA = (
    "(Tensor[] inputs, Tensor labels, Tensor input_lengths, Tensor label_lengths, int blank, str reduction, "
    "bool norm_by_times, bool zero_infinity, str backend, float tolerance, bool[] wanted, Tensor? upstream) "
    "-> Tensor[]"
)


@torch.library.custom_op("crnn::ctc_loss", mutates_args=(), schema=_SCHEMA)
def _operator(
    inputs: list[Tensor],
    labels: Tensor,
    input_lengths: Tensor,
    label_lengths: Tensor,
    blank: int,
    reduction: str,
    norm_by_times: bool,
    zero_infinity: bool,
    backend: str,
    tolerance: float,
    wanted: list[bool],
    upstream: Tensor | None,
) -> list[Tensor]:
    """The weighted losses, then the wanted gradients."""
    first = inputs[0]
    shape = first.shape if len(inputs) == 1 else (*first.shape[:2], len(inputs[1]))
    options = blank, reduction, norm_by_times, zero_infinity
    targets = make_targets(shape, labels, input_lengths, label_lengths, *options)
    chosen = select(first.device, first.dtype, targets, backend)
    if len(inputs) == 1:
        # Always frame-major: the compiler may give `first` other strides than it had when traced.
        strides = shape[1] * shape[2], shape[2], 1
        gradients = [buffers.empty(first, shape, strides) if wanted[0] else None]
        logits = first if first.stride(2) == 1 else first.contiguous()
        losses = chosen.evaluate(logits, targets, gradients[0], upstream)
    else:
        layer = first, inputs[1], inputs[2] if len(inputs) == 3 else None
        losses, gradients = linear.evaluate(layer, [*wanted, False][:3], targets, chosen, tolerance, upstream)
    return [losses, *(each for each in gradients if each is not None)]


@_operator.register_fake
def _shapes(inputs: list[Tensor], *rest: Any) -> list[Tensor]:
    first, wanted = inputs[0], rest[-2]
    losses = first.new_empty(first.shape[1], dtype=torch.promote_types(first.dtype, torch.float32))
    return [losses, *(each.new_empty(each.shape) for each, want in zip(inputs, wanted, strict=True) if want)]


def _remember(ctx: Any, inputs: tuple[Any, ...], output: list[Tensor]) -> None:
    differentiable, labels, input_lengths, label_lengths, *ctx.options, wanted, _ = inputs
    ctx.needed = [each.requires_grad for each in differentiable]
    ctx.postponed = not any(wanted)
    ctx.save_for_backward(
        *((*differentiable, labels, input_lengths, label_lengths) if ctx.postponed else output[1:])
    )


def _backward(ctx: Any, upstreams: list[Tensor]) -> tuple[Any, ...]:
    upstream, saved = upstreams[0], list(ctx.saved_tensors)
    if ctx.postponed:
        gradients = torch.ops.crnn.ctc_loss(saved[:-3], *saved[-3:], *ctx.options, ctx.needed, upstream)[1:]
    else:
        # A layer's gradients come early only if the losses are summed, which scales them all alike.
        factor = upstream[:, None] if len(ctx.needed) == 1 else upstream[0]
        gradients = [(each * factor).to(each.dtype) for each in saved]
    remaining = iter(gradients)
    return [next(remaining) if need else None for need in ctx.needed], *[None] * 11


_operator.register_autograd(_backward, setup_context=_remember)
