"""A network's layout and sizes, as a checkpoint stores them, and all that follows from them."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeVar

Widths = TypeVar("Widths", bound=Any)


class Layout(NamedTuple):
    """`network` is a class in this package, named so that a description needs no torch.

    `frames` takes input widths and the stride. The first frame's centre is in strides.
    """

    network: str
    frames: Callable[[Any, int], Any]
    first_frame_centre: float
    ignores_padding: bool = False
    input_channels: int = 1


LAYOUTS = {
    "modern": Layout(
        "native.network.ModernCrnn", lambda widths, stride: (widths + 7) // 8 * (8 // stride), 0.5, True
    ),
    # crnn.pytorch's.
    "classic": Layout("vgg.network.ClassicCrnn", lambda widths, stride: widths // stride + 1, 0),
    # EasyOCR's and clovaai's.
    "easyocr": Layout("vgg.network.EasyOcrCrnn", lambda widths, stride: widths // stride - 1, 1),
    "ppocr": Layout(
        "ppocr.network.GraphNetwork", lambda widths, stride: widths // stride, 0.5, input_channels=3
    ),
}


@dataclass(frozen=True)
class NetworkSpec:
    name: str
    height: int
    channels: tuple[int, ...]
    hidden: int
    blocks: tuple[int, ...] = ()
    layers: int = 2
    features: int = 0
    stride: int = 4
    feedforward: int = 0  # The width of a residual MLP after the LSTMs.
    gate: bool = False  # Whether it has a unit that tells blank frames without the output layer.
    graph: str = field(default="", repr=False)  # A PP-OCR's, without its weights.

    def frames(self, widths: Widths) -> Widths:
        """The frame count for input widths, given as an int, an array or a tensor."""
        return LAYOUTS[self.name].frames(widths, self.stride)

    @property
    def first_frame_centre(self) -> float:
        """In input pixels; each further frame is `stride` to the right."""
        return LAYOUTS[self.name].first_frame_centre * self.stride

    @property
    def ignores_padding(self) -> bool:
        return LAYOUTS[self.name].ignores_padding

    @property
    def input_channels(self) -> int:
        return LAYOUTS[self.name].input_channels
