"""The `synth` section of a config."""

from collections.abc import Iterable
from typing import Annotated, Literal

from pydantic import Field, NonNegativeFloat, model_validator

from crnn.section import FilePath, NameOrPath, OneOrMany, Section, Share
from crnn.textfile import read_text

LookName = Literal["clean", "paper", "screen", "shop", "photo", "video", "display"]


class SynthConfig(Section):
    fonts: Annotated[list[NameOrPath], OneOrMany] = Field(default=["bundled", "system"], min_length=1)
    looks: dict[LookName, NonNegativeFloat] = {
        "paper": 0.3,
        "screen": 0.07,
        "shop": 0.36,
        "photo": 0.14,
        "video": 0.11,
        "display": 0.02,
    }
    backgrounds: Annotated[list[FilePath], OneOrMany] = []
    min_length: int = Field(default=1, ge=1)
    max_length: int = Field(default=40, ge=1, le=500)
    rare: Share = 0.08
    everyday: Share = 0.35
    corpus: Annotated[list[FilePath], OneOrMany] = []
    patterns: Annotated[list[str], OneOrMany] = []
    own_share: Share = 1.0
    blank: Share = 0.005
    vertical: Share = 0.03
    traditional: Share = 0.05

    @model_validator(mode="after")
    def _consistent(self) -> "SynthConfig":
        if self.min_length > self.max_length:
            raise ValueError(f"min_length ({self.min_length}) is above max_length ({self.max_length})")
        if not any(self.looks.values()):
            raise ValueError("looks needs one weight above 0, such as {paper: 1}")
        return self


def corpus_chars(files: Iterable[str]) -> list[str]:
    return sorted({char for file in files for char in set(read_text(file)) if char.isprintable()})
