"""The `synth` section of a config."""

from typing import Annotated, Literal

from pydantic import Field, NonNegativeFloat, model_validator

from crnn.section import FilePath, NameOrPath, OneOrMany, Section, Share

LookName = Literal["clean", "paper", "screen", "shop", "photo"]


class SynthConfig(Section):
    fonts: Annotated[list[NameOrPath], OneOrMany] = Field(default=["bundled", "system"], min_length=1)
    looks: dict[LookName, NonNegativeFloat] = {"paper": 0.3, "screen": 0.06, "shop": 0.46, "photo": 0.18}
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
