"""A modern network as an ONNX graph for one line on a CPU, whose weights stay in the checkpoint's file.

The nodes that widen, fold and quantise the weights have constant inputs, so they run once, at loading.
Images are transposed, so that a column's values lie together.
"""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from onnx import TensorProto, helper, numpy_helper
from torch import Tensor, nn

from crnn.models.native.network import ModernCrnn
from crnn.models.sessions import WEIGHTS_NAME

_OPSET, _CONTRIB = 17, "com.microsoft"
_FLOAT, _INT8, _INT32, _FLOAT16 = 1, 3, 6, 10  # ONNX's codes for types.
_MOST_WEIGHT = 63  # 7 bits: processors without VNNI overflow on 8.
_GATE_ORDER = (0, 3, 1, 2)  # From torch's LSTM gates, i f c o, to ONNX's i o f c.

Ranges = Mapping[nn.Module, tuple[float, float]]


class _Quantised(NamedTuple):
    values: str
    scale: np.ndarray
    zero_point: np.ndarray


class FloatGraph:
    """Takes `image` (1, 1, H, W) and `blank_from`, the gate's log-odds from which a frame is skipped.

    Gives each frame's log-odds as `odds`, and the `chances` (frames, classes) of those that are not skipped.
    `stored` is the content of a checkpoint of `network` in float16.
    """

    def __init__(self, network: ModernCrnn, stored: bytes) -> None:
        self._network, self._stored = network, stored
        self._nodes: list[Any] = []
        self._constants: list[Any] = []

    def model(self) -> Any:
        network = self._network
        x = self._linear(self._cnn(self._op("Transpose", "image", perm=(0, 1, 3, 2))), network.columns)
        for layer in network.rnn:
            x = self._op("Add", x, self._bilstm(self._norm(x, layer.norm), layer))
        if network.feedforward:
            norm, first, _, second = network.feedforward
            inner = self._op("Relu", self._linear(self._norm(x, norm), first))
            x = self._op("Add", x, self._linear(inner, second))
        x = self._linear(self._norm(x, network.norm), network.split)
        features = self._op("Reshape", x, [-1, network.spec.features])
        odds = self._blank_odds(features)
        frames = self._op("Gather", self._op("NonZero", self._op("Less", odds, "blank_from")), np.array(0))
        chances = self._op("Softmax", self._head(features, frames), axis=1)
        outputs = {"odds": odds, "chances": chances}
        self._nodes += [helper.make_node("Identity", [value], [name]) for name, value in outputs.items()]
        typed = helper.make_tensor_value_info
        graph = helper.make_graph(
            self._nodes,
            "line",
            [
                typed("image", _FLOAT, [1, 1, network.spec.height, "width"]),
                typed("blank_from", _FLOAT, []),
            ],
            list(map(helper.make_empty_tensor_value_info, outputs)),
            self._constants,
        )
        opsets = [helper.make_opsetid("", _OPSET), helper.make_opsetid(_CONTRIB, 1)]
        return helper.make_model(graph, opset_imports=opsets, ir_version=8)

    def _blank_odds(self, features: str) -> str:
        gate = self._network.gate
        if gate is None:
            return self._op("Expand", np.float32(-np.inf), self._op("Shape", features, end=1))
        odds = self._op("Gemm", features, self._weight(gate.weight), self._weight(gate.bias), transB=1)
        return self._op("Reshape", odds, [-1])

    def _cnn(self, image: str) -> str:
        """(W / 8, rows x channels)"""
        x = image
        for layer in self._network.cnn.layers:
            if hasattr(layer, "second"):
                x = self._op("Add", x, self._conv(self._op("Relu", self._conv(x, layer.first)), layer.second))
            else:
                x = self._conv(x, layer)
            x = self._op("Relu", x)
        x = self._op("Transpose", x, perm=(0, 2, 3, 1))
        return self._op("Reshape", x, [-1, self._network.columns.in_features])

    def _conv(self, x: str, layer: Any) -> str:
        return self._op("Conv", x, *self._folded(layer), strides=layer.conv.stride[::-1], pads=[1] * 4)

    def _folded(self, layer: Any) -> tuple[str, str]:
        """A convolution's transposed kernels and its bias, with its batch norm in them."""
        norm, op, weight = layer.norm, self._op, self._weight
        spread = op("Sqrt", op("Add", weight(norm.running_var), np.float32(norm.eps)))
        gain = op("Div", weight(norm.weight), spread)
        kernels = op("Mul", weight(layer.conv.weight), op("Reshape", gain, [-1, 1, 1, 1]))
        bias = op("Sub", weight(norm.bias), op("Mul", weight(norm.running_mean), gain))
        return op("Transpose", kernels, perm=(0, 1, 3, 2)), bias

    def _linear(self, x: str, layer: Any) -> str:
        return self._op("Gemm", x, self._weight(layer.weight), self._weight(layer.bias), transB=1)

    def _head(self, features: str, frames: str) -> str:
        return self._linear(self._op("Gather", features, frames), self._network.head)

    def _norm(self, x: str, layer: Any) -> str:
        weights = self._weight(layer.weight), self._weight(layer.bias)
        return self._op("LayerNormalization", x, *weights, epsilon=layer.eps)

    def _bilstm(self, x: str, layer: Any) -> str:
        hidden = layer.rightward.hidden_size
        order = np.arange(4 * hidden).reshape(4, -1)[list(_GATE_ORDER)].reshape(1, -1)

        def both(name: str) -> str:
            ways = (self._weight(getattr(way, name)) for way in (layer.rightward, layer.leftward))
            return self._op("Concat", *(self._op("Gather", way, order) for way in ways), axis=0)

        bias = self._op("Concat", both("bias_ih_l0"), both("bias_hh_l0"), axis=1)
        steps = self._op("Unsqueeze", x, [1])
        weights = both("weight_ih_l0"), both("weight_hh_l0"), bias
        states = self._lstm(steps, *weights, direction="bidirectional", hidden_size=hidden)
        return self._op("Reshape", states, [-1, 2 * hidden])

    def _lstm(self, steps: str, inward: str, recurrent: str, bias: str, **attributes: Any) -> str:
        return self._op("LSTM", steps, inward, recurrent, bias, **attributes)

    def _weight(self, tensor: Tensor) -> str:
        """A checkpoint is an uncompressed archive, so a tensor's bytes stand in it as they are."""
        data, name = tensor.detach().half().numpy().tobytes(), f"c{len(self._constants)}"
        place = {"location": WEIGHTS_NAME, "offset": self._stored.index(data), "length": len(data)}
        entries = [{"key": key, "value": str(value)} for key, value in place.items()]
        external: dict[str, Any] = {"data_location": TensorProto.EXTERNAL, "external_data": entries}
        self._constants.append(TensorProto(name=name, dims=tensor.shape, data_type=_FLOAT16, **external))
        return self._op("Cast", name, to=_FLOAT)

    def _op(self, kind: str, *inputs: Any, outputs: int = 1, **attributes: Any) -> Any:
        """Adds a node, and names its output or outputs. An input is a name, or a constant's value."""
        names = [f"n{len(self._nodes)}.{place}" for place in range(outputs)]
        given = [each if isinstance(each, str) else self._constant(each) for each in inputs]
        self._nodes.append(helper.make_node(kind, given, names, **attributes))
        return names if outputs > 1 else names[0]

    def _constant(self, value: Any) -> str:
        name = f"c{len(self._constants)}"
        self._constants.append(numpy_helper.from_array(np.asarray(value), name))
        return name


