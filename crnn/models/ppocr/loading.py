"""A PP-OCR recogniser's file as a network in torch, checked against ONNX Runtime."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import torch

from crnn.errors import CrnnError
from crnn.models.checkpoint import Checkpoint
from crnn.models.description import Description
from crnn.models.ppocr.importing import LEAST_WIDTH
from crnn.models.ppocr.network import GraphNetwork
from crnn.models.ppocr.skeleton import taken_apart

_TOLERANCE = 2e-3  # In any probability.


def load_graph(model: Description, session: Any, path: Path) -> Checkpoint:
    graph, weights = taken_apart(path.read_bytes())
    model = replace(model, spec=replace(model.spec, graph=graph))
    try:
        network = GraphNetwork(model.spec, model.alphabet.num_classes).float().eval()
    except CrnnError as error:
        raise CrnnError(f"{path}: {error}") from None
    network.fill(weights)

    # Blots as coarse as strokes, which the network does not simply call blank.
    blots = np.random.default_rng(0).uniform(-1, 1, (1, 3, model.spec.height // 4, LEAST_WIDTH // 4 + 2))
    images = blots.repeat(4, 2).repeat(4, 3).astype(np.float32)
    (expected,) = session.run(None, {session.get_inputs()[0].name: images})
    try:
        with torch.no_grad():
            gap = np.abs(
                network(torch.from_numpy(images), torch.zeros(1)).softmax(2).numpy() - expected
            ).max()
    except (RuntimeError, KeyError, IndexError, TypeError, ValueError) as error:
        raise CrnnError(
            f"{path}: crnn can read it, but its graph does not run in torch ({error!r})"
        ) from error
    if not gap <= _TOLERANCE or expected.shape[1] != model.spec.frames(images.shape[3]):
        raise CrnnError(
            f"{path}: crnn can read it, but in torch its frames differ from ONNX Runtime's, by {gap:.2g}"
        )
    return Checkpoint(model, network)
