"""All of a model but its weights, as plain values: the same in a checkpoint and in an ONNX file."""

from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np

from crnn.alphabet import Alphabet
from crnn.errors import CrnnError
from crnn.models.family import Family, by_network
from crnn.preprocess import Preprocess, is_tall

if TYPE_CHECKING:
    from crnn.models.network import Network

FORMAT_VERSION = 3

Widths = TypeVar("Widths", bound=Any)
Calibration = tuple[float, float]  # Platt scaling: the slope and the offset of the log-odds.
UNCALIBRATED = (1.0, 0.0)


@dataclass(frozen=True)
class NetworkSpec:
    """A network's name and sizes. Each family uses the fields that it needs."""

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
    graph: str = field(default="", repr=False)  # An imported ONNX graph, without its weights.

    @property
    def family(self) -> Family:
        return by_network()[self.name]

    def build(self, classes: int) -> "Network":
        return self.family.build(self, classes)

    def frames(self, widths: Widths) -> Widths:
        """The frame count for input widths, given as an int, an array or a tensor."""
        return self.family.frames(self, widths)

    @property
    def first_frame_centre(self) -> float:
        return self.family.first_frame_centre(self)

    @property
    def max_training_width(self) -> int:
        """The most input columns that a CPU trains on at once, and so the widest line on any device."""
        return self.family.max_training_pixels // self.height


@dataclass(frozen=True)
class Decoding:
    """`weight` is the language model's, and 0 is greedy. `counts` are n-grams of the user's own text."""

    weight: float = 0.0
    counts: dict[str, int] = field(default_factory=dict, repr=False, hash=False)
    calibration: Calibration = UNCALIBRATED

    @classmethod
    def from_plain(cls, stored: dict[str, Any]) -> "Decoding":
        slope, offset = stored.get("calibration", UNCALIBRATED)  # JSON makes a list of it.
        return cls(stored.get("weight", 0.0), stored.get("counts", {}), (slope, offset))


@dataclass(frozen=True)
class Description:
    """What the code calls a `model`. The torch module with the weights is always a `network`."""

    spec: NetworkSpec
    alphabet: Alphabet
    preprocess: Preprocess
    decoding: Decoding = Decoding()
    origin: str = field(default="", compare=False)  # How the weights came about. It names no path.

    def frames_for(self, widths: np.ndarray, heights: np.ndarray) -> np.ndarray:
        """The frames that images of these sizes get. A tall one may be turned on its side."""
        tall = is_tall(widths, heights)
        return self.spec.frames(
            self.preprocess.input_widths(np.where(tall, heights, widths), np.where(tall, widths, heights))
        )

    def to_plain(self) -> dict[str, Any]:
        return {
            "format": "crnn",
            "version": FORMAT_VERSION,
            "network": asdict(self.spec),
            "alphabet": list(self.alphabet.chars),
            "preprocess": asdict(self.preprocess),
            "decoding": vars(self.decoding).copy(),
            "origin": self.origin,
        }

    @classmethod
    def from_plain(cls, stored: dict[str, Any], path: Path) -> "Description":
        try:
            stored = migrated(stored, path)
            sizes = stored["network"]
            if sizes["name"] not in by_network():
                raise CrnnError(f"{path} holds a {sizes['name']} network, unknown here; upgrade crnn")
            return cls(
                NetworkSpec(**sizes | {key: tuple(sizes[key]) for key in ("channels", "blocks")}),
                Alphabet(stored["alphabet"]),
                Preprocess(**stored["preprocess"]),
                Decoding.from_plain(stored["decoding"]),
                stored.get("origin", ""),
            )
        except CrnnError:
            raise
        except (KeyError, TypeError, ValueError, AttributeError) as error:
            raise CrnnError(f"{path} is damaged: its description lacks or garbles {error}") from error


def migrated(stored: dict[str, Any], path: Path) -> dict[str, Any]:
    """The one place that knows earlier formats. A field that a format lacks takes its default."""
    if stored["version"] > FORMAT_VERSION:
        raise CrnnError(
            f"{path} has format version {stored['version']}, and this crnn reads up to {FORMAT_VERSION}; "
            "upgrade crnn"
        )
    if stored["version"] == 1:
        training = stored.get("training")
        stored = stored | {"decoding": {}, "training": training and training | {"start": None}}
    return stored
