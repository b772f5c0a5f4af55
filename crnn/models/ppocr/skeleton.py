"""An ONNX recogniser taken apart into its graph and its weights, and put together again."""

import base64
import zlib
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import onnx

from crnn.errors import CrnnError

_SMALLEST_QUANTISED = 8192  # Smaller layers save little, and are the most sensitive.


class Head(NamedTuple):
    """The names of the output layer's input, weight (D, C) and bias."""

    features: str
    weight: str
    bias: str


def taken_apart(data: bytes) -> tuple[str, dict[str, np.ndarray]]:
    """The graph as text for a checkpoint, and by name the weights that it then lacks."""
    model, weights = onnx.load_from_string(data), {}
    for name, tensor in tensors_of(model).items():
        if is_weight(tensor):
            weights[name] = onnx.numpy_helper.to_array(tensor)
            tensor.ClearField("raw_data")
            tensor.ClearField("float_data")
    del model.metadata_props[:]
    return base64.b64encode(zlib.compress(model.SerializeToString())).decode(), weights


def parsed(skeleton: str) -> Any:
    return onnx.load_from_string(zlib.decompress(base64.b64decode(skeleton)))


def put_together(skeleton: str, weights: Mapping[str, np.ndarray]) -> Any:
    """The output layer may have any number of classes."""
    model = parsed(skeleton)
    for name, tensor in tensors_of(model).items():
        if is_weight(tensor):
            tensor.CopyFrom(onnx.numpy_helper.from_array(weights[name], tensor.name))
    del model.graph.value_info[:]
    model.graph.output[0].type.tensor_type.shape.dim[2].dim_value = len(weights[head_of(model).bias])
    return model


def store_as_int8(model: Any) -> None:
    """The larger weights, with a scale for each output. A runtime turns them back into floats as it loads.

    Activations stay floats: in 8 bits, they changed 3 in 10 of PP-OCRv6 tiny's readings of shop images.
    """
    graph, tensors, make_node = model.graph, tensors_of(model), onnx.helper.make_node
    inner_axes = {
        node.input[1]: (0,) if node.op_type == "MatMul" else (1, 2, 3)
        for node in graph.node
        if node.op_type in ("Conv", "MatMul") and node.input[1] in tensors
        if np.prod(tensors[node.input[1]].dims) >= _SMALLEST_QUANTISED
    }
    restoring, stored = [], [each for each in graph.initializer if each.name not in inner_axes]
    for name, axes in inner_axes.items():
        weights = onnx.numpy_helper.to_array(tensors[name])
        scales = np.maximum(np.abs(weights).max(axes, keepdims=True), 1e-20) / np.float32(127)
        parts = {f"{name}.int8": np.rint(weights / scales).astype(np.int8), f"{name}.scales": scales}
        stored += [onnx.numpy_helper.from_array(values, part) for part, values in parts.items()]
        restoring += [  # DequantizeLinear takes only one scale before opset 13.
            make_node("Cast", [f"{name}.int8"], [f"{name}.steps"], to=onnx.TensorProto.FLOAT),
            make_node("Mul", [f"{name}.steps", f"{name}.scales"], [name]),
        ]
    nodes = restoring + [node for node in graph.node if node.output[0] not in inner_axes]
    inputs = [each for each in graph.input if each.name not in tensors]
    graph.CopyFrom(onnx.helper.make_graph(nodes, graph.name, inputs, graph.output, stored))
    model.ir_version = max(model.ir_version, 4)  # From which stored tensors need not be inputs too.


def tensors_of(model: Any) -> dict[str, Any]:
    """Paddle's exporter keeps weights in Constant nodes, or in initialisers."""
    constants = {
        node.output[0]: node.attribute[0].t for node in model.graph.node if node.op_type == "Constant"
    }
    return {tensor.name: tensor for tensor in model.graph.initializer} | constants


def is_weight(tensor: Any) -> bool:
    return tensor.data_type == 1 and np.prod(tensor.dims) > 1


def head_of(model: Any) -> Head:
    makers = {name: node for node in model.graph.node for name in node.output}

    def made(name: str, by: str) -> list[str]:
        while name in makers and makers[name].op_type == "Identity":
            name = makers[name].input[0]
        if name not in makers or makers[name].op_type != by:
            raise CrnnError(
                "its graph does not end in MatMul, Add and Softmax, so it has no output layer to train"
            )
        return list(makers[name].input)

    (logits,) = made(model.graph.output[0].name, "Softmax")
    product, bias = sorted(made(logits, "Add"), key=tensors_of(model).__contains__)
    features, weight = made(product, "MatMul")
    head = Head(features, weight, bias)
    if not tensors_of(model).keys() >= {head.weight, head.bias}:
        raise CrnnError(
            "its output layer's weights are computed, not stored; give the file before quantising"
        )
    return head
