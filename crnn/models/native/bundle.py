"""The graph that reads with a checkpoint's own file as its weights, as the bundled model is read."""

import json
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from crnn.errors import CrnnError
from crnn.models.checkpoint import load_checkpoint
from crnn.models.export import CALIBRATION_LINES, CHECKED_LINES, write_checked
from crnn.models.family import SampleLines
from crnn.models.native.line_graph import FloatGraph, Int8Graph, Ranges
from crnn.models.native.network import ModernCrnn
from crnn.models.sessions import METADATA_KEY, WEIGHTS_KEY, open_session, weights_checksum
from crnn.preprocess import stack

_UNCLIPPED = 0.9  # The share of lines whose every value a layer's range holds. The rest would coarsen it.


def write_graph(weights: Path, path: Path, int8: bool, sample_lines: SampleLines) -> float:
    """Returns how far its probabilities are from torch's."""
    checkpoint, stored = load_checkpoint(weights), weights.read_bytes()
    model, network = checkpoint.description, checkpoint.network
    if not isinstance(network, ModernCrnn):
        raise CrnnError(f"{weights} holds a {model.spec.name} network; only a modern one can be bundled")
    lines = sample_lines(model.preprocess, CHECKED_LINES + CALIBRATION_LINES * int8)
    checked, calibrating = lines[:CHECKED_LINES], lines[CHECKED_LINES:]
    graph = Int8Graph(network, stored, _ranges(network, calibrating)) if int8 else FloatGraph(network, stored)

    def gaps_of(file: Path) -> Iterator[np.ndarray]:
        session = open_session(file, "cpu", weights=weights)
        for images, widths in (stack([line]) for line in checked):
            with torch.no_grad():
                expected = network(torch.from_numpy(images), torch.from_numpy(widths))[0].softmax(1).numpy()
            inputs = {"image": images, "blank_from": np.array(np.inf, np.float32)}
            yield np.abs(session.run(["chances"], inputs)[0] - expected).max(1)

    metadata = {
        METADATA_KEY: json.dumps(model.to_plain(), ensure_ascii=False, separators=(",", ":")),
        WEIGHTS_KEY: weights_checksum(stored),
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
