"""Scoring the network in training, by the very path that `crnn eval` takes."""

from random import Random
from typing import NamedTuple

import numpy as np
import torch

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
from crnn.training.input.batches import Batch
from crnn.training.ranks import Ranks

_SHOWN_MISTAKES = 3
_SCORED_FRAMES = 600  # More would cost a CPU as much as a step.


class Validation(NamedTuple):
    """`mistakes` are a few of the lines read wrongly, and other ones whenever the score changes."""

    score: Score
    mistakes: list[Outcome]
    unreadable: list[Skip]


def validate(
    model: Description, network: Network, source: Source, rows: np.ndarray, ranks: Ranks
) -> Validation:
    """Each line is read by one rank. The network is left in eval mode."""
    reader = Reader(TorchEngine(model, network.eval()), Decoder(model.alphabet, model.decoding))
    score, unreadable = Score(), []
    mistakes: list[Outcome] = []
    for outcome in read_source(reader, source, rows[ranks.rank :: ranks.count]):
        score.add(outcome.label, outcome.text, readable=outcome.error is None)
        if outcome.error:
            unreadable.append(Skip(source.locate(outcome.row), "unreadable in validation", outcome.error))
        elif not outcome.is_exact:
            mistakes.append(outcome)
    parts = ranks.gather((score, unreadable))
    if unreadable := [skip for _, skips in parts for skip in skips]:
        require_few_lost(source, len(unreadable), len(rows), unreadable[0])
    return Validation(
        sum((part for part, _ in parts), Score()),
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
