"""What runs a network for the recogniser: torch, or ONNX Runtime without torch."""

import os
from pathlib import Path
from typing import Protocol

import numpy as np

from crnn.checkpoint.description import Description
from crnn.checkpoint.origin import ForeignOptions, locate
from crnn.decoding.scores import Scores


class Engine(Protocol):
    description: Description
    batch_pixels: int  # The most lines times width for one call.
    threads: int  # How many calls may usefully run at once.

    def scores(self, images: np.ndarray, widths: np.ndarray, every_class: bool = True) -> list[Scores]:
        """Each line's, from images (N, channels, H, W) and widths (N,)."""


def open_engine(checkpoint: str | os.PathLike[str], options: ForeignOptions, device: str | None) -> Engine:
    path = locate(checkpoint if isinstance(checkpoint, str) else Path(checkpoint))
    if path.suffix.lower() == ".onnx":
        from crnn.reading.engines.with_onnx import OnnxEngine

        return OnnxEngine(path, device, options)
    from crnn.checkpoint.store import load_checkpoint
    from crnn.reading.engines.with_torch import TorchEngine, choose_device

    loaded = load_checkpoint(path, options)
    return TorchEngine(loaded.description, loaded.network.to(choose_device(device)))
