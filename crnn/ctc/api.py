"""The two public losses."""

import torch
from torch import Tensor

from . import linear
from .backends import select
from .loss import LogitsLoss
from .targets import Integers, make_targets
from .traced import traced_loss

_FLOATS = (torch.float32, torch.bfloat16, torch.float16, torch.float64)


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
    """The CTC loss of `logits`, in float32 (float64 for float64 logits).

    Args:
        logits: (T, N, C), before softmax. A transposed (N, T, C) tensor is used as it is.
        labels: every sample's labels end to end, or padded to (N, L). Any integer type, on any device,
            like the lengths; only on the CPU do they cost a GPU no synchronisation.
        input_lengths: (N,) frames in use. Later frames are never read, and their gradient is 0.
        label_lengths: (N,).
        blank: the class that stands for no character.
        reduction: "mean" of each loss over its label's length, "sum", or "none" for (N,) losses.
        norm_by_times: divide each sample's gradient, but not its loss, by its number of frames.
        zero_infinity: give 0 instead of inf for a label that cannot fit. Its gradient is 0 either way.
        backend: "auto", "cuda", "cpu" or "portable".
    """
    _check_tensor("logits", logits, "TNC")
    options = blank, reduction, norm_by_times, zero_infinity
    if torch.compiler.is_compiling():
        return traced_loss([logits], (labels, input_lengths, label_lengths), options, backend, 0.0)

    targets = make_targets(logits.shape, labels, input_lengths, label_lengths, *options)
    chosen = select(logits.device, logits.dtype, targets, backend)
    if logits.stride(2) != 1:
        logits = logits.contiguous()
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
    """`ctc_loss(F.linear(features, weight, bias), ...)`, holding only a few samples' logits at a time.

    Args:
        features: (T, N, D).
        weight: (C, D).
        bias: (C,), or None.
        tolerance: the CPU back end skips negligible work, but never changes the gradient of `features` or
            of `weight` by more than this share of its norm. 0 skips nothing. The loss and the gradient
            of `bias` are always exact.
    """
    _check_layer(features, weight, bias)
    if not 0 <= tolerance < 1:
        raise ValueError(f"tolerance must be at least 0 and less than 1, not {tolerance}")
    inputs = _in_one_type([features, weight] if bias is None else [features, weight, bias])
    options = blank, reduction, norm_by_times, zero_infinity
    if torch.compiler.is_compiling():
        return traced_loss(inputs, (labels, input_lengths, label_lengths), options, backend, tolerance)

    targets = make_targets((*features.shape[:2], len(weight)), labels, input_lengths, label_lengths, *options)
    chosen = select(features.device, inputs[0].dtype, targets, backend)
    layer = inputs[0], inputs[1], None if bias is None else inputs[2]
    if torch.is_grad_enabled() and any(each.requires_grad for each in inputs):
        return linear.LinearLoss.apply(*layer, targets, chosen, tolerance, reduction != "none")
    losses, _ = linear.evaluate(layer, (False,) * 3, targets, chosen, tolerance)
    return losses if reduction == "none" else losses.sum()


def _check_tensor(name: str, tensor: Tensor, letters: str) -> None:
    if not isinstance(tensor, Tensor) or tensor.dtype not in _FLOATS:
        kind = tensor.dtype if isinstance(tensor, Tensor) else type(tensor).__name__
        raise TypeError(f"{name} must be a tensor of float16, bfloat16, float32 or float64, not {kind}")
    if tensor.dim() != len(letters):
        raise ValueError(f"{name} must have shape ({', '.join(letters)}), not {tuple(tensor.shape)}")


def _check_layer(features: Tensor, weight: Tensor, bias: Tensor | None) -> None:
    _check_tensor("features", features, "TND")
    _check_tensor("weight", weight, "CD")
    if weight.shape[1] != features.shape[2]:
        raise ValueError(f"features have D = {features.shape[2]}, but weight has D = {weight.shape[1]}")
    if bias is not None:
        _check_tensor("bias", bias, "C")
        if len(bias) != len(weight):
            raise ValueError(f"weight has C = {len(weight)}, but bias has C = {len(bias)}")
    if weight.device != features.device or (bias is not None and bias.device != features.device):
        raise ValueError("features, weight and bias must be on one device")


def _in_one_type(tensors: list[Tensor]) -> list[Tensor]:
    """As `F.linear` would take them, under autocast or not."""
    kind = tensors[0].device.type
    if torch.is_autocast_enabled(kind):
        dtype = torch.get_autocast_dtype(kind)
        tensors = [each if each.dtype == torch.float64 else each.to(dtype) for each in tensors]
    if any(each.dtype != tensors[0].dtype for each in tensors):
        raise TypeError(
            f"features, weight and bias must have one type, not {[each.dtype for each in tensors]}"
        )
    return tensors
