"""The `model` section of a config."""

from dataclasses import replace
from typing import Any

from pydantic import model_validator

from crnn.models.description import NetworkSpec
from crnn.models.family import by_network, families
from crnn.models.native import SIZES
from crnn.preprocess import Preprocess
from crnn.section import Section, key


class ModelConfig(Section):
    name: str = key("modern", "or `classic`, the original CRNN")
    size: str = key("small", f"for `modern`: {', '.join(f'`{size}`' for size in SIZES)}")
    height: int = key(32, "or 48, for `modern`")
    hidden: int | None = key(None, "each LSTM direction's width, in place of the size's", ge=8, le=4096)
    width: int | None = key(
        None, "stretch every image to this many pixels; unset or `keep` keeps its ratio", ge=8, le=16384
    )
    width_scale: float = key(1.0, "or stretch it by this factor, to give narrow letters room", ge=0.5, le=2)

    @model_validator(mode="before")
    @classmethod
    def _shorthand(cls, given: Any) -> Any:
        if isinstance(given, str):
            return {"size" if given in SIZES else "name": given}
        if isinstance(given, dict) and given.get("width") == "keep":
            return given | {"width": None}
        return given

    @model_validator(mode="after")
    def _exists(self) -> "ModelConfig":
        names = [name for family in families() for name in family.from_scratch]
        for field, choices in (("name", names), ("size", SIZES)):
            if getattr(self, field) not in choices:
                raise ValueError(f"{field} must be one of {', '.join(choices)}, not {getattr(self, field)!r}")
        if self.width and self.width_scale != 1:
            raise ValueError("width and width_scale both set the width; keep one")
        self.new_model()
        return self

    def new_model(self) -> tuple[NetworkSpec, Preprocess]:
        spec, preprocess = by_network()[self.name].new_model(self)
        return spec, replace(preprocess, width_scale=self.width_scale)
