"""Choosing best.pt: by validation, and when fine-tuning, between the tuned weights and a blend.

The blend (WiSE-FT) takes back much of what was forgotten or learnt by rote, and little of what was gained.
"""

import copy
import logging
import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor

from crnn.evaluation.metrics import Score
from crnn.models.network import Network
from crnn.training.config import Config
from crnn.training.schedule import Position
from crnn.training.validation import Validation

log = logging.getLogger(__name__)

_TOLERATED_ERRORS = 1.25

Results = dict[str, Validation]


class Verdict(NamedTuple):
    network: Network
    results: Results
    is_best: bool
    is_blend: bool


@dataclass(frozen=True)
class Selector:
    """`start` holds the weights that a fine-tune began with, if it is to blend."""

    config: Config
    start: dict[str, Tensor] | None
    new_classes: Sequence[int]
    validate: Callable[[Network], Results]

    def judge(self, tuned: Network, at: Position, finished: bool) -> Verdict:
        """Also keeps the best score and the patience in `at`."""
        network, results = self._tuned_or_blend(tuned, at.step)
        scores = _scores(results)
        merit = [sum(score.accuracy for score in scores), sum(score.ned for score in scores)]
        is_best = at.best is None or merit >= at.best or (finished and self._is_level(merit, at.best, scores))
        # Patience must outlast the start, in which nothing is read yet.
        gains = at.best is None or merit > at.best or not any(merit)
        at.stale_validations = 0 if gains else at.stale_validations + 1
        if is_best:
            at.best = max(merit, at.best or merit)
        return Verdict(network, results, is_best, network is not tuned)

    def _is_level(self, merit: list[float], best: list[float], scores: list[Score]) -> bool:
        """Held-out lines are few, so a finished fine-tuning loses to an earlier step only beyond chance."""
        if self.config.data.val or not self.config.finetune.checkpoint:
            return False
        chance = math.hypot(*(score.standard_error for score in scores))
        return all(now + chance >= then for now, then in zip(merit, best, strict=True))

    def _tuned_or_blend(self, tuned: Network, step: int) -> tuple[Network, Results]:
        results = self.validate(tuned)
        if not (self.start and results and step):
            return tuned, results
        blend = blended(tuned, self.start, self.config.finetune.blend, self.new_classes)
        blend_results = self.validate(blend)
        if holds_up(_scores(blend_results), _scores(results)):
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


def holds_up(blend: Iterable[Score], tuned: Iterable[Score]) -> bool:
    """A network that has moved far from its start does not mix with it. Any one set can show that."""
    pairs = zip(blend, tuned, strict=True)
    return all(1 - mixed.ned <= _TOLERATED_ERRORS * (1 - plain.ned) for mixed, plain in pairs)


def _scores(results: Results) -> list[Score]:
    return [result.score for result in results.values()]
