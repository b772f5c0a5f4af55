"""Choosing a back end."""

from __future__ import annotations

from typing import Literal, Protocol

import torch
from torch import Tensor

from . import portable
from .targets import Targets

BackendName = Literal["cuda", "cpu", "portable"]


class Backend(Protocol):
    """What the modules `portable`, `cpu` and `cuda` provide."""

    def evaluate(
        self, logits: Tensor, targets: Targets, gradient: Tensor | None, upstream: Tensor | None
    ) -> Tensor:
        """Return the (N,) weighted losses and, if `gradient` is given, write every element of it."""

    def rescale(self, gradient: Tensor, upstream: Tensor) -> None:
        """Multiply `gradient` in place by `upstream`, a scalar or (N,), at no cost where that is 1."""


def fallback_reason(device: torch.device | str) -> str | None:
    """Why `backend="auto"` takes the portable path on `device`, or None if it has a kernel there."""
    return f"there is no kernel for {torch.device(device).type} devices"


def resolve_backend(device: torch.device | str, backend: str = "auto") -> BackendName:
    if backend in ("auto", "portable"):
        return "portable"
    raise ValueError(f"the {backend} CTC back end is unavailable: {fallback_reason(device)}")


def select(device: torch.device, dtype: torch.dtype, targets: Targets, backend: str) -> Backend:
    resolve_backend(device, backend)
    return portable
