"""The `model` section of a config."""

from dataclasses import replace
from typing import TYPE_CHECKING, Any, Literal

from pydantic import model_validator

from crnn.models.spec import NetworkSpec
from crnn.section import Section, key

if TYPE_CHECKING:
    from crnn.preprocess import Preprocess

CLASSIC_CHANNELS = (64, 128, 256, 256, 512, 512, 512)
_CLASSIC = NetworkSpec("classic", 32, CLASSIC_CHANNELS, 256)
_SIZES = {
    "tiny": NetworkSpec("modern", 32, (16, 32, 64, 96), 96, (0, 1, 0), layers=1, features=128, stride=8),
    "lite": NetworkSpec("modern", 32, (16, 48, 96, 128), 128, (0, 1, 1), layers=1, features=128),
    "lite-deep": NetworkSpec("modern", 32, (16, 48, 96, 128), 128, (0, 3, 2), layers=1, features=128),
    "lite-wide": NetworkSpec(
        "modern", 32, (16, 48, 96, 160), 128, (0, 2, 2), layers=1, features=192, feedforward=512, gate=True
    ),
    "small": NetworkSpec("modern", 32, (32, 64, 128, 192), 128, (2, 2, 1), layers=2, features=128),
    "base": NetworkSpec("modern", 32, (48, 96, 192, 320), 256, (2, 3, 2), layers=2, features=256),
    "large": NetworkSpec("modern", 32, (64, 128, 256, 512), 320, (2, 5, 3), layers=3, features=384),
}


class ModelConfig(Section):
    name: Literal["modern", "classic"] = key("modern", "or `classic`, the original CRNN")
    size: Literal["tiny", "lite", "lite-deep", "lite-wide", "small", "base", "large"] = key(
        "small", "`tiny`, `lite`, `lite-deep`, `lite-wide`, `small`, `base` or `large`, for `modern`"
    )
    height: int = key(32, "or 48, for `modern`")
    hidden: int | None = key(None, "each LSTM direction's width, in place of the size's", ge=8, le=4096)
    width: int | None = key(
        None, "stretch every image to this many pixels; unset or `keep` keeps its ratio", ge=8, le=16384
    )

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
        sized = _CLASSIC if self.name == "classic" else _SIZES[self.size]
        return replace(sized, height=self.height, hidden=self.hidden or sized.hidden)

    def preprocess(self) -> "Preprocess":
        from crnn.preprocess import Preprocess  # The help text needs no NumPy.

        if self.name == "classic":
            return Preprocess(32, self.width, mean=0.5, std=0.5)
        return Preprocess(self.height, self.width, resample="bicubic", straighten=True)
