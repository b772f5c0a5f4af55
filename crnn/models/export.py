"""The default export: the network alone, with its description as metadata."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from crnn.models.checkpoint import Checkpoint
from crnn.models.export_steps import quantised, rendered_lines, traced, write_checked
from crnn.models.network import Network
from crnn.models.sessions import METADATA_KEY
from crnn.preprocess import stack
from crnn.reading.engines import Engine
from crnn.reading.engines.with_onnx import OnnxEngine
from crnn.reading.engines.with_torch import TorchEngine

_CHECKED_WIDTHS = ((8,), (37,), (100, 100), (280, 231, 64), (1001,))


class _Graph(nn.Module):
    def __init__(self, network: Network) -> None:
        super().__init__()
        self.network = network

    def forward(self, images: Tensor, widths: Tensor) -> tuple[Tensor, Tensor]:
        return self.network(images, widths).log_softmax(2), self.network.spec.frames(widths)


def export_onnx(checkpoint: Checkpoint, path: Path, int8: bool = False) -> float:
    """Returns how far the file's probabilities are from the original's."""
    model, graph = checkpoint.description, _traced(checkpoint.network)
    lines, original = rendered_lines(model.preprocess), TorchEngine(model, checkpoint.network)
    if int8:
        graph = quantised(
            graph, ({"images": line[None, None], "widths": np.array([line.shape[1]])} for line in lines)
        )
    metadata = {METADATA_KEY: json.dumps(model.to_plain(), ensure_ascii=False)}
    return write_checked(graph, metadata, path, int8, lambda file: _gaps(original, OnnxEngine(file), lines))


def _traced(network: Network) -> Any:
    example = torch.zeros(2, network.spec.input_channels, network.spec.height, 96), torch.tensor([96, 96])
    inputs = {"images": {0: "lines", 3: "width"}, "widths": {0: "lines"}}
    return traced(
        _Graph(network), example, inputs, {"log_probs": {0: "lines", 1: "frames"}, "frames": {0: "lines"}}
    )


def _gaps(original: Engine, exported: Engine, lines: list[np.ndarray]) -> Iterator[np.ndarray]:
    """Each frame's largest difference in probability, at several widths and batch sizes."""
    spec, strip = original.description.spec, np.concatenate(lines, 1)
    for place, wanted in enumerate(_CHECKED_WIDTHS):
        sizes = wanted if spec.ignores_padding else (wanted[0],) * len(wanted)
        images, widths = stack([strip[:, 300 * (place + row) :][:, :size] for row, size in enumerate(sizes)])
        for one, other in zip(original.scores(images, widths), exported.scores(images, widths), strict=True):
            yield np.abs(np.exp(one.log_probs) - np.exp(other.log_probs)).max(1)
