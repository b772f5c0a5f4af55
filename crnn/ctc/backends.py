"""Choosing a back end."""

from typing import Literal, Protocol

import torch
from torch import Tensor

from . import cpu, cuda, portable
from .targets import Targets

BackendName = Literal["cuda", "cpu", "portable"]


class Backend(Protocol):
    """What the modules `portable` and `cpu`, and a CUDA launcher, provide."""

    def evaluate(
        self, logits: Tensor, targets: Targets, gradient: Tensor | None, upstream: Tensor | None
    ) -> Tensor:
        """Return the (N,) weighted losses and, if `gradient` is given, write every element of it.

        Both tensors are (T, N, C) with adjacent classes. `gradient` is dense, and may be `logits` itself.
        It is multiplied by `upstream`, a scalar or (N,), before it is rounded to its own type.
        """

    def rescale(self, gradient: Tensor, upstream: Tensor) -> None:
        """Multiply `gradient` in place by `upstream`, a scalar or (N,), at no cost where that is 1."""


def fallback_reason(device: torch.device | str) -> str | None:
    """Why `backend="auto"` takes the portable path on `device`, or None if it has a kernel there."""
    device = torch.device(device)
    if device.type == "cpu":
        return cpu.unavailable_reason()
    if device.type == "cuda":
        outcome = cuda.launcher_or_reason(device)
        return outcome if isinstance(outcome, str) else None
    return f"there is no kernel for {device.type} devices"


def resolve_backend(device: torch.device | str, backend: str = "auto") -> BackendName:
    """The back end that tensors on `device` get. Raises ValueError if a named one is unavailable."""
    if backend == "portable":
        return "portable"
    if backend not in ("auto", "cuda", "cpu"):
        raise ValueError(f"backend must be one of auto, cuda, cpu, portable, not {backend!r}")
    device = torch.device(device)
    kind = device.type
    reason = fallback_reason(device) if backend in ("auto", kind) else f"the tensors are on {device}"
    if reason is None:
        return "cuda" if kind == "cuda" else "cpu"
    if backend == "auto":
        return "portable"
    raise ValueError(f"the {backend} back end of the CTC loss is unavailable: {reason}")


def select(device: torch.device, dtype: torch.dtype, targets: Targets, backend: str) -> Backend:
    name = resolve_backend(device, backend)
    # The kernels compute in float32.
    if name == "portable" or dtype == torch.float64:
        return portable
    if name == "cpu":
        return cpu
    launcher = cuda.launcher_or_reason(device)
    return (
        portable if isinstance(launcher, str) or targets.lengths.max() > cuda.MAX_LABEL_LENGTH else launcher
    )
