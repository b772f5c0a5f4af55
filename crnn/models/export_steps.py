"""What every export does: trace, quantise, check and write."""

import io
import logging
import tempfile
import warnings
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from random import Random
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from crnn.errors import CrnnError
from crnn.files.alphabets import load_alphabet
from crnn.files.atomic import replacing
from crnn.files.outputs import Output
from crnn.models import seal
from crnn.models.ppocr.skeleton import INSTALL_HINT, onnx_module
from crnn.models.sessions import METADATA_KEY
from crnn.preprocess import Preprocess
from crnn.synth.config import SynthConfig
from crnn.synth.renderer import Renderer

_CALIBRATION_LINES = 200
# The largest change in any frame's probabilities; and for int8, the mean of each frame's largest.
_FLOAT_TOLERANCE, _INT8_TOLERANCE = 2e-3, 0.05

Axes = dict[str, dict[int, str]]


def onnx_output(path: Path, overwrite: bool) -> Output:
    refusal = "exists and is not an export of crnn's. Choose another name, or pass `overwrite`."
    return Output(path, lambda file: overwrite or _is_export(file), refusal)


def _is_export(file: Path) -> bool:
    onnx = onnx_module()
    try:
        metadata = onnx.load(file, load_external_data=False).metadata_props
    except Exception:  # A file that is not ONNX can fail in any way.
        return False
    return any(entry.key in (METADATA_KEY, seal.KEY) for entry in metadata)


def rendered_lines(preprocess: Preprocess, count: int = _CALIBRATION_LINES) -> list[np.ndarray]:
    """Inputs like real ones. Their text need not be in the model's alphabet."""
    renderer = Renderer(SynthConfig(fonts=["bundled"]), load_alphabet("default"), preprocess.height)
    return [preprocess(renderer.line(Random(seed), preprocess.mode).image) for seed in range(count)]


def traced(module: nn.Module, example: tuple[Tensor, ...], inputs: Axes, outputs: Axes) -> Any:
    """`inputs` and `outputs` give each one's name and its axes of any size."""
    onnx, file = onnx_module(), io.BytesIO()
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
    onnx_module().helper.set_model_props(graph, metadata | {seal.KEY: seal.UNSEALED})
    with replacing(path) as scratch:
        scratch.write_bytes(seal.sealed(graph.SerializeToString()))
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
    try:
        from onnxruntime import quantization
    except ImportError as error:
        raise CrnnError(f"quantising needs ONNX Runtime: {INSTALL_HINT}") from error
    onnx = onnx_module()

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
