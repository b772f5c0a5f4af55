"""What validation decides: the scores, and which weights become best.pt.

The blend (WiSE-FT) takes back much of what was forgotten or learnt by rote, and little of what was gained.
"""

import copy
import logging
import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from random import Random
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from crnn.data.index import require_few_lost
from crnn.data.skips import Skip
from crnn.data.sources import Source
from crnn.decoding.decoder import Decoder
from crnn.decoding.scores import Scores
from crnn.evaluation.metrics import Score
from crnn.evaluation.outcomes import Outcome, read_source
from crnn.models.description import Description
from crnn.models.network import Network
from crnn.reading.engines.with_torch import TorchEngine
from crnn.reading.reader import Reader
from crnn.training.config import Config
from crnn.training.input.batches import Batch
from crnn.training.ranks import Ranks
from crnn.training.schedule import Position

log = logging.getLogger(__name__)

_TOLERATED_ERRORS = 1.25
_NEGLIGIBLE_SOFT_ERROR = 0.01

_SHOWN_MISTAKES = 3
_SCORED_FRAMES = 600  # More would cost a CPU as much as a step.


class Validation(NamedTuple):
    """`mistakes` are a few of the lines read wrongly, and other ones whenever the score changes.

    `soft_error` is the share of wrong lines, where a right one counts 1 minus its confidence.
    """

    score: Score
    soft_error: float
    mistakes: list[Outcome]
    unreadable: list[Skip]


def validate(
    model: Description, network: Network, source: Source, rows: np.ndarray, ranks: Ranks
) -> Validation:
    """Each line is read by one rank. The network is left in eval mode."""
    reader = Reader(TorchEngine(model, network.eval()), Decoder(model.alphabet, model.decoding))
    score, confidence, unreadable = Score(), 0.0, []
    mistakes: list[Outcome] = []
    for outcome in read_source(reader, source, rows[ranks.rank :: ranks.count]):
        score.add(outcome.label, outcome.text, readable=outcome.error is None)
        confidence += outcome.is_exact * outcome.confidence
        if outcome.error:
            unreadable.append(Skip(source.locate(outcome.row), "unreadable in validation", outcome.error))
        elif not outcome.is_exact:
            mistakes.append(outcome)
    parts = ranks.gather((score, confidence, unreadable))
    if unreadable := [skip for *_, skips in parts for skip in skips]:
        require_few_lost(source, len(unreadable), len(rows), unreadable[0])
    return Validation(
        sum((part for part, _, _ in parts), Score()),
        1 - sum(part for _, part, _ in parts) / max(1, len(rows)),
        Random(score.edits).sample(mistakes, min(_SHOWN_MISTAKES, len(mistakes))),
        unreadable,
    )


@torch.no_grad()
def score_batch(
    model: Description, network: Network, batch: Batch, features: torch.Tensor
) -> tuple[Score, float]:
    """The score and the share of blank frames on some lines of the batch just trained on."""
    lines = max(2, _SCORED_FRAMES // features.shape[1])
    scores = network.head(features[:lines].float()).log_softmax(2).nan_to_num(0).cpu().numpy()
    labels = batch.labels.split(batch.label_lengths.tolist())
    score, blank_frames, frames = Score(), 0, 0
    for line, count, label in zip(scores, model.spec.frames(batch.widths).tolist(), labels, strict=False):
        text = "".join(Decoder(model.alphabet)(Scores.of_all(line[:count])).chars)
        score.add(model.alphabet.decode(label.tolist()), text)
        blank_frames, frames = blank_frames + int((line[:count].argmax(1) == 0).sum()), frames + count
    return score, blank_frames / frames


Results = dict[str, Validation]


class Verdict(NamedTuple):
    network: Network
    results: Results
    is_best: bool
    is_blend: bool


@dataclass(frozen=True)
class Selector:
    """Chooses best.pt. `start` holds the weights that a fine-tune began with, if it is to blend."""

    config: Config
    start: dict[str, Tensor] | None
    new_classes: Sequence[int]
    validate: Callable[[Network], Results]

    def judge(self, tuned: Network, at: Position, finished: bool) -> Verdict:
        """Also keeps the best score and the patience in `at`."""
        network, results = self._tuned_or_blend(tuned, at.step)
        scores = _scores(results)
        metrics = [sum(score.accuracy for score in scores), sum(score.ned for score in scores)]
        is_best = (
            at.best is None or metrics >= at.best or (finished and self._is_level(metrics, at.best, scores))
        )
        # Patience must outlast the start, in which nothing is read yet.
        gains = at.best is None or metrics > at.best or not any(metrics)
        at.stale_validations = 0 if gains else at.stale_validations + 1
        if is_best:
            at.best = max(metrics, at.best or metrics)
        return Verdict(network, results, is_best, network is not tuned)

    def _is_level(self, metrics: list[float], best: list[float], scores: list[Score]) -> bool:
        """Held-out lines are few, so a finished fine-tuning loses to an earlier step only beyond chance."""
        if self.config.data.val or not self.config.finetune.checkpoint:
            return False
        chance = math.hypot(*(score.standard_error for score in scores))
        return all(now + chance >= then for now, then in zip(metrics, best, strict=True))

    def _tuned_or_blend(self, tuned: Network, step: int) -> tuple[Network, Results]:
        results = self.validate(tuned)
        if not (self.start and results and step):
            return tuned, results
        blend = blended(tuned, self.start, self.config.finetune.blend, self.new_classes)
        blend_results = self.validate(blend)
        if holds_up(blend_results.values(), results.values()):
            return blend, blend_results
        log.info("step %d  the blend with the starting weights reads worse, and is left out", step)
        return tuned, results


@torch.no_grad()
def blended(tuned: Network, start: dict[str, Tensor], share: float, new_classes: Sequence[int]) -> Network:
    """A copy of `tuned` with that `share` of `start`, which knew nothing of the `new_classes`."""
    network = copy.deepcopy(tuned).to(tuned.head.weight.device)  # `to` repacks the LSTMs for cuDNN.
    for name, tensor in network.state_dict().items():
        if tensor.is_floating_point():
            tensor.lerp_(start[name].to(tensor.device), share)
    rows = list(new_classes)
    network.head.weight[rows], network.head.bias[rows] = tuned.head.weight[rows], tuned.head.bias[rows]
    return network


def holds_up(blend: Iterable[Validation], tuned: Iterable[Validation]) -> bool:
    """A network that has moved far from its start does not mix with it. Any one set can show that.

    On a few lines, the confidence shows it before the errors do.
    """
    return all(
        1 - mixed.score.ned <= _TOLERATED_ERRORS * (1 - plain.score.ned)
        and mixed.soft_error <= _TOLERATED_ERRORS * plain.soft_error + _NEGLIGIBLE_SOFT_ERROR
        for mixed, plain in zip(blend, tuned, strict=True)
    )


def _scores(results: Results) -> list[Score]:
    return [result.score for result in results.values()]
