"""The CUDA back end's host side: memory and launch shapes. Nothing here waits for the GPU."""

from __future__ import annotations

import ctypes
from ctypes import c_int, c_int64, c_void_p

import numpy as np
import torch
from torch import Tensor

from ..targets import Targets
from .driver import Launch, Module

_WARP = 32
_MAX_THREADS = 1024
# The long lattice kernel gives a thread four of the L + 1 positions.
MAX_LABEL_LENGTH = 4 * _MAX_THREADS - 1

_TYPE_NAMES = {torch.float32: "float32", torch.float16: "float16", torch.bfloat16: "bfloat16"}


def _typed(kind: type, names: str) -> list[tuple[str, type]]:
    return [(name, kind) for name in names.split()]


class Problem(ctypes.Structure):
    """Mirrors the structure in common.cu."""

    _fields_ = (
        *_typed(c_void_p, "logits gradient upstream"),
        *_typed(c_void_p, "first_cells first_labels frames lengths loss_weights gradient_weights labels"),
        *_typed(c_void_p, "alphas betas log2_probs repeats possible losses"),
        *_typed(c_int64, "logits_frame_stride logits_sample_stride"),
        *_typed(c_int64, "gradient_frame_stride gradient_sample_stride"),
        *_typed(c_int, "upstream_stride max_frames samples classes blank zero_infinity"),
    )


class Launcher:
    """A `backends.Backend` for one device.

    Temporary tensors may be freed as soon as the kernels are queued: torch reuses memory in stream order.
    """

    def __init__(self, module: Module) -> None:
        self._module = module

    def evaluate(
        self, logits: Tensor, targets: Targets, gradient: Tensor | None, upstream: Tensor | None
    ) -> Tensor:
        max_frames, samples, _ = logits.shape
        upstream = None if upstream is None else upstream.float()
        problem = _describe(logits, gradient, upstream)
        problem.blank, problem.zero_infinity = targets.blank, targets.zero_infinity
        cells = targets.frames * (targets.lengths + 1)
        table = self._upload(problem, targets, cells, logits.device)
        workspace = _reserve(problem, int(cells.sum()), len(targets.labels), logits.device)
        losses = logits.new_empty(samples, dtype=torch.float32)
        problem.losses = losses.data_ptr()

        rows, kind = max_frames * samples, _TYPE_NAMES[logits.dtype]
        positions = int(targets.lengths.max()) + 1
        size, per_thread = ("short", 1) if positions <= _MAX_THREADS else ("long", 4)
        directions = 1 if gradient is None else 2
        launches = [
            Launch(f"crnn_ctc_softmax_{kind}", rows, _threads_for_row(logits)),
            Launch(f"crnn_ctc_lattice_{size}", samples * directions, _whole_warps(positions, per_thread)),
            Launch(f"crnn_ctc_occupancy_{kind}", 0 if gradient is None else -(-rows // 4), 4 * _WARP),
        ]
        self._module.launch([each for each in launches if each.blocks], problem, self.stream(logits.device))
        del table, workspace
        return losses

    def rescale(self, gradient: Tensor, upstream: Tensor) -> None:
        upstream = upstream.float()
        # Enough blocks to fill a GPU, and few enough to cost nothing when they all return at once.
        if blocks := min(gradient.shape[0] * gradient.shape[1], 2048):
            launch = Launch(
                f"crnn_ctc_rescale_{_TYPE_NAMES[gradient.dtype]}", blocks, _threads_for_row(gradient)
            )
            self._module.launch(
                [launch], _describe(gradient, gradient, upstream), self.stream(gradient.device)
            )

    def stream(self, device: torch.device) -> int:
        return torch.cuda.current_stream(device).cuda_stream

    def _upload(self, problem: Problem, targets: Targets, cells: np.ndarray, device: torch.device) -> Tensor:
        """Send all the targets in one copy, from pinned memory so that it does not block."""
        arrays = {  # The widest elements first, so that each array is aligned.
            "first_cells": (cells.cumsum() - cells).astype(np.int64),
            "first_labels": (targets.lengths.cumsum() - targets.lengths).astype(np.int32),
            "frames": targets.frames.astype(np.int32),
            "lengths": targets.lengths.astype(np.int32),
            "loss_weights": targets.loss_weights.astype(np.float32),
            "gradient_weights": targets.gradient_weights.astype(np.float32),
            "labels": targets.labels.astype(np.int32),
        }
        size = sum(array.nbytes for array in arrays.values())
        staged = torch.empty(size, dtype=torch.uint8, device="cpu", pin_memory=device.type == "cuda")
        np.concatenate([array.view(np.uint8) for array in arrays.values()], out=staged.numpy())
        table = staged.to(device, non_blocking=True)
        address = table.data_ptr()
        for name, array in arrays.items():
            setattr(problem, name, address)
            address += array.nbytes
        return table


def _describe(logits: Tensor, gradient: Tensor | None, upstream: Tensor | None) -> Problem:
    problem = Problem(logits.data_ptr())
    problem.max_frames, problem.samples, problem.classes = logits.shape
    problem.logits_frame_stride, problem.logits_sample_stride, _ = logits.stride()
    if gradient is not None:
        problem.gradient = gradient.data_ptr()
        problem.gradient_frame_stride, problem.gradient_sample_stride, _ = gradient.stride()
    if upstream is not None:
        problem.upstream = upstream.data_ptr()
        problem.upstream_stride = upstream.stride(0) if upstream.dim() else 0
    return problem


def _reserve(problem: Problem, cells: int, labels: int, device: torch.device) -> Tensor:
    """One allocation for all working memory, widest elements first so that each part is aligned."""
    states = 0 if problem.gradient is None else 16 * cells
    workspace = torch.empty(
        2 * states + 8 * labels + 4 * (cells + problem.samples), dtype=torch.uint8, device=device
    )
    problem.alphas = start = workspace.data_ptr()
    problem.betas = start + states
    problem.repeats = start + 2 * states
    problem.log2_probs = start + 2 * states + 8 * labels
    problem.possible = start + 2 * states + 8 * labels + 4 * cells
    return workspace


def _whole_warps(items: int, per_thread: int) -> int:
    return -(-items // (per_thread * _WARP)) * _WARP


def _threads_for_row(tensor: Tensor) -> int:
    """Four 16-byte loads a thread: the rows in progress then fit in cache for their second reading."""
    return min(_whole_warps(tensor.shape[2] * tensor.element_size(), 64), _MAX_THREADS)
