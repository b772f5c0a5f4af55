"""From a description to a network."""

from crnn.model.modern import ModernCrnn
from crnn.model.network import Network
from crnn.model.spec import NetworkSpec
from crnn.model.vgg import ClassicCrnn, EasyOcrCrnn


def build_network(spec: NetworkSpec, classes: int) -> Network:
    if spec.name == "modern":
        return ModernCrnn(spec, classes)
    if spec.name == "classic":
        return ClassicCrnn(spec, classes)
    return EasyOcrCrnn(spec, classes)
