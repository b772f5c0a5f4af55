"""A fine-tune's decoding: fitted on the validation lines and, if asked, counted from the training labels."""

from dataclasses import replace

import numpy as np

from crnn.alphabet import is_han
from crnn.decoding.confidence import fit_calibration, plain_form
from crnn.decoding.decoder import Decoder
from crnn.decoding.language_model import DEFAULT_WEIGHT
from crnn.decoding.ngrams import count_grams
from crnn.evaluation.metrics import Score
from crnn.evaluation.outcomes import read_source
from crnn.models.description import UNCALIBRATED, Description
from crnn.models.network import Network
from crnn.reading.engines.with_torch import TorchEngine
from crnn.reading.reader import Reader
from crnn.training.input.datasets import Datasets
from crnn.training.ranks import Ranks

_WEIGHTS = (DEFAULT_WEIGHT, 0.6, 1.2, 0.3, 0.0)  # A tie goes to the first.
_MAX_TRIED_LINES = 1000  # Of a validation set.


def with_labels(model: Description, datasets: Datasets) -> Description:
    counts = count_grams(datasets.labels(), model.decoding.counts)
    return replace(model, decoding=replace(model.decoding, counts=counts))


def with_fitted_decoding(
    model: Description, network: Network, datasets: Datasets, ranks: Ranks
) -> Description:
    """The network reads each line once. Its scores choose the weight, and then the calibration."""
    reader = Reader(TorchEngine(model, network.eval()), Decoder(model.alphabet))
    raw = replace(model.decoding, calibration=UNCALIBRATED)
    decoders = [Decoder(model.alphabet, replace(raw, weight=weight)) for weight in _WEIGHTS]
    metrics = np.zeros((len(decoders), 2))
    outcomes: list[list[tuple[float, bool]]] = [[] for _ in decoders]
    for source, rows in datasets.validation.values():
        own = rows[:: len(rows) // _MAX_TRIED_LINES + 1][ranks.rank :: ranks.count]
        scores = [Score() for _ in decoders]
        for line in read_source(
            reader, source, own, probe=lambda _label, scores, _decoded: scores.plausible()
        ):
            is_chinese = any(map(is_han, line.label))
            for decoder, score, seen in zip(decoders, scores, outcomes, strict=True) if line.probed else ():
                text = "".join((decoded := decoder(line.probed)).chars)
                score.add(line.label, text)
                seen.append(
                    (decoded.confidence, plain_form(text, is_chinese) == plain_form(line.label, is_chinese))
                )
        totals = (sum(parts, Score()) for parts in zip(*ranks.gather(scores), strict=True))
        metrics += [(total.accuracy, total.ned) for total in totals]
    best = max(range(len(_WEIGHTS)), key=lambda place: tuple(metrics[place]))
    calibration = fit_calibration([each for part in ranks.gather(outcomes[best]) for each in part])
    return replace(model, decoding=replace(raw, weight=_WEIGHTS[best], calibration=calibration))
