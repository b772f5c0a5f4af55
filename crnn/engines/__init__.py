"""What runs a network for the recogniser: torch, or ONNX Runtime without torch."""

from typing import Protocol

import numpy as np

from crnn.checkpoint.description import Description


class Engine(Protocol):
    description: Description
    batch_pixels: int  # The most lines times width for one call.
    threads: int  # How many calls may usefully run at once.

    def __call__(self, images: np.ndarray, widths: np.ndarray) -> np.ndarray:
        """Log-probabilities (N, T, C) from images (N, 1, H, W) and widths (N,)."""
