"""Writing a network as one ONNX file: trace it, quantise it, and check it against the original."""

import io
import json
import logging
import tempfile
import warnings
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import torch
from onnxruntime import quantization
from torch import Tensor, nn

from crnn.errors import CrnnError
from crnn.files.outputs import replacing
from crnn.models.checkpoint import Checkpoint
from crnn.models.family import SampleLines
from crnn.models.network import Network
from crnn.models.sessions import CHECKSUM_KEY, METADATA_KEY, UNSEALED, open_session, sealed
from crnn.preprocess import stack

CALIBRATION_LINES, CHECKED_LINES = 200, 40  # The check has lines of its own.
# The largest change in any frame's probabilities; and for int8, the mean of each frame's largest.
_FLOAT_TOLERANCE, _INT8_TOLERANCE = 2e-3, 0.05

Axes = dict[str, dict[int, str]]
_CHECKED_WIDTHS = ((8,), (37,), (100, 100), (280, 231, 64), (1001,))


class _Graph(nn.Module):
    def __init__(self, network: Network) -> None:
        super().__init__()
        self.network = network

    def forward(self, images: Tensor, widths: Tensor) -> tuple[Tensor, Tensor]:
        return self.network(images, widths).log_softmax(2), self.network.spec.frames(widths)


def export_onnx(checkpoint: Checkpoint, path: Path, int8: bool, sample_lines: SampleLines) -> float:
    """The network alone, with its description as metadata."""
    model, graph = checkpoint.description, _traced(checkpoint.network)
    lines = sample_lines(model.preprocess, CHECKED_LINES + CALIBRATION_LINES * int8)
    checked, calibrating = lines[:CHECKED_LINES], lines[CHECKED_LINES:]
    if int8:
        feeds = ({"images": line[None, None], "widths": np.array([line.shape[1]])} for line in calibrating)
        graph = quantised(graph, feeds)
    metadata = {METADATA_KEY: json.dumps(model.to_plain(), ensure_ascii=False)}
    return write_checked(graph, metadata, path, int8, lambda file: _gaps(checkpoint.network, file, checked))


def _traced(network: Network) -> Any:
    spec = network.spec
    example = torch.zeros(2, spec.family.input_channels, spec.height, 96), torch.tensor([96, 96])
    inputs = {"images": {0: "lines", 3: "width"}, "widths": {0: "lines"}}
    return traced(
        _Graph(network), example, inputs, {"log_probs": {0: "lines", 1: "frames"}, "frames": {0: "lines"}}
    )


def _gaps(network: Network, file: Path, lines: list[np.ndarray]) -> Iterator[np.ndarray]:
    """Each frame's largest difference in probability, at several widths and batch sizes."""
    session, strip = open_session(file, "cpu"), np.concatenate(lines, 1)
    for place, wanted in enumerate(_CHECKED_WIDTHS):
        sizes = wanted if network.spec.family.ignores_padding else (wanted[0],) * len(wanted)
        images, widths = stack([strip[:, 300 * (place + row) :][:, :size] for row, size in enumerate(sizes)])
        with torch.no_grad():
            expected = network(torch.from_numpy(images), torch.from_numpy(widths)).softmax(2).numpy()
        log_probs, frames = session.run(None, {"images": images, "widths": widths})
        for gaps, count in zip(np.abs(np.exp(log_probs) - expected).max(2), frames, strict=True):
            yield gaps[:count]


def is_export(file: Path) -> bool:
    try:
        metadata = onnx.load(file, load_external_data=False).metadata_props
    except Exception:  # A file that is not ONNX can fail in any way.
        return False
    return any(entry.key in (METADATA_KEY, CHECKSUM_KEY) for entry in metadata)


def traced(module: nn.Module, example: tuple[Tensor, ...], inputs: Axes, outputs: Axes) -> Any:
    """`inputs` and `outputs` give each one's name and its axes of any size."""
    file = io.BytesIO()
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        torch.onnx.export(
            module.eval(),
            example,
            file,  # type: ignore[arg-type]
            dynamo=False,  # The dynamo exporter freezes an LSTM's width.
            opset_version=17,
            input_names=list(inputs),
            output_names=list(outputs),
            dynamic_axes=inputs | outputs,
        )
    return _with_own_weights(onnx.load_from_string(file.getvalue()))


def _with_own_weights(model: Any) -> Any:
    """torch stores equal weights once, behind Identity nodes, in which the quantiser finds no weights."""
    graph = model.graph
    stored = {weights.name: weights for weights in graph.initializer}
    for node in [node for node in graph.node if node.op_type == "Identity" and node.input[0] in stored]:
        graph.initializer.append(stored[node.input[0]])
        graph.initializer[-1].name = node.output[0]
        graph.node.remove(node)
    return model


def write_checked(
    graph: Any,
    metadata: dict[str, str],
    path: Path,
    int8: bool,
    gaps_of: Callable[[Path], Iterable[np.ndarray]],
) -> float:
    """`gaps_of` a file are each frame's largest difference from the original's probabilities."""
    onnx.helper.set_model_props(graph, metadata | {CHECKSUM_KEY: UNSEALED})
    with replacing(path) as scratch:
        scratch.write_bytes(sealed(graph.SerializeToString()))
        gaps = np.concatenate(list(gaps_of(scratch)))
        gap = float(gaps.mean() if int8 else gaps.max())
        if not gap <= (_INT8_TOLERANCE if int8 else _FLOAT_TOLERANCE):
            remedy = "export without `int8`" if int8 else "try other versions of torch and onnxruntime"
            raise CrnnError(
                f"the export's probabilities are off by {gap:.3g}, so it was not written; {remedy}"
            )
    return gap


def quantised(graph: Any, feeds: Iterator[dict[str, np.ndarray]]) -> Any:
    """Convolutions get ranges measured on `feeds`; the LSTMs and linear layers find theirs as they run."""

    class Lines(quantization.CalibrationDataReader):
        def get_next(self) -> dict[str, np.ndarray] | None:
            return next(feeds, None)

    # 7-bit weights: processors without VNNI overflow on 8.
    weights = {"per_channel": True, "reduce_range": True, "weight_type": quantization.QuantType.QInt8}
    # The quantiser advises on the root logger, and would give it a handler for good.
    logging.root.addHandler(silence := logging.NullHandler())
    try:
        with tempfile.TemporaryDirectory() as folder:
            plain, half, whole = (Path(folder) / f"{name}.onnx" for name in ("plain", "half", "whole"))
            onnx.save(graph, plain)
            quantization.quantize_static(
                plain,
                half,
                Lines(),
                quantization.QuantFormat.QOperator,
                nodes_to_quantize=_cnn_nodes(graph),
                activation_type=quantization.QuantType.QUInt8,
                **weights,
            )
            quantization.quantize_dynamic(half, whole, ["LSTM", "MatMul"], **weights)
            return onnx.load(whole)
    finally:
        logging.root.removeHandler(silence)


def _cnn_nodes(graph: Any) -> list[str]:
    """The convolutions and what lies between them."""
    nodes, inside = [], set()
    for node in graph.graph.node:
        follows = any(name in inside for name in node.input)
        if node.op_type == "Conv" or (follows and node.op_type in ("Relu", "Add", "Mul", "MaxPool")):
            nodes.append(node.name)
            inside.update(node.output)
    return nodes
