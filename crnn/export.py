"""Writing a model as one ONNX file, checked against the original."""

import io
import json
import logging
import tempfile
import warnings
from collections.abc import Iterator
from pathlib import Path
from random import Random
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from crnn.checkpoint import seal
from crnn.checkpoint.description import Description
from crnn.checkpoint.store import Checkpoint
from crnn.errors import CrnnError
from crnn.files.alphabets import load_alphabet
from crnn.files.atomic import replacing
from crnn.model.network import Network
from crnn.preprocess import stack
from crnn.reading.engines import Engine
from crnn.reading.engines.with_onnx import INSTALL_HINT, METADATA_KEY, OnnxEngine
from crnn.reading.engines.with_torch import TorchEngine
from crnn.synth.config import SynthConfig
from crnn.synth.renderer import Renderer

log = logging.getLogger(__name__)

_CHECKED_WIDTHS = ((8,), (37,), (100, 100), (280, 231, 64), (1001,))
_CALIBRATION_LINES = 200
# The largest change in any frame's probabilities; and for int8, the mean of each frame's largest.
_FLOAT_TOLERANCE, _INT8_TOLERANCE = 2e-3, 0.05


class _Graph(nn.Module):
    def __init__(self, network: Network) -> None:
        super().__init__()
        self.network = network

    def forward(self, images: Tensor, widths: Tensor) -> tuple[Tensor, Tensor]:
        return self.network(images, widths).log_softmax(2), self.network.spec.frames(widths)


def export_onnx(checkpoint: Checkpoint, path: Path, int8: bool = False) -> float:
    """Returns how far the file's probabilities are from the original's."""
    try:
        import onnx
        import onnxruntime  # noqa: F401
    except ImportError as error:
        raise CrnnError(f"exporting needs ONNX and ONNX Runtime: {INSTALL_HINT}") from error
    model = checkpoint.description
    lines = _rendered_lines(model)
    graph = onnx.load_from_string(_traced(checkpoint.network))
    if int8:
        graph = _quantised(graph, lines)
    description = json.dumps(model.to_plain(), ensure_ascii=False)
    onnx.helper.set_model_props(graph, {METADATA_KEY: description, seal.KEY: seal.UNSEALED})
    with replacing(path) as scratch:
        scratch.write_bytes(seal.sealed(graph.SerializeToString()))
        gaps = np.concatenate(list(_gaps(TorchEngine(model, checkpoint.network), OnnxEngine(scratch), lines)))
        gap = float(gaps.mean() if int8 else gaps.max())
        if not gap <= (_INT8_TOLERANCE if int8 else _FLOAT_TOLERANCE):
            remedy = "export without `int8`" if int8 else "try other versions of torch and onnxruntime"
            raise CrnnError(
                f"the export's probabilities are off by {gap:.3g}, so it was not written; {remedy}"
            )
    return gap


def _traced(network: Network) -> bytes:
    file = io.BytesIO()
    example = torch.zeros(2, network.spec.input_channels, network.spec.height, 96), torch.tensor([96, 96])
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        torch.onnx.export(
            _Graph(network).eval(),
            example,
            file,  # type: ignore[arg-type]
            dynamo=False,  # The dynamo exporter freezes an LSTM's width.
            opset_version=17,
            input_names=["images", "widths"],
            output_names=["log_probs", "frames"],
            dynamic_axes={
                "images": {0: "lines", 3: "width"},
                "widths": {0: "lines"},
                "log_probs": {0: "lines", 1: "frames"},
                "frames": {0: "lines"},
            },
        )
    return file.getvalue()


def _rendered_lines(model: Description) -> list[np.ndarray]:
    """Inputs like real ones. Their text need not be in the model's alphabet."""
    renderer = Renderer(SynthConfig(fonts=["bundled"]), load_alphabet("default"), model.preprocess.height)
    return [model.preprocess(renderer.line(Random(seed)).image) for seed in range(_CALIBRATION_LINES)]


def _gaps(original: Engine, exported: Engine, lines: list[np.ndarray]) -> Iterator[np.ndarray]:
    """Each frame's largest difference in probability, at several widths and batch sizes."""
    spec, strip = original.description.spec, np.concatenate(lines, 1)
    for place, wanted in enumerate(_CHECKED_WIDTHS):
        sizes = wanted if spec.ignores_padding else (wanted[0],) * len(wanted)
        images, widths = stack([strip[:, 300 * (place + row) :][:, :size] for row, size in enumerate(sizes)])
        for one, other in zip(original.scores(images, widths), exported.scores(images, widths), strict=True):
            yield np.abs(np.exp(one.log_probs) - np.exp(other.log_probs)).max(1)


def _quantised(graph: Any, lines: list[np.ndarray]) -> Any:
    """Convolutions get ranges measured on `lines`; the LSTMs and linear layers find theirs as they run."""
    import onnx
    from onnxruntime import quantization

    class Lines(quantization.CalibrationDataReader):
        feeds = ({"images": line[None, None], "widths": np.array([line.shape[1]])} for line in lines)

        def get_next(self) -> dict[str, np.ndarray] | None:
            return next(self.feeds, None)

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
