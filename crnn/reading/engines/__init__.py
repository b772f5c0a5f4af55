"""What runs a network for the recogniser: torch, or ONNX Runtime without torch."""

import os
from pathlib import Path
from typing import Protocol

import numpy as np

from crnn.decoding.scores import Scores
from crnn.errors import needing_whole_install
from crnn.models.description import Description
from crnn.models.locate import PRETRAINED, ForeignOptions, locate
from crnn.models.sessions import is_cpu
from crnn.reading.engines.bundled import BundledEngine
from crnn.reading.engines.with_onnx import OnnxEngine


class Engine(Protocol):
    description: Description
    batch_pixels: int  # The most lines times width for one call.
    threads: int  # How many calls may usefully run at once.

    def scores(self, images: np.ndarray, widths: np.ndarray, every_class: bool = True) -> list[Scores]:
        """Each line's, from images (N, channels, H, W) and widths (N,)."""


def open_engine(
    checkpoint: str | os.PathLike[str],
    options: ForeignOptions,
    device: str | None,
    threads: int | None = None,
) -> Engine:
    path = locate(checkpoint if isinstance(checkpoint, str) else Path(checkpoint))
    if checkpoint == PRETRAINED and is_cpu(device):
        options.refuse(path)
        return BundledEngine(threads)
    if path.suffix.lower() == ".onnx":
        return OnnxEngine(path, device, options, threads)
    with needing_whole_install(f"reading {path}" if is_cpu(device) else f"reading on {device}"):
        from crnn.models.checkpoint import load_checkpoint
        from crnn.reading.engines.with_torch import TorchEngine, choose_device

    loaded = load_checkpoint(path, options)
    return TorchEngine(loaded.description, loaded.network.to(choose_device(device)), threads)
