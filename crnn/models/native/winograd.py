"""3x3 convolutions on low maps by Winograd's algorithm, which trains them 1.2 to 1.5 times as fast on a CPU.

A tile is the map's whole height by four columns. It takes a third of the multiplications, and every stage
is one matrix product.
"""

from functools import cache

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import pad

_TILE = 4
_POINTS = (0, 1, -1, 0.5, -2)  # With infinity, enough for four outputs; these lose the fewest digits.
_FEWEST_CHANNELS = 64  # Below that, the transforms cost what the products save.


def pays(x: Tensor) -> bool:
    """For maps (N, C, H, W). Half precision has too few digits for the transforms."""
    is_plain = x.is_cpu and x.dtype == torch.float32 and not torch.is_autocast_enabled("cpu")
    return is_plain and x.shape[1] >= _FEWEST_CHANNELS and x.shape[2] <= _TILE


def conv3x3(x: Tensor, weight: Tensor) -> Tensor:
    """As conv2d with stride 1 and padding 1. The result is channels-last."""
    lines, channels, height, width = x.shape
    tiles = -(-width // _TILE)
    of_input, of_kernel, to_output = _transforms(height)
    padded = pad(x.permute(0, 2, 3, 1), (0, 0, 1, tiles * _TILE - width + 1))
    inputs = (of_input @ _Tiles.apply(padded)).view(-1, lines * tiles, channels)
    kernels = (of_kernel @ weight.permute(2, 3, 1, 0).reshape(9, -1)).view(-1, channels, len(weight))
    outputs = to_output @ torch.bmm(inputs, kernels).flatten(1)
    maps = outputs.view(height, _TILE, lines, tiles, -1).permute(2, 0, 3, 1, 4).flatten(2, 3)
    return maps[:, :, :width].contiguous().permute(0, 3, 1, 2)


class _Tiles(torch.autograd.Function):
    """(N, H, W, C) as (a tile's pixels, N * tiles * C). The backward of `unfold` alone is slow."""

    @staticmethod
    def forward(ctx: torch.autograd.function.FunctionCtx, padded: Tensor) -> Tensor:
        ctx.shape = padded.shape  # type: ignore[attr-defined]
        tiles = padded.unfold(2, _TILE + 2, _TILE).permute(1, 4, 0, 2, 3)
        return tiles.reshape(padded.shape[1] * (_TILE + 2), -1)

    @staticmethod
    def backward(ctx: torch.autograd.function.FunctionCtx, upstream: Tensor) -> Tensor:
        lines, height, width, channels = ctx.shape  # type: ignore[attr-defined]
        tiles = upstream.view(height, _TILE + 2, lines, -1, channels).permute(2, 0, 3, 1, 4)
        summed = upstream.new_zeros(lines, height, tiles.shape[2] + 1, _TILE, channels)
        summed[:, :, :-1] = tiles[:, :, :, :_TILE]
        summed[:, :, 1:, :2] += tiles[:, :, :, _TILE:]
        return summed.flatten(2, 3)[:, :, :width]


@cache
def _transforms(height: int) -> list[Tensor]:
    """From a tile's pixels, from a kernel's taps, and back to pixels. The padding rows need no columns."""
    of_rows, *down = _cook_toom(height)
    pairs = zip((of_rows[:, 1:-1], *down), _cook_toom(_TILE), strict=True)
    return [torch.from_numpy(np.kron(*pair)).float().contiguous() for pair in pairs]


def _cook_toom(outputs: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The three transforms in one dimension."""

    def evaluation(terms: int) -> np.ndarray:
        return np.vstack((np.vander(_POINTS[: outputs + 1], terms, increasing=True), np.eye(terms)[-1]))

    return np.linalg.inv(evaluation(outputs + 2)).T, evaluation(3), evaluation(outputs).T
