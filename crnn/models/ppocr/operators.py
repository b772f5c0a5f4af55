"""ONNX's operators as torch calls. Each takes the node's attributes and then its inputs."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

Attributes = dict[str, Any]
_CASTS = {1: torch.float32, 6: torch.int32, 7: torch.int64, 9: torch.bool, 11: torch.float64}


def _numbers(attributes: Attributes, name: str, given: Tensor | None, default: Any = None) -> Any:
    """Later opsets turned several attributes into inputs."""
    return attributes.get(name, default) if given is None else given.tolist()


def _padding(attributes: Attributes, x: Tensor, kernel: list[int]) -> list[int]:
    """Top, left, bottom and right."""
    mode = attributes.get("auto_pad", b"NOTSET")
    if not mode.startswith(b"SAME"):
        return attributes.get("pads", [0] * 4)
    sides = zip(
        x.shape[2:],
        kernel,
        attributes.get("strides", (1, 1)),
        attributes.get("dilations", (1, 1)),
        strict=True,
    )
    totals = [
        max(0, (size - 1) // step * step + (taps - 1) * gap + 1 - size) for size, taps, step, gap in sides
    ]
    before = [(total + (mode == b"SAME_LOWER")) // 2 for total in totals]
    return before + [total - first for total, first in zip(totals, before, strict=True)]


def _padded(attributes: Attributes, x: Tensor, kernel: list[int], fill: float) -> tuple[Tensor, list[int]]:
    """torch's own padding is the same on both sides."""
    top, left, bottom, right = _padding(attributes, x, kernel)
    if (top, left) == (bottom, right):
        return x, [top, left]
    return functional.pad(x, (left, right, top, bottom), value=fill), [0, 0]


