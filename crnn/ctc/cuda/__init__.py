"""The CUDA back end: compiled, loaded and checked once for each device, at first use."""

from __future__ import annotations

import threading
import warnings

import torch

from . import nvrtc, selfcheck
from .driver import Module
from .launcher import MAX_LABEL_LENGTH, Launcher

__all__ = ["MAX_LABEL_LENGTH", "launcher_or_reason"]

_outcomes: dict[int, Launcher | str] = {}
_starting = threading.Lock()


def launcher_or_reason(device: torch.device) -> Launcher | str:
    if device.index in _outcomes:
        return _outcomes[device.index]
    if torch.version.hip:
        return "the kernels are written for NVIDIA GPUs, and this is a ROCm build of torch"
    if not torch.cuda.is_available():
        return "torch finds no CUDA device"
    index = torch.cuda.current_device() if device.index is None else device.index
    with _starting:
        if index not in _outcomes:
            try:
                _outcomes[index] = _start(torch.device("cuda", index))
            except Exception as error:  # Whatever went wrong, the portable path can still train.
                _outcomes[index] = f"the CUDA kernels could not start on cuda:{index}: {error}"
                warnings.warn(
                    f"{_outcomes[index]}\nThe CTC loss falls back to its portable path.",
                    RuntimeWarning,
                    stacklevel=2,
                )
    return _outcomes[index]


def _start(device: torch.device) -> Launcher:
    major, minor = torch.cuda.get_device_capability(device)
    launcher = Launcher(Module(nvrtc.compile_kernels(10 * major + minor), device.index))
    selfcheck.check(launcher, device)
    return launcher
