"""A run's whole config, joined from each part's section, and the list of its keys."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal, NamedTuple

from pydantic import (
    BaseModel,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    WrapValidator,
    model_validator,
)

from crnn.alphabet import Alphabet
from crnn.files.alphabets import load_alphabet
from crnn.models.config import ModelConfig
from crnn.models.hub import model_name
from crnn.models.locate import FOREIGN_KEYS, ForeignOptions
from crnn.section import FilePath, NameOrPath, OneOrMany, Section, Share, key
from crnn.synth.config import SynthConfig, corpus_chars

if TYPE_CHECKING:
    from crnn.models.checkpoint import Checkpoint

BUDGETS = ("steps", "epochs", "minutes")
ModelOrPath = Annotated[NameOrPath, WrapValidator(lambda given, as_path: model_name(given) or as_path(given))]


class SourceConfig(Section):
    """Stored lines at `path`, or rendered ones. `synth` holds keys that differ from the `synth` section."""

    path: FilePath | None = None
    synth: dict[str, Any] | None = None
    name: str | None = None
    weight: PositiveFloat | None = None
    format: str | None = None
    label_table: FilePath | None = None
    image_folder: FilePath | None = None
    model_labelled: bool = False  # Its score is agreement with a model, not accuracy.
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


class TrainConfig(Section):
    steps: PositiveInt | None = key(
        None, "the budget in steps. One budget on the command line replaces the config's"
    )
    epochs: PositiveFloat | None = key(None, "or in passes over the stored lines")
    minutes: PositiveFloat | None = key(None, "or in minutes, validation left out; 30 if no budget is set")
    batch_size: PositiveInt = key(32, "lines a step, over all devices together")
    accumulate: PositiveInt = key(1, "runs each batch in this many parts, to save memory")
    optimizer: Literal["muon", "adamw"] = key(
        "muon", "Muon for the inner weight matrices and AdamW for the rest, or `adamw` for all"
    )
    lr: PositiveFloat = key(3e-3, "the peak learning rate; it is never rescaled")
    warmup: float = key(0.03, "the share of the budget spent rising to it, up to 1,000 steps", ge=0, lt=1)
    decay: Share = key(1.0, "the last share of the budget, in which the rate falls linearly to 0")
    weight_decay: NonNegativeFloat = key(0.05, "on matrices")
    head_epsilon: PositiveFloat = key(
        1e-8,
        "AdamW's epsilon for the output layer; about 2e-4 keeps rare characters from being worn away in a "
        "long run",
    )
    clip: PositiveFloat = key(5.0, "the largest gradient norm")
    guided: Literal["auto"] | Share = key(
        "auto",
        "the share of the budget with the guided start; `auto` is 0.3, up to 2,000 steps, and 0 when "
        "fine-tuning",
    )
    sampled: Share = key(0.0, "the share of the budget with sampled softmax")
    average: float = key(
        0.0, "the decay of an EMA of the weights, such as 0.999; the EMA is validated and saved", ge=0, lt=1
    )
    val_every: PositiveInt | None = key(
        None,
        "steps between validations; otherwise each fifth of the budget or 30 minutes, as long as that "
        "takes under a tenth of the time",
    )
    val_lines: PositiveInt | None = key(None, "the most lines read of each validation set")
    patience: PositiveInt | None = key(None, "stop after this many validations without a gain")
    save_minutes: PositiveFloat = key(5.0, "`last.pt` is written this often, and at each validation")
    device: str = key("auto", "`cpu`, `cuda`, `cuda:N` or `mps`")
    devices: PositiveInt = key(1, "processes on this machine, one for each GPU")
    precision: Literal["auto", "float32", "bfloat16", "float16"] = key(
        "auto", "`bfloat16` on GPUs and CPUs that have it, `float16` on older GPUs, otherwise `float32`"
    )
    compile: bool = key(False, "`torch.compile` the CNN")

    @model_validator(mode="after")
    def _one_budget(self) -> "TrainConfig":
        given = [name for name in BUDGETS if getattr(self, name) is not None]
        if len(given) > 1:
            raise ValueError(f"{' and '.join(given)} are both budgets; keep one")
        return self


class LossConfig(Section):
    backend: Literal["auto", "cuda", "cpu", "portable"] = key("auto", "`cuda`, `cpu` or `portable`")
    soft_cap: PositiveFloat | None = key(
        None, "a line with this loss a character counts half, and a worse one less; for illegible lines"
    )


class CheckpointConfig(Section):
    checkpoint: ModelOrPath | None = key(None, "the weights to start from")
    alphabet: NameOrPath | None = key(None, "for another project's checkpoint: its characters, in order")
    preset: str | None = key(None, "its preprocessing, by name; otherwise the one that reads your lines best")
    width: Literal["keep"] | PositiveInt | None = key(
        None, "the width that it stretches images to, or `keep`"
    )
    mean: float | None = key(None, "what it subtracts from pixels that run from 0 to 1")
    std: float | None = key(None, "what it then divides them by")


class TeacherConfig(CheckpointConfig):
    checkpoint: ModelOrPath | None = key(None, "the model that labels the unlabelled images of `data.train`")
    preset: str | None = key(None, "its preprocessing, by name")
    allow: str | None = key(None, "it reads only these characters")
    pattern: str | None = key(None, "it reads the likeliest text that matches this in full")
    choices: FilePath | None = key(None, "it reads the likeliest line of this file")
    min_confidence: Share = key(0.5, "a line that it is less sure of is not trained on")
    reuse: FilePath | None = key(None, "an earlier run with this teacher, whose readings are not made again")


class FinetuneConfig(CheckpointConfig):
    characters: str = key("", "characters to learn from fonts alone, as `--add-characters` gives them")
    add_characters: bool = key(True, "add the labels' new characters; otherwise their lines are skipped")
    replay: float = key(0.0, "the share of rendered lines in each batch", ge=0, lt=1)
    replay_labels: Share = key(
        0.0, "the share of those whose text is one of your Chinese labels; less if there are under 1,000"
    )
    blend: float = key(
        0.0,
        "the share of the starting weights that is mixed back into `best.pt` (WiSE-FT), where validation "
        "allows",
        ge=0,
        lt=1,
    )
    steady_head: bool = key(
        False,
        "move a known character's output weights in proportion to its errors, not by AdamW's full steps",
    )
    lm: bool = key(
        False,
        "add the training labels to the language model. Checkpoints then hold counts of their characters, "
        "from which names can be pieced together",
    )
    freeze_cnn: bool = key(False, "train only the LSTMs and the output layer")
    freeze_early: Share = key(
        0.0,
        "leave this share of the CNN's layers, from the input on, as they are, which saves their backward "
        "pass",
    )
    freeze_norm: bool = key(False, "keep batch norm's statistics, which suits very small batches")

    def load(self) -> "Checkpoint":
        from crnn.models.checkpoint import load_checkpoint  # A config alone needs no torch.

        assert self.checkpoint
        return load_checkpoint(self.checkpoint, ForeignOptions(**self.model_dump(include=set(FOREIGN_KEYS))))


class Config(Section):
    output: FilePath = key(
        "runs/default", "the run's folder; with a config, `runs/` and its name", validate_default=True
    )
    seed: int = key(0, "fixes data order, augmentation, rendered lines and initial weights", ge=0, lt=2**63)
    alphabet: NameOrPath = key(
        "auto",
        "`default`, `extended`, `full`, `common`, `ascii`, `digits`, a file, or `labels` for the training "
        "labels' characters. `auto` is `default`, or the checkpoint's when fine-tuning, plus the other "
        "characters of the labels and the corpus",
    )
    model: ModelConfig = ModelConfig()
    loss: LossConfig = LossConfig()
    data: DataConfig = DataConfig()
    synth: SynthConfig = SynthConfig()
    train: TrainConfig = TrainConfig()
    finetune: FinetuneConfig = FinetuneConfig()
    teacher: TeacherConfig = TeacherConfig()

    def alphabet_for(self, label_chars: Iterable[str], trained: Alphabet | None = None) -> Alphabet:
        """The alphabet of a run on these labels. `trained` is that of the checkpoint to fine-tune."""
        chars = sorted(label_chars)
        if self.alphabet == "labels":
            return Alphabet(chars)
        if self.alphabet == "auto":
            alphabet = trained or load_alphabet("default")
            chars += corpus_chars(file for synth in self.synths_in_training() for file in synth.corpus)
        else:
            alphabet = load_alphabet(self.alphabet)
        grows = self.finetune.add_characters if trained else self.alphabet == "auto"
        return alphabet.extended(chars) if grows else alphabet

    def synths_in_training(self) -> list[SynthConfig]:
        replay = [self.synth] if self.finetune.checkpoint and self.finetune.replay else []
        return [self.synth_for(source) for source in self.data.train if not source.path] + replay

    def synth_for(self, source: SourceConfig) -> SynthConfig:
        return SynthConfig(**self.synth.model_dump() | (source.synth or {}))


class Key(NamedTuple):
    name: str
    default: str
    meaning: str


def keys(section: type[BaseModel] = Config, prefix: str = "") -> Iterator[Key]:
    for name, field in section.model_fields.items():
        if isinstance(field.default, BaseModel):
            yield from keys(type(field.default), f"{prefix}{name}.")
        else:
            yield Key(prefix + name, _as_typed(field.default), field.description or "")


def _as_typed(value: Any) -> str:
    if isinstance(value, dict):
        return "{" + ", ".join(f"{name}: {item}" for name, item in value.items()) + "}"
    if isinstance(value, list):
        return f"[{', '.join(value)}]" if value else ""
    return "" if value is None else f"{value:g}" if isinstance(value, float) else str(value).lower()


SECTIONS = {key.name.rpartition(".")[0] for key in keys()} - {""}
