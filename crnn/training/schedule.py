"""How far a run has come, and what follows from that: the learning rate and the guided start."""

import math
from dataclasses import dataclass, field

from crnn.errors import CrnnError
from crnn.training.config import Config

_DEFAULT_MINUTES = 30.0
_MAX_WARMUP_STEPS = 1000
_AUTO_GUIDED_SHARE, _AUTO_GUIDED_STEPS = 0.3, 2000
_VALIDATIONS, _MAX_VALIDATION_GAP = 5, 1800.0


@dataclass
class Position:
    """All that the loop must remember. Data order and augmentation follow from the seed and `step`.

    `seconds` counts training alone, and `validation_seconds` is how long the latest validation took.
    """

    step: int = 0
    seconds: float = 0.0
    guiding: bool = True
    best: list[float] | None = None
    stale_validations: int = 0
    validated_step: int = -1
    validated_seconds: float = 0.0
    validation_seconds: float = 0.0
    added_chars: list[str] = field(default_factory=list)
    fingerprint: list[int] = field(default_factory=list)


class Schedule:
    def __init__(self, config: Config, steps_per_epoch: float | None) -> None:
        self._train = train = config.train
        self._from_scratch = config.finetune.checkpoint is None
        self._steps = train.steps
        self._seconds = (train.minutes or _DEFAULT_MINUTES) * 60
        if train.epochs:
            if steps_per_epoch is None:
                raise CrnnError(
                    "train.epochs needs stored lines in data.train; use train.steps or train.minutes"
                )
            self._steps = max(1, math.ceil(train.epochs * steps_per_epoch - 1e-9))

    def __str__(self) -> str:
        return f"{self._steps:,} steps" if self._steps else f"{self._seconds / 60:g} minutes"

    def spent(self, at: Position) -> float:
        """The share of the budget used, from 0 to 1."""
        return min(1.0, at.step / self._steps if self._steps else at.seconds / self._seconds)

    def learning_rate(self, at: Position) -> float:
        """A linear warm-up, a level stretch, and a linear fall over the last `decay` of the budget."""
        spent, warmup = self.spent(at), self._train.warmup
        reached = spent + (1 / self._steps if self._steps else 0)
        warmed = max(reached / warmup, (at.step + 1) / _MAX_WARMUP_STEPS) if warmup else 1
        decay = min(self._train.decay, 1 - warmup)
        return self._train.lr * min(1, warmed, (1 - spent) / decay if decay else 1)

    def guides(self, at: Position) -> bool:
        guided = self._train.guided
        if guided == "auto":
            return self._from_scratch and self.spent(at) < _AUTO_GUIDED_SHARE and at.step < _AUTO_GUIDED_STEPS
        return self.spent(at) < guided

    def validation_is_due(self, at: Position) -> bool:
        if self._train.val_every:
            return at.step % self._train.val_every == 0
        last = Position(max(0, at.validated_step), at.validated_seconds)
        new_part = int(self.spent(at) * _VALIDATIONS) > int(self.spent(last) * _VALIDATIONS)
        since = at.seconds - last.seconds
        # Validation takes at most a tenth of the time.
        return (new_part or since >= _MAX_VALIDATION_GAP) and since >= 9 * at.validation_seconds
