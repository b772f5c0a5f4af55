"""The graph that reads with a checkpoint's own file as its weights, as the bundled model is read."""

import json
from collections import defaultdict
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from crnn.errors import CrnnError
from crnn.models import seal
from crnn.models.checkpoint import load_checkpoint
from crnn.models.export_steps import rendered_lines, write_checked
from crnn.models.native.line_graph import FloatGraph, Int8Graph, Ranges
from crnn.models.native.network import ModernCrnn
from crnn.models.sessions import METADATA_KEY
from crnn.preprocess import stack
from crnn.reading.engines.bundled import BundledEngine
from crnn.reading.engines.with_torch import TorchEngine

_CALIBRATION_LINES, _CHECKED_LINES = 200, 16
_UNCLIPPED = 0.9  # The share of lines whose every value a layer's range holds. The rest would coarsen it.


def write_graph(weights: Path, path: Path, int8: bool = True, lines: list[np.ndarray] | None = None) -> float:
    """Returns how far its probabilities are from torch's. `lines` are inputs, by default rendered ones."""
    checkpoint, stored = load_checkpoint(weights), weights.read_bytes()
    model, network = checkpoint.description, checkpoint.network
    if not isinstance(network, ModernCrnn):
        raise CrnnError(f"{weights} holds a {model.spec.name} network; only a modern one can be bundled")
    lines = lines or rendered_lines(model.preprocess, _CALIBRATION_LINES if int8 else _CHECKED_LINES)
    graph = Int8Graph(network, stored, _ranges(network, lines)) if int8 else FloatGraph(network, stored)

    def gaps_of(file: Path) -> list[np.ndarray]:
        engines = TorchEngine(model, network), BundledEngine(files=(file, weights))
        batch = stack(lines[:_CHECKED_LINES])
        pairs = zip(*(engine.scores(*batch) for engine in engines), strict=True)
        return [np.abs(np.exp(one.log_probs) - np.exp(other.log_probs)).max(1) for one, other in pairs]

    metadata = {
        METADATA_KEY: json.dumps(model.to_plain(), ensure_ascii=False, separators=(",", ":")),
        seal.WEIGHTS_KEY: seal.of_weights(stored),
    }
    return write_checked(graph.model(), metadata, path, int8, gaps_of)


def _ranges(network: ModernCrnn, lines: list[np.ndarray]) -> Ranges:
    extremes = defaultdict(list)

    def note(layer: nn.Module, _: Any, output: Tensor) -> None:
        extremes[layer].append((-output.min().item(), output.max().item()))

    hooks = [layer.register_forward_hook(note) for layer in network.cnn.modules()]
    with torch.no_grad():
        for line in lines:
            network.cnn(*map(torch.from_numpy, stack([line])))
    for hook in hooks:
        hook.remove()
    reaches = {layer: np.quantile(seen, _UNCLIPPED, 0).clip(0) for layer, seen in extremes.items()}
    return {layer: (-below, above) for layer, (below, above) in reaches.items()}
