"""A quick comparison of freshly compiled kernels with the portable path."""

from __future__ import annotations

import numpy as np
import torch

from .. import portable
from ..targets import make_targets
from .launcher import Launcher

_TOLERANCES = {torch.float32: 1e-4, torch.float16: 2e-3, torch.bfloat16: 2e-2}


@torch.inference_mode(False)
def check(launcher: Launcher, device: torch.device) -> None:
    """Raise RuntimeError unless they agree. The global random state is left alone."""
    # Rows that start off a 16-byte boundary and span warps. A label with repeats that spans warps too,
    # an empty one, a short one and an impossible one.
    shape, long_label = (90, 4, 1203), [7, 7, *range(1202, 1166, -1), 7, 7]
    targets = make_targets(
        shape, [*long_label, 5, 9, 9], [90, 6, 9, 2], [40, 0, 1, 2], 0, "mean", False, True
    )
    scores = torch.from_numpy(np.random.default_rng(0).normal(0, 2, shape))
    upstream = scores.new_tensor([1, -2, 0.5, 3])
    for dtype, tolerance in _TOLERANCES.items():
        logits = scores.to(dtype)
        expected_gradient = torch.empty_like(scores)
        expected_losses = portable.evaluate(logits.double(), targets, expected_gradient, upstream)

        gradient = torch.full_like(logits, torch.nan).to(device)
        losses = launcher.evaluate(logits.to(device), targets, gradient, None)
        launcher.rescale(gradient, upstream.float().to(device))
        for name, actual, expected in (
            ("losses", losses, expected_losses),
            ("gradients", gradient, expected_gradient),
        ):
            error = float((actual.cpu().double() - expected).norm() / expected.norm())
            if not error <= tolerance:
                raise RuntimeError(f"its {dtype} {name} differ from the portable path's by {error:.2g}")
