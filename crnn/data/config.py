"""The `data` section of a config."""

from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt, model_validator

from crnn.section import FilePath, OneOrMany, Section, Share


class SourceConfig(Section):
    """Stored lines at `path`, or rendered ones. `synth` holds keys that differ from the `synth` section."""

    path: FilePath | None = None
    synth: dict[str, Any] | None = None
    name: str | None = None
    weight: PositiveFloat | None = None
    format: str | None = None
    label_table: FilePath | None = None
    count: PositiveInt = 1000  # Of rendered validation lines.

    @model_validator(mode="before")
    @classmethod
    def _shorthand(cls, given: Any) -> Any:
        if isinstance(given, str):
            return {"synth": {}} if given == "synth" else {"path": given}
        if isinstance(given, dict) and "synth" in given and "path" not in given:
            return given | {"synth": {}} if str(given["synth"]).lower() in ("true", "yes", "none") else given
        return given

    @model_validator(mode="after")
    def _one_kind(self) -> "SourceConfig":
        if (self.path is None) == (self.synth is None):
            raise ValueError("a source needs either path or synth")
        return self

    @property
    def title(self) -> str:
        return self.name or (Path(self.path).stem if self.path else "synth")


class DataConfig(Section):
    train: Annotated[list[SourceConfig], OneOrMany] = []
    val: Annotated[list[SourceConfig], OneOrMany] = []
    holdout: float = Field(default=0.05, ge=0, le=0.5)
    augment: Share = 0.5
    pool: int = Field(default=16, ge=1, le=256)
    equal_pixels: bool = False
    workers: Literal["auto"] | NonNegativeInt = "auto"
