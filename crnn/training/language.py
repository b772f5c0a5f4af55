"""A fine-tune's language model: weighted by validation and, if asked, counted from the training labels."""

from dataclasses import replace

import numpy as np

from crnn.checkpoint.description import Description
from crnn.decoding.decoder import Decoder
from crnn.decoding.language_model import DEFAULT_WEIGHT
from crnn.decoding.ngrams import count_grams
from crnn.evaluation.metrics import Score
from crnn.evaluation.outcomes import read_source
from crnn.model.network import Network
from crnn.reading.engines.with_torch import TorchEngine
from crnn.reading.reader import Reader
from crnn.training.input.datasets import Datasets
from crnn.training.ranks import Ranks

_WEIGHTS = (DEFAULT_WEIGHT, 0.6, 1.2, 0.3, 0.0)  # A tie goes to the first.
_MAX_TRIED_LINES = 1000  # Of a validation set.


def with_labels(model: Description, datasets: Datasets) -> Description:
    counts = count_grams(datasets.labels(), model.decoding.counts)
    return replace(model, decoding=replace(model.decoding, counts=counts))


def with_best_weight(model: Description, network: Network, datasets: Datasets, ranks: Ranks) -> Description:
    """The network reads each line once, and its scores are decoded with every weight."""
    reader = Reader(TorchEngine(model, network.eval()), Decoder(model.alphabet), second_look=False)
    decoders = [Decoder(model.alphabet, replace(model.decoding, weight=weight)) for weight in _WEIGHTS]
    merits = np.zeros((len(decoders), 2))
    for source, rows in datasets.validation.values():
        own = rows[:: len(rows) // _MAX_TRIED_LINES + 1][ranks.rank :: ranks.count]
        scores = [Score() for _ in decoders]
        for line in read_source(
            reader, source, own, probe=lambda _label, scores, _decoded: scores.plausible()
        ):
            for decoder, score in zip(decoders, scores, strict=True) if line.probed else ():
                score.add(line.label, "".join(decoder(line.probed).chars))
        totals = (sum(parts, Score()) for parts in zip(*ranks.gather(scores), strict=True))
        merits += [(total.accuracy, total.ned) for total in totals]
    best = max(range(len(_WEIGHTS)), key=lambda place: tuple(merits[place]))
    return replace(model, decoding=replace(model.decoding, weight=_WEIGHTS[best]))
