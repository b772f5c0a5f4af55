"""The `train`, `loss` and `finetune` sections of a config."""

from typing import Literal

from pydantic import NonNegativeFloat, PositiveFloat, PositiveInt, model_validator

from crnn.section import NameOrPath, Section, Share, key

BUDGETS = ("steps", "epochs", "minutes")
FOREIGN_KEYS = ("alphabet", "preset", "width", "mean", "std")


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


class FinetuneConfig(Section):
    checkpoint: NameOrPath | None = key(None, "the weights to start from")
    alphabet: NameOrPath | None = key(None, "for another project's checkpoint: its characters, in order")
    preset: str | None = key(None, "its preprocessing, by name; otherwise the one that reads your lines best")
    width: Literal["keep"] | PositiveInt | None = key(
        None, "the width that it stretches images to, or `keep`"
    )
    mean: float | None = key(None, "what it subtracts from pixels that run from 0 to 1")
    std: float | None = key(None, "what it then divides them by")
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
