"""The `data` section of a config."""

from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import NonNegativeInt, PositiveFloat, PositiveInt, model_validator

from crnn.section import FilePath, OneOrMany, Section, Share, key


class SourceConfig(Section):
    """Stored lines at `path`, or rendered ones. `synth` holds keys that differ from the `synth` section."""

    path: FilePath | None = None
    synth: dict[str, Any] | None = None
    name: str | None = None
    weight: PositiveFloat | None = None
    format: str | None = None
    label_table: FilePath | None = None
    image_folder: FilePath | None = None
    count: PositiveInt = 1000  # Of rendered validation lines.

    @model_validator(mode="before")
    @classmethod
    def _shorthand(cls, given: Any) -> Any:
        if isinstance(given, str):
            return {"synth": {}} if given == "synth" else {"path": given}
        if isinstance(given, dict) and not isinstance(given.get("synth"), dict | None):
            if str(given["synth"]).lower() not in ("true", "yes"):
                raise ValueError(
                    f"synth takes true or keys, not {given['synth']!r}; to render nothing, leave it out"
                )
            return given | {"synth": {}}
        return given

    @model_validator(mode="after")
    def _one_kind(self) -> "SourceConfig":
        if (self.path is None) == (self.synth is None):
            raise ValueError("a source needs either path, or synth with true or with keys")
        return self

    @property
    def title(self) -> str:
        return self.name or (Path(self.path).stem if self.path else "synth")


class Effects(Section):
    strokes: bool = key(True, "augmentation may make strokes bolder or thinner")
    recrop: bool = key(True, "may change margins, width and slant, and bend the line")
    shrink: bool = key(True, "may lower the resolution, with JPEG's artefacts")
    blur: bool = key(True, "may blur")
    tone: bool = key(True, "may change gamma and contrast")
    soil: bool = key(True, "may add stains, clutter and grain")
    invert: bool = key(True, "may swap light and dark, for a network that judges polarity itself")


class DataConfig(Section):
    train: Annotated[list[SourceConfig], OneOrMany] = key([], "a path, or a list of sources")
    val: Annotated[list[SourceConfig], OneOrMany] = key([], "the same; each set is reported apart")
    holdout: float = key(
        0.05,
        "with no `data.val`, the share of each stored set that is held out, up to 2,000 lines",
        ge=0,
        le=0.5,
    )
    augment: Share = key(0.5, "the share of stored lines that are randomly changed")
    effects: Effects = Effects()
    pool: int = key(16, "how many batches are drawn together and grouped by width", ge=1, le=256)
    equal_pixels: bool = key(
        False,
        "give every step the same pixels, and `train.batch_size` lines only on average, so that every "
        "character counts alike",
    )
    echo: int = key(
        1,
        "train on each batch this many times, the repeats later and slightly distorted, where loading cannot "
        "keep up with a GPU",
        ge=1,
        le=16,
    )
    workers: Literal["auto"] | NonNegativeInt = key(
        "auto",
        "loader processes for each device; `auto` is up to 15 on a GPU, and a sixth of the cores on a CPU",
    )
