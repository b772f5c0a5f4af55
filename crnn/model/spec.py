"""A network's sizes, as a checkpoint stores them, and the `model` section that chooses them."""

from dataclasses import dataclass, replace
from typing import Any, Literal, TypeVar

from pydantic import Field, model_validator

from crnn.preprocess import Preprocess
from crnn.section import Section

Widths = TypeVar("Widths", bound=Any)


@dataclass(frozen=True)
class NetworkSpec:
    """`classic` is crnn.pytorch's layout, and `easyocr` is EasyOCR's and clovaai's."""

    name: str
    height: int
    channels: tuple[int, ...]
    hidden: int
    blocks: tuple[int, ...] = ()
    layers: int = 2
    features: int = 0
    stride: int = 4

    def frames(self, widths: Widths) -> Widths:
        """The frame count for input widths, given as an int, an array or a tensor."""
        if self.name == "modern":
            return (widths + 7) // 8 * (8 // self.stride)
        return widths // 4 + (1 if self.name == "classic" else -1)

    @property
    def first_frame_centre(self) -> float:
        """In input pixels; each further frame is `stride` to the right."""
        return {"classic": 0, "easyocr": 4}.get(self.name, self.stride / 2)

    @property
    def ignores_padding(self) -> bool:
        return self.name == "modern"


CLASSIC_CHANNELS = (64, 128, 256, 256, 512, 512, 512)
_SIZES = {
    "tiny": NetworkSpec("modern", 32, (16, 32, 64, 96), 96, (0, 1, 0), layers=1, features=128, stride=8),
    "lite": NetworkSpec("modern", 32, (16, 48, 96, 128), 128, (0, 1, 1), layers=1, features=128),
    "small": NetworkSpec("modern", 32, (32, 64, 128, 192), 128, (2, 2, 1), layers=2, features=128),
    "base": NetworkSpec("modern", 32, (48, 96, 192, 320), 256, (2, 3, 2), layers=2, features=256),
    "large": NetworkSpec("modern", 32, (64, 128, 256, 512), 320, (2, 5, 3), layers=3, features=384),
}


class ModelConfig(Section):
    name: Literal["modern", "classic"] = "modern"
    size: Literal["tiny", "lite", "small", "base", "large"] = "small"
    height: int = 32
    hidden: int | None = Field(default=None, ge=8, le=4096)
    width: int | None = Field(default=None, ge=8, le=16384)

    @model_validator(mode="before")
    @classmethod
    def _shorthand(cls, given: Any) -> Any:
        if isinstance(given, str):
            return {"size" if given in _SIZES else "name": given}
        if isinstance(given, dict) and given.get("width") == "keep":
            return given | {"width": None}
        return given

    @model_validator(mode="after")
    def _supported_height(self) -> "ModelConfig":
        heights = (32, 48) if self.name == "modern" else (32,)
        if self.height not in heights:
            raise ValueError(f"height must be {' or '.join(map(str, heights))} for the {self.name} network")
        return self

    def spec(self) -> NetworkSpec:
        if self.name == "classic":
            return NetworkSpec("classic", 32, CLASSIC_CHANNELS, self.hidden or 256)
        sized = _SIZES[self.size]
        return replace(sized, height=self.height, hidden=self.hidden or sized.hidden)

    def preprocess(self) -> Preprocess:
        if self.name == "classic":
            return Preprocess(32, self.width, mean=0.5, std=0.5)
        return Preprocess(self.height, self.width, resample="bicubic")