class Int8Graph(FloatGraph):
    """`ranges` are of the CNN's layers' outputs. The later layers find their inputs' as they run."""

    def __init__(self, network: ModernCrnn, stored: bytes, ranges: Ranges) -> None:
        super().__init__(network, stored)
        self._ranges = ranges

    def _cnn(self, image: str) -> str:
        """Channels come last. A range that starts at 0 does a ReLU's work."""
        spec, (stem, *layers) = self._network.spec, self._network.cnn.layers
        # With one input channel, float is the faster.
        maps, grid = self._op("Transpose", self._conv(image, stem), perm=(0, 2, 3, 1)), self._grid(stem)
        x = _Quantised(self._op("QuantizeLinear", maps, *grid), *grid)
        last_stage, columns = len(layers) - spec.blocks[-1], self._network.columns.in_features
        for layer in layers[:last_stage]:
            x = self._block(x, layer, 0)
        x = x._replace(values=self._op("Reshape", x.values, [1, -1, 1, columns]))
        for layer in layers[last_stage:]:
            x = self._block(x, layer, columns // spec.channels[-1])
        return self._op("Reshape", self._op("DequantizeLinear", *x), [-1, columns])

    def _block(self, x: _Quantised, layer: Any, rows: int) -> _Quantised:
        if not hasattr(layer, "second"):
            return self._int8_conv(x, layer, self._grid(layer), rows)
        inner = self._int8_conv(x, layer.first, self._grid(layer.first), rows)
        inner = self._int8_conv(inner, layer.second, self._grid(layer.second.norm), rows)
        grid = self._grid(layer)
        return _Quantised(self._op("QLinearAdd", *x, *inner, *grid, domain=_CONTRIB), *grid)

    def _int8_conv(self, x: _Quantised, layer: Any, grid: Any, rows: int) -> _Quantised:
        kernels, bias = self._folded(layer)
        kernels, scales = self._rounded(kernels, [1, 2, 3])
        bias = self._op("Round", self._op("Div", bias, self._op("Mul", scales, x.scale)))
        bias = self._op("Cast", bias, to=_INT32)
        if rows:
            kernels = self._across_rows(kernels, rows, layer.conv.out_channels)
            scales, bias = self._op("Tile", scales, [rows]), self._op("Tile", bias, [rows])
        values = self._op(
            "QLinearConv",
            *(*x, kernels, scales, np.int8(0), *grid, bias),
            strides=layer.conv.stride[::-1],
            pads=[1, 0 if rows else 1] * 2,
            channels_last=1,
            domain=_CONTRIB,
        )
        return _Quantised(values, *grid)

    def _across_rows(self, kernels: str, rows: int, channels: int) -> str:
        """For maps whose rows have become channels. With two rows, a third of the work was on padding."""
        op = self._op
        padded = op("Pad", op("Transpose", kernels, perm=(3, 0, 1, 2)), [rows - 1, 0, 0, 0] * 2)
        bands = op("Gather", padded, np.arange(rows) - np.arange(rows)[:, None] + rows)
        return op("Reshape", op("Transpose", bands, perm=(0, 2, 1, 3, 4)), [*[rows * channels] * 2, 3, 1])

    def _grid(self, layer: nn.Module) -> tuple[Any, Any]:
        """The scale and the zero point of a layer's output."""
        low, high = self._ranges[layer]
        scale = max(high - low, 1e-3) / 255
        return np.float32(scale), np.uint8(round(-low / scale))

    def _rounded(self, weights: str, axes: list[int]) -> tuple[str, str]:
        """The weights in int8, and a scale for each output."""
        op = self._op
        most = op("Max", op("ReduceMax", op("Abs", weights), axes=axes), np.float32(1e-4))
        scales = op("Div", most, np.float32(_MOST_WEIGHT))
        return op("Cast", op("Round", op("Div", weights, scales)), to=_INT8), op("Squeeze", scales, axes)

    def _linear(self, x: str, layer: Any, frames: str | None = None) -> str:
        # The range is that of all frames, so that a frame's scores do not depend on which are skipped.
        values, scale, zero_point = self._op("DynamicQuantizeLinear", x, outputs=3)
        values = self._op("Gather", values, frames) if frames else values
        weights, scales = self._rounded(self._weight(layer.weight), [1])
        operands = values, self._op("Transpose", weights), scale, scales, zero_point, ""
        return self._op("MatMulIntegerToFloat", *operands, self._weight(layer.bias), domain=_CONTRIB)

    def _head(self, features: str, frames: str) -> str:
        return self._linear(features, self._network.head, frames)

    def _lstm(self, steps: str, inward: str, recurrent: str, bias: str, **attributes: Any) -> str:
        weights, grids = [], []
        for rounded, scales in (self._rounded(inward, [2]), self._rounded(recurrent, [2])):
            weights.append(self._op("Transpose", rounded, perm=(0, 2, 1)))
            grids += [scales, np.zeros((2, 4 * attributes["hidden_size"]), np.int8)]
        operands = steps, *weights, bias, *[""] * 4, *grids
        return self._op("DynamicQuantizeLSTM", *operands, domain=_CONTRIB, **attributes)