def _conv(attributes: Attributes, x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    x, padding = _padded(attributes, x, list(weight.shape[2:]), 0)
    strides, dilations = attributes.get("strides", 1), attributes.get("dilations", 1)
    return functional.conv2d(x, weight, bias, strides, padding, dilations, attributes.get("group", 1))


def _max_pool(attributes: Attributes, x: Tensor) -> Tensor:
    kernel, ceil = attributes["kernel_shape"], bool(attributes.get("ceil_mode"))
    x, padding = _padded(attributes, x, kernel, -torch.inf)
    return functional.max_pool2d(x, kernel, attributes.get("strides", 1), padding, ceil_mode=ceil)


def _average_pool(attributes: Attributes, x: Tensor) -> Tensor:
    kernel, ceil = attributes["kernel_shape"], bool(attributes.get("ceil_mode"))
    x, padding = _padded(attributes, x, kernel, 0)
    counts_padding = bool(attributes.get("count_include_pad"))
    return functional.avg_pool2d(x, kernel, attributes.get("strides", 1), padding, ceil, counts_padding)


def _batch_norm(
    attributes: Attributes, x: Tensor, scale: Tensor, bias: Tensor, mean: Tensor, variance: Tensor
) -> Tensor:
    """Always with its stored statistics: most of a PP-OCR's are folded into its convolutions anyway."""
    return functional.batch_norm(
        x, mean.detach(), variance.detach(), scale, bias, eps=attributes.get("epsilon", 1e-5)
    )


def _clip(attributes: Attributes, x: Tensor, low: Tensor | None = None, high: Tensor | None = None) -> Tensor:
    bounds = (
        attributes.get(name) if given is None else given.item()
        for name, given in (("min", low), ("max", high))
    )
    return x.clamp(*bounds)


def _divide(_: Attributes, x: Tensor, y: Tensor) -> Tensor:
    return torch.div(x, y, rounding_mode=None if x.is_floating_point() else "trunc")


def _slice(attributes: Attributes, x: Tensor, *given: Tensor | None) -> Tensor:
    names = zip(("starts", "ends", "axes", "steps"), (*given, None, None, None, None), strict=False)
    starts, ends, axes, steps = (_numbers(attributes, name, value) for name, value in names)
    index = [slice(None)] * x.ndim
    for place, (start, end) in enumerate(zip(starts, ends, strict=True)):
        index[axes[place] if axes else place] = slice(start, end, steps[place] if steps else 1)
    return x[tuple(index)]


def _reshape(_: Attributes, x: Tensor, shape: Tensor) -> Tensor:
    return x.reshape([size or x.shape[axis] for axis, size in enumerate(shape.tolist())])


def _squeeze(attributes: Attributes, x: Tensor, axes: Tensor | None = None) -> Tensor:
    return x.squeeze(_numbers(attributes, "axes", axes, list(range(x.ndim))))


def _unsqueeze(attributes: Attributes, x: Tensor, axes: Tensor | None = None) -> Tensor:
    added = _numbers(attributes, "axes", axes)
    for axis in sorted(axis % (x.ndim + len(added)) for axis in added):
        x = x.unsqueeze(axis)
    return x


def _mean(attributes: Attributes, x: Tensor, axes: Tensor | None = None) -> Tensor:
    return x.mean(_numbers(attributes, "axes", axes), bool(attributes.get("keepdims", 1)))


def _gather(attributes: Attributes, x: Tensor, index: Tensor) -> Tensor:
    return x[(slice(None),) * (attributes.get("axis", 0) % x.ndim) + (index,)]


def _layer_norm(attributes: Attributes, x: Tensor, scale: Tensor, bias: Tensor | None = None) -> Tensor:
    return functional.layer_norm(x, scale.shape, scale, bias, attributes.get("epsilon", 1e-5))


def _lstm(
    attributes: Attributes, x: Tensor, of_input: Tensor, of_state: Tensor, *given: Any
) -> tuple[Tensor, ...]:
    biases, _, hidden, cell = (*given, None, None, None, None)[:4]
    directions, size = len(of_input), attributes["hidden_size"]
    biases = x.new_zeros(directions, 8 * size) if biases is None else biases
    states = [
        (x.new_zeros(directions, x.shape[1], size) if each is None else each).to(x.device).float()
        for each in (hidden, cell)
    ]
    weights = [
        # ONNX orders the gates input, output, forget, cell; torch, input, forget, cell, output.
        torch.cat([each.chunk(4)[gate] for gate in (0, 2, 3, 1)])
        for way in range(directions)
        for each in (of_input[way], of_state[way], *biases[way].chunk(2))
    ]
    with torch.autocast(x.device.type, enabled=False):
        outputs, hidden, cell = torch.lstm(
            x.float(), states, weights, True, 1, 0.0, torch.is_grad_enabled(), directions == 2, False
        )
    return outputs.unflatten(2, (directions, size)).transpose(1, 2), hidden, cell


def _plain(function: Callable[..., Tensor]) -> Callable[..., Tensor]:
    return lambda _, *inputs: function(*inputs)


OPERATORS: dict[str, Callable[..., Any]] = {
    **{
        name: _plain(getattr(torch, name.lower()))
        for name in ["Add", "Sub", "Mul", "Pow", "Sqrt", "Erf", "Relu", "Sigmoid", "Tanh", "MatMul"]
    },
    "AveragePool": _average_pool,
    "BatchNormalization": _batch_norm,
    "Cast": lambda attributes, x: x.to(_CASTS[attributes["to"]]),
    "Clip": _clip,
    "Concat": lambda attributes, *parts: torch.cat(parts, attributes["axis"]),
    "ConstantOfShape": lambda attributes, shape: (
        attributes.get("value", torch.zeros(1)).reshape(()).expand(shape.tolist())
    ),
    "Conv": _conv,
    "Div": _divide,
    "Expand": lambda _, x, shape: x.expand(torch.broadcast_shapes(x.shape, shape.tolist())),
    "Gather": _gather,
    "Gelu": _plain(functional.gelu),
    "GlobalAveragePool": lambda _, x: x.mean((2, 3), keepdim=True),
    "HardSigmoid": lambda attributes, x: (
        x * attributes.get("alpha", 0.2) + attributes.get("beta", 0.5)
    ).clamp(0, 1),
    "HardSwish": _plain(functional.hardswish),
    "Identity": lambda _, x: x,
    "LSTM": _lstm,
    "LayerNormalization": _layer_norm,
    "MaxPool": _max_pool,
    "ReduceMean": _mean,
    "Reshape": _reshape,
    "Shape": lambda _, x: torch.tensor(x.shape, device="cpu"),
    "Slice": _slice,
    "Softmax": lambda attributes, x: x.softmax(attributes.get("axis", -1)),
    "Squeeze": _squeeze,
    "Tile": lambda _, x, counts: x.repeat(counts.tolist()),
    "Transpose": lambda attributes, x: x.permute(attributes["perm"]),
    "Unsqueeze": _unsqueeze,
}
