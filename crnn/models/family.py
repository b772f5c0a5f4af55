"""What differs between kinds of model, and the list of them. Other code asks a family, and names none."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from crnn.preprocess import Preprocess

if TYPE_CHECKING:
    from torch import Tensor

    from crnn.models.checkpoint import Checkpoint
    from crnn.models.config import ModelConfig
    from crnn.models.description import Description, NetworkSpec
    from crnn.models.locate import ForeignOptions
    from crnn.models.network import Network

FAMILIES = ("native", "vgg", "ppocr")  # Each is a folder here, whose `FAMILY` is a Family.

SampleLines = Callable[[Preprocess, int], list[np.ndarray]]  # So many inputs, to check an export on.


class Family(ABC):
    """Reading needs no torch, so a method imports it only when it is called."""

    name: str
    origin: str  # For a model that does not record its own.
    networks: tuple[str, ...]  # The names that its checkpoints store.
    from_scratch: tuple[str, ...] = ()  # Those of them that `model.name` takes.
    input_channels = 1
    ignores_padding = False  # Whether lines of unequal widths may share a batch.
    max_training_pixels: int  # In one backward pass on a CPU.
    finetune_defaults: Mapping[str, object]  # Config keys. A config file and the command line win over them.
    export_targets: tuple[str, ...] = ()  # The values of `crnn export --for` that it writes, for any model.
    export_folders: Mapping[str, tuple[str, ...]] = {}  # The files of a target that is a folder, ONNX first.
    trains_from_onnx = False

    @abstractmethod
    def build(self, spec: NetworkSpec, classes: int) -> Network: ...

    @abstractmethod
    def frames(self, spec: NetworkSpec, widths: Any) -> Any:
        """The frame count for input widths, given as an int, an array or a tensor."""

    def first_frame_centre(self, spec: NetworkSpec) -> float:
        """In input pixels. Each further frame is `spec.stride` to the right."""
        return spec.stride / 2

    def new_model(self, config: ModelConfig) -> tuple[NetworkSpec, Preprocess]:
        """For a name in `from_scratch`. Raises ValueError for sizes that the network cannot have."""
        raise NotImplementedError

    def presets(self, spec: NetworkSpec) -> list[str]:
        """The names of the preprocessings that another project may have trained this network with."""
        return []

    def describe_weights(
        self, weights: dict[str, Tensor], options: ForeignOptions, path: Path
    ) -> Description | None:
        """Of another project's state dict, or None if it is not of this family."""
        return None

    def describe_onnx(self, session: Any, options: ForeignOptions, path: Path) -> Description | None:
        """Of another project's graph from images to probabilities, or None if it is not of this family."""
        return None

    def load_onnx(self, model: Description, session: Any, path: Path) -> Checkpoint:
        """The graph that `describe_onnx` described, as a network to train. Needs `trains_from_onnx`."""
        raise NotImplementedError

    def export(
        self, checkpoint: Checkpoint, path: Path, target: str | None, int8: bool, lines: SampleLines
    ) -> float:
        """Write any model for one of `export_targets`, or with no target, one of this family's.

        Returns how far the file's probabilities are from the network's.
        """
        from crnn.models.export import export_onnx

        return export_onnx(checkpoint, path, int8, lines)


@cache
def families() -> list[Family]:
    return [import_module(f"crnn.models.{name}").FAMILY for name in FAMILIES]


@cache
def by_network() -> dict[str, Family]:
    return {name: family for family in families() for name in family.networks}
