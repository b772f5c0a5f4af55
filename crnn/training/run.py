"""A run's parts, put together from its config or its last checkpoint, and saved again."""

import copy
import logging
import time
from dataclasses import asdict, replace
from pathlib import Path

from torch import Tensor

from crnn.cores import usable_cores
from crnn.decoding.ngrams import count_grams
from crnn.errors import CrnnError
from crnn.models.checkpoint import Checkpoint, load_checkpoint, save_checkpoint
from crnn.models.description import Description
from crnn.models.network import Network
from crnn.training.characters import with_character_lines
from crnn.training.config import Config
from crnn.training.finetune import starting_model
from crnn.training.fit_decoding import with_fitted_decoding
from crnn.training.folder import store_config
from crnn.training.input.batches import GPU_ROOM, Batch, Pools, max_pool_lines
from crnn.training.input.datasets import DatasetOpener
from crnn.training.log import RunLog
from crnn.training.ranks import Ranks
from crnn.training.schedule import Position, Schedule
from crnn.training.stepper import Stepper
from crnn.training.teacher import with_teachers_labels
from crnn.training.validation import Selector, Validation, score_batch, validate

log = logging.getLogger(__name__)


class Run:
    """What the loop works on. `at` is its position, and `model` describes the network in `stepper`."""

    def __init__(self, config: Config, ranks: Ranks, resume: bool) -> None:
        if config.train.batch_size < ranks.count:
            raise CrnnError(
                f"train.batch_size is the global batch, so {ranks.count} devices need at least that"
            )
        given, config = config, with_character_lines(with_teachers_labels(config))
        self.config, self.ranks, self.folder = config, ranks, Path(config.output)
        self.log = RunLog(self.folder, ranks.leads, any(each.model_labelled for each in config.data.train))
        continues = ranks.gather(resume and (self.folder / "last.pt").exists())[0]
        with ranks.leader_first():
            opener = DatasetOpener(config, reuses_rendered=continues or not ranks.leads)
            if continues:
                start = load_checkpoint(self.folder / "last.pt")
                if start.training is None:
                    raise CrnnError(
                        f"{self.folder / 'last.pt'} holds weights alone; use `finetune`, not `resume`"
                    )
                self.at = Position(**start.training["position"])
            else:
                start, added = starting_model(config, opener.label_chars())
                self.at = Position(added_chars=added)
            self.model = start.description
            self.datasets = opener.open(self.model, self.at.added_chars, self.log.skip)
            self.pools = self._pools()
            self.schedule = Schedule(config, self._steps_per_epoch())
        self._start_model = self.model
        if self._tunes_language and config.finetune.lm and not continues:
            counts = count_grams(self.datasets.labels(), self.model.decoding.counts)
            self.model = replace(self.model, decoding=replace(self.model.decoding, counts=counts))
        if continues and self.at.fingerprint != self.datasets.fingerprint():
            log.warning("the data has changed since the checkpoint, so best.pt is chosen afresh")
            self.at.best, self.at.stale_validations = None, 0
        self.at.fingerprint = self.datasets.fingerprint()
        new_chars = set(self.at.added_chars)
        new_classes = [index for index, char in enumerate(self.model.alphabet.chars, 1) if char in new_chars]
        self._selector = Selector(
            config, self._weights_to_blend(start, continues), new_classes, self._validate
        )
        self.stepper = Stepper(start.network, config, ranks, new_classes)
        if start.training and continues:
            self.stepper.load_state_dict(start.training["stepper"])
            log.info("resuming at step %d, with %.0f%% of the budget spent", self.at.step, 100 * self.spent)
        if ranks.leads:
            store_config(given)
        weights = sum(parameter.numel() for parameter in start.network.parameters())
        log.info(self.stepper.describe())
        log.info(
            f"{self.model.spec.name} network, {weights / 1e6:.1f} M weights, {len(self.model.alphabet):,} "
            f"characters; batches of {config.train.batch_size} for {self.schedule}; output in {self.folder}"
        )

    @property
    def spent(self) -> float:
        return self.schedule.spent(self.at)

    @property
    def workers(self) -> int:
        if self.config.data.workers != "auto":
            return self.config.data.workers
        cores = usable_cores() // self.ranks.local_count
        # On a CPU, workers compete with the network for cores.
        return cores // 6 if self.ranks.device.type == "cpu" else min(cores - 1, 15)

    @property
    def _tunes_language(self) -> bool:
        return bool(self.config.finetune.checkpoint and self.datasets.stored_feeds())

    @property
    def _model_to_validate(self) -> Description:
        """Before the first step, the checkpoint as it came, so that the whole gain is on record."""
        return self.model if self.at.step else self._start_model

    @property
    def has_stalled(self) -> bool:
        return self.at.stale_validations >= (self.config.train.patience or float("inf"))

    def report(self, batch: Batch, lr: float) -> None:
        loss, skipped, _ = self.stepper.take_tally()
        self.log.list_skips(self.ranks)
        features = self.stepper.objective.last_features
        if self.ranks.leads and features is not None:
            score, blank = score_batch(self.model, self.stepper.network, batch, features)
            figures = {"loss": loss, "lr": lr, "skipped_steps": skipped}
            self.log.training(self.at, self.spent, self.config.train.batch_size, figures, score, blank)

    def validate(self) -> None:
        """Score every validation set, and keep the network as best.pt if their mean is the best yet."""
        at, network, start = self.at, self.stepper.reading_network(), time.perf_counter()
        self.ranks.copy_from_leader(list(network.buffers()))
        if self._tunes_language and at.step and self.datasets.validation:
            self.model = with_fitted_decoding(self.model, network, self.datasets, self.ranks)
            log.info("step %d  the language model's weight is %g", at.step, self.model.decoding.weight)
        verdict = self._selector.judge(network, at, finished=self.spent >= 1)
        self.stepper.set_training()
        at.validated_step, at.validated_seconds = at.step, at.seconds
        if verdict.is_best and self.ranks.leads:
            save_checkpoint(self.folder / "best.pt", self._model_to_validate, verdict.network.state_dict())
        at.validation_seconds = self.ranks.maximum([time.perf_counter() - start])[0]
        if verdict.results:
            self.log.validation(at, verdict, at.validation_seconds, self.datasets.model_labelled)
        self.log.list_skips(self.ranks)

    def save(self) -> None:
        if self.ranks.leads:
            stepper, weights = self.stepper.state_dict(), self.stepper.reading_network().state_dict()
            state = {"position": asdict(self.at), "stepper": stepper, "start": self._selector.start}
            save_checkpoint(self.folder / "last.pt", self.model, weights, state)

    def _weights_to_blend(self, start: Checkpoint, continues: bool) -> dict[str, Tensor] | None:
        if start.training and continues:
            return start.training["start"]
        if not (self.config.finetune.checkpoint and self.config.finetune.blend):
            return None
        if not self.datasets.validation:
            log.warning("finetune.blend is left out, since there is no validation set to check it on")
        return copy.deepcopy(start.network.state_dict())

    def _validate(self, network: Network) -> dict[str, Validation]:
        return {
            name: validate(self._model_to_validate, network, source, rows, self.ranks)
            for name, (source, rows) in self.datasets.validation.items()
        }

    def _pools(self) -> Pools:
        config, datasets = self.config, self.datasets
        size, batch_size = config.data.pool, config.train.batch_size
        is_gpu = self.ranks.device.type == "cuda"
        room = GPU_ROOM if is_gpu else 1
        if lines := datasets.stored_lines():
            # Sorting a pool that holds a line several times would fill batches with copies of it.
            fitting = self.ranks.count * room * max_pool_lines(self.model.spec, datasets.stored_width())
            size = max(1, min(size, int(min(lines, fitting) / datasets.stored_share() / batch_size)))
        return Pools(
            datasets.feeds,
            datasets.weights,
            self.model,
            config.seed,
            batch_size,
            size,
            parts=config.train.accumulate,
            # Each new shape makes the convolution library plan afresh, and keep the plan.
            width_multiple=32 if is_gpu else 8,
            lines_multiple=max(1, batch_size // self.ranks.count // 16) if is_gpu else 1,
            equal_pixels=config.data.equal_pixels,
            # A further part costs a GPU more in launches than it saves in padding.
            max_padding=3 if is_gpu else 1.2,
            room=room,
            rank=self.ranks.rank,
            ranks=self.ranks.count,
        )

    def _steps_per_epoch(self) -> float | None:
        if not (lines := self.datasets.stored_lines()):
            return None
        # An echoed step brings no new lines.
        return self.config.data.echo * lines / (self.config.train.batch_size * self.datasets.stored_share())
