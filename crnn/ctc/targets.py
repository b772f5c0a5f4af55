"""Labels, lengths and options, checked on the host so that no kernel has to."""

import operator
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray

Integers = torch.Tensor | NDArray[Any] | Sequence[int] | Sequence[Sequence[int]]

REDUCTIONS = ("mean", "sum", "none")


class Targets(NamedTuple):
    """All that a back end needs besides the logits. Arrays are (N,), except the flat `labels`."""

    labels: NDArray[np.int64]
    frames: NDArray[np.int64]
    lengths: NDArray[np.int64]
    loss_weights: NDArray[np.float64]
    gradient_weights: NDArray[np.float64]
    blank: int
    zero_infinity: bool

    def samples(self, start: int, stop: int) -> "Targets":
        first, last = self.lengths[:start].sum(), self.lengths[:stop].sum()
        return self._replace(
            labels=self.labels[first:last],
            frames=self.frames[start:stop],
            lengths=self.lengths[start:stop],
            loss_weights=self.loss_weights[start:stop],
            gradient_weights=self.gradient_weights[start:stop],
        )


def make_targets(
    shape: Sequence[int],
    labels: Integers,
    input_lengths: Integers,
    label_lengths: Integers,
    blank: int,
    reduction: str,
    norm_by_times: bool,
    zero_infinity: bool,
) -> Targets:
    """Check the arguments against logits of `shape` (T, N, C), and copy them."""
    max_frames, samples, classes = shape
    if samples == 0:
        raise ValueError("the batch is empty: N must be at least 1")
    if reduction not in REDUCTIONS:
        raise ValueError(f"reduction must be one of {', '.join(REDUCTIONS)}, not {reduction!r}")
    blank = operator.index(blank)
    if not 0 <= blank < classes:
        raise ValueError(f"blank is {blank}, but the classes are 0 to {classes - 1}")

    frames = _lengths("input_lengths", input_lengths, samples)
    lengths = _lengths("label_lengths", label_lengths, samples)
    if frames.max() > max_frames:
        n = frames.argmax()
        raise ValueError(f"input_lengths[{n}] is {frames[n]}, but there are only T = {max_frames} frames")
    flat = _flatten(_integers("labels", labels), lengths)
    _check_classes(flat, lengths, blank, classes)

    weights = 1 / (np.maximum(lengths, 1) * samples) if reduction == "mean" else np.ones(samples)
    gradient_weights = weights / np.maximum(frames, 1) if norm_by_times else weights
    return Targets(flat, frames, lengths, weights, gradient_weights, blank, bool(zero_infinity))


def _integers(name: str, values: Integers) -> NDArray[np.int64]:
    if isinstance(values, torch.Tensor):
        if values.is_floating_point() and values.numel():
            raise TypeError(f"{name} must be integers, not {values.dtype}")
        values = values.cpu().numpy()
    array = np.asarray(values)
    # An empty list has no integer type to show.
    if array.dtype.kind not in "iu" and array.size:
        raise TypeError(f"{name} must be integers, not {array.dtype}")
    # Always a copy: the caller may reuse its buffers before the backward pass.
    return array.astype(np.int64, order="C")


def _lengths(name: str, values: Integers, samples: int) -> NDArray[np.int64]:
    lengths = _integers(name, values)
    if lengths.shape != (samples,):
        raise ValueError(
            f"{name} must have shape (N,) = ({samples},), not {lengths.shape}; "
            "frames are the first dimension and samples the second"
        )
    if lengths.min() < 0:
        n = lengths.argmin()
        raise ValueError(f"{name}[{n}] is negative: {lengths[n]}")
    return lengths


def _flatten(labels: NDArray[np.int64], lengths: NDArray[np.int64]) -> NDArray[np.int64]:
    if labels.ndim == 1:
        # Summed as floats, which cannot wrap around.
        total = lengths.sum(dtype=np.float64)
        if total != labels.size:
            raise ValueError(f"label_lengths add up to {total:.0f}, but there are {labels.size} flat labels")
        return labels
    if labels.ndim != 2 or len(labels) != len(lengths):
        raise ValueError(f"labels must be flat, or padded to ({len(lengths)}, L), not {labels.shape}")
    width = labels.shape[1]
    if lengths.max() > width:
        n = lengths.argmax()
        raise ValueError(f"label_lengths[{n}] is {lengths[n]}, but the padded labels are {width} wide")
    return labels[np.arange(width) < lengths[:, None]]


def _check_classes(labels: NDArray[np.int64], lengths: NDArray[np.int64], blank: int, classes: int) -> None:
    # Seen as unsigned, a negative label is too large.
    wrong = (labels.view(np.uint64) >= classes) | (labels == blank)
    if wrong.any():
        at = wrong.argmax()
        n = np.searchsorted(lengths.cumsum(), at, side="right")
        why = "which is the blank" if labels[at] == blank else f"but the classes are 0 to {classes - 1}"
        raise ValueError(f"label {at - lengths[:n].sum()} of sample {n} is {labels[at]}, {why}")
