"""The `train`, `loss` and `finetune` sections of a config."""

from typing import Literal

from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt, model_validator

from crnn.checkpoint.origin import ForeignOptions
from crnn.section import NameOrPath, Section, Share

BUDGETS = ("steps", "epochs", "minutes")


class TrainConfig(Section):
    steps: PositiveInt | None = None
    epochs: PositiveFloat | None = None
    minutes: PositiveFloat | None = None
    batch_size: PositiveInt = 32
    accumulate: PositiveInt = 1
    optimizer: Literal["muon", "adamw"] = "muon"
    lr: PositiveFloat = 3e-3
    warmup: float = Field(default=0.03, ge=0, lt=1)
    decay: Share = 1.0
    weight_decay: NonNegativeFloat = 0.05
    clip: PositiveFloat = 5.0
    guided: Literal["auto"] | Share = "auto"
    sampled: Share = 0.0
    average: float = Field(default=0.0, ge=0, lt=1)
    val_every: PositiveInt | None = None
    val_lines: PositiveInt | None = None
    patience: PositiveInt | None = None
    save_minutes: PositiveFloat = 5.0
    device: str = "auto"
    devices: PositiveInt = 1
    precision: Literal["auto", "float32", "bfloat16", "float16"] = "auto"
    compile: bool = False

    @model_validator(mode="after")
    def _one_budget(self) -> "TrainConfig":
        given = [name for name in BUDGETS if getattr(self, name) is not None]
        if len(given) > 1:
            raise ValueError(f"{' and '.join(given)} are both budgets; keep one")
        return self


class LossConfig(Section):
    backend: Literal["auto", "cuda", "cpu", "portable"] = "auto"


class FinetuneConfig(Section):
    checkpoint: NameOrPath | None = None
    alphabet: NameOrPath | None = None
    preset: str | None = None
    width: Literal["keep"] | PositiveInt | None = None
    mean: float | None = None
    std: float | None = None
    add_characters: bool = True
    replay: float = Field(default=0.0, ge=0, lt=1)
    blend: float = Field(default=0.0, ge=0, lt=1)
    steady_head: bool = False
    freeze_cnn: bool = False
    freeze_norm: bool = False

    def foreign_options(self) -> ForeignOptions:
        return ForeignOptions(self.alphabet, self.preset, self.width, self.mean, self.std)
