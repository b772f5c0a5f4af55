"""The output layer's backward products, without the negligible entries of the logits' gradient.

Leaving out the entries E changes row r of the features' gradient by at most sum_c |E_rc| |weight_c|, and
row c of the weight's gradient by at most sum_r |E_rc| |features_r|. The kernel returns both sums, and
the threshold is lowered until they are small enough beside the gradients actually computed.
"""

import math

import torch
from torch import Tensor

from . import library
from .binding import SparseProblem

# Past this share of the entries, two matrix products are quicker.
_DENSEST = 0.3
# The part of the tolerance spent on the way, in case later samples shrink the weight's gradient.
_HEADROOM = 0.9


class Skipper:
    """Serves the chunks of one batch, in order."""

    def __init__(self, weight: Tensor, weight_gradient: Tensor | None, tolerance: float) -> None:
        self._weight = weight.contiguous()
        self._weight_norms = self._weight.norm(dim=1)
        self._weight_gradient = weight_gradient
        self._weight_error = weight.new_zeros(len(weight))
        self._tolerance = tolerance
        self._threshold: float | None = None

    def apply(self, residual: Tensor, rows: Tensor, rows_gradient: Tensor | None, progress: float) -> bool:
        """Move the large entries of `residual` (R, C) into the gradients. True if the rest is negligible.

        `progress` is the share of the batch that is done with this chunk.
        """
        # An odd stride, so that every class is seen.
        probe = residual.view(-1)[:: residual.numel() // 4096 | 1].abs()
        lowest = float(probe.kthvalue(math.ceil((1 - _DENSEST) * len(probe))).values)
        if self._threshold is None:
            self._threshold = self._tolerance * float(residual[:: len(residual) // 64 | 1].abs().max()) / 200
        threshold = self._threshold
        row_norms = rows.norm(dim=1)
        # Also ends on a NaN, which the dense products then pass on.
        while threshold > max(lowest, 1e-30):
            rows_error, weight_error = torch.zeros_like(row_norms), self._weight_error.clone()
            tensors = residual, rows, self._weight, row_norms, self._weight_norms
            outputs = rows_gradient, self._weight_gradient, rows_error, weight_error
            pointers = (None if each is None else each.data_ptr() for each in (*tensors, *outputs))
            library().solve(SparseProblem(*pointers, len(rows), *self._weight.shape, threshold))
            # Errors add up in step with the chunks, and the gradient's norm only as their square root.
            excess = max(
                self._excess(rows_error, rows_gradient),
                self._excess(weight_error, self._weight_gradient) / (_HEADROOM * math.sqrt(progress)),
            )
            if excess <= 1:
                self._weight_error = weight_error
                self._threshold = threshold * min(2, 0.8 / max(excess, 0.1))
                return True
            self._threshold = threshold = threshold / (2 * excess)
        self._threshold = None
        return False

    def kept_its_promise(self) -> bool:
        """Whether the finished weight gradient is within the tolerance. Each chunk's features' already is."""
        return self._excess(self._weight_error, self._weight_gradient) <= 1

    def _excess(self, error: Tensor, gradient: Tensor | None) -> float:
        """The error bound as a multiple of what is allowed."""
        if gradient is None or not (bound := _norm(error.double())):
            return 0
        # The exact gradient is no shorter than this one less the error.
        allowed = self._tolerance / (1 + self._tolerance) * _norm(gradient)
        return bound / allowed if 0 < allowed < math.inf and bound < math.inf else math.inf


def _norm(tensor: Tensor) -> float:
    flat = tensor.view(-1)
    return math.sqrt(flat.dot(flat))
