"""Running a recogniser's graph node by node."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import onnx
import torch
from torch import Tensor, nn

from crnn.errors import CrnnError
from crnn.models.checkpoint import Checkpoint
from crnn.models.description import Description, NetworkSpec
from crnn.models.network import Network
from crnn.models.ppocr.importing import LEAST_WIDTH
from crnn.models.ppocr.operators import OPERATORS
from crnn.models.ppocr.skeleton import head_of, is_weight, parsed, taken_apart, tensors_of

_TOLERANCE = 2e-3  # In any probability.


class _Node(NamedTuple):
    operator: str
    attributes: dict[str, Any]
    inputs: list[str]
    outputs: list[str]


class GraphNetwork(Network):
    head_name = "classifier"

    def __init__(self, spec: NetworkSpec, classes: int) -> None:
        super().__init__(spec)
        model = parsed(spec.graph)
        self._head, tensors = head_of(model), tensors_of(model)
        self._input = next(each.name for each in model.graph.input if each.name not in tensors)
        nodes = _nodes_behind(model, self._head.features)
        if unknown := sorted({node.operator for node in nodes} - OPERATORS.keys()):
            raise CrnnError(
                f"crnn can read it, but cannot train these of its operators: {', '.join(unknown)}"
            )
        to_array = onnx.numpy_helper.to_array
        self._constants = {
            name: torch.tensor(to_array(each)) for name, each in tensors.items() if not is_weight(each)
        }
        shapes = {name: tuple(each.dims) for name, each in tensors.items() if is_weight(each)}
        cnn_ends = next(
            (i for i, node in enumerate(nodes) if node.operator in ("MatMul", "LSTM")), len(nodes)
        )
        self.cnn, self.neck = _Part(nodes[:cnn_ends], shapes), _Part(nodes[cnn_ends:], shapes)
        self.classifier = nn.Linear(tensors[self._head.weight].dims[0], classes)
        self._last_uses = {name: node for node in nodes for name in node.inputs}

    def features(self, images: Tensor, widths: Tensor) -> Tensor:
        # Whole numbers are shapes, and stay on the host.
        values = {
            name: value.to(images.device) if value.is_floating_point() and value.ndim else value
            for name, value in self._constants.items()
        }
        values[self._input] = images
        for part in (self.cnn, self.neck):
            values = part(values, self._last_uses)
        return values[self._head.features]

    def graph_weights(self) -> dict[str, Tensor]:
        """By their names in the graph, in its shapes."""
        head = {self._head.weight: self.head.weight.T, self._head.bias: self.head.bias}
        return {name: each.detach() for name, each in (self.cnn.named() | self.neck.named() | head).items()}

    def fill(self, weights: Mapping[str, np.ndarray]) -> None:
        for name, tensor in self.graph_weights().items():
            tensor.copy_(torch.tensor(weights[name]))


class _Part(nn.Module):
    """Some nodes, with the weights that they are the first to use. It takes those out of `shapes`."""

    def __init__(self, nodes: list[_Node], shapes: dict[str, tuple[int, ...]]) -> None:
        super().__init__()
        self._nodes = nodes
        self._names: list[str] = []
        for node in nodes:
            for place, name in enumerate(node.inputs):
                if name in shapes:
                    tensor = torch.zeros(shapes.pop(name))
                    if node.operator == "BatchNormalization" and place >= 3:
                        self.register_buffer(f"w{len(self._names)}", tensor)
                    else:
                        self.register_parameter(f"w{len(self._names)}", nn.Parameter(tensor))
                    self._names.append(name)

    def named(self) -> dict[str, Tensor]:
        return {name: getattr(self, f"w{place}") for place, name in enumerate(self._names)}

    def forward(self, values: dict[str, Tensor], last_uses: dict[str, _Node]) -> dict[str, Tensor]:
        values = values | self.named()
        for node in self._nodes:
            result = OPERATORS[node.operator](
                node.attributes, *(values[name] if name else None for name in node.inputs)
            )
            values.update(zip(node.outputs, result if isinstance(result, tuple) else (result,), strict=False))
            for name in node.inputs:
                if last_uses[name] is node:
                    values.pop(name, None)
        return values


def _nodes_behind(model: Any, output: str) -> list[_Node]:
    """Those that `output` needs, in order."""
    needed, nodes = {output}, []

    def value_of(attribute: Any) -> Any:
        is_tensor = attribute.type == onnx.AttributeProto.TENSOR
        return (
            torch.tensor(onnx.numpy_helper.to_array(attribute.t))
            if is_tensor
            else onnx.helper.get_attribute_value(attribute)
        )

    for node in reversed(model.graph.node):
        if node.op_type != "Constant" and not needed.isdisjoint(node.output):
            needed.update(filter(None, node.input))
            attributes = {each.name: value_of(each) for each in node.attribute}
            nodes.append(_Node(node.op_type, attributes, list(node.input), list(node.output)))
    return nodes[::-1]


def load_graph(model: Description, session: Any, path: Path) -> Checkpoint:
    """A recogniser's file as a network in torch, checked against ONNX Runtime."""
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
