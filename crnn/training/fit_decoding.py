"""A fine-tune's decoding: the language model's weight and the calibration, from the validation lines."""

from dataclasses import replace

import numpy as np
from rapidfuzz.distance import Levenshtein

from crnn.alphabet import is_han
from crnn.decoding.confidence import fit_calibration, plain_form
from crnn.decoding.decoder import Decoder
from crnn.decoding.language_model import DEFAULT_WEIGHT
from crnn.evaluation.outcomes import read_source
from crnn.models.description import UNCALIBRATED, Description
from crnn.models.network import Network
from crnn.reading.engines.with_torch import TorchEngine
from crnn.reading.reader import Reader
from crnn.training.input.datasets import Datasets
from crnn.training.ranks import Ranks

_LM_WEIGHTS = (DEFAULT_WEIGHT, 0.6, 1.2, 0.3, 0.0)
_MAX_TRIED_LINES = 1000  # Of a validation set.
_STANDARD_ERRORS = 1.5  # Three lines read better and none worse is the least that passes.


def with_fitted_decoding(
    model: Description, network: Network, datasets: Datasets, ranks: Ranks
) -> Description:
    """The network reads each line once. Its scores choose the LM's weight, and then the calibration."""
    reader = Reader(TorchEngine(model, network.eval()), Decoder(model.alphabet))
    raw = replace(model.decoding, calibration=UNCALIBRATED)
    was_fitted = raw.weight or model.decoding.calibration != UNCALIBRATED
    weights = list(dict.fromkeys((raw.weight, *_LM_WEIGHTS) if was_fitted else _LM_WEIGHTS))
    decoders = [Decoder(model.alphabet, replace(raw, weight=weight)) for weight in weights]
    edits: list[list[int]] = []
    outcomes: list[list[tuple[float, bool]]] = [[] for _ in decoders]
    for name, (source, rows) in datasets.validation.items():
        own = rows[:: len(rows) // _MAX_TRIED_LINES + 1][ranks.rank :: ranks.count]
        for line in read_source(reader, source, own, probe=lambda _, scores, __: scores.plausible()):
            if not line.probed:
                continue
            readings = [decoder(line.probed) for decoder in decoders]
            texts = ["".join(reading.chars) for reading in readings]
            edits.append([Levenshtein.distance(line.label, text) for text in texts])
            if name in datasets.model_labelled:  # Agreeing with a model is not being right.
                continue
            is_chinese = any(map(is_han, line.label))
            for seen, reading, text in zip(outcomes, readings, texts, strict=True):
                is_right = plain_form(text, is_chinese) == plain_form(line.label, is_chinese)
                seen.append((reading.confidence, is_right))
    all_edits = [each for part in ranks.gather(edits) for each in part]
    best = best_beyond_chance(np.array(all_edits).reshape(-1, len(weights)))
    calibration = fit_calibration([each for part in ranks.gather(outcomes[best]) for each in part])
    return replace(model, decoding=replace(raw, weight=weights[best], calibration=calibration))


def best_beyond_chance(edits: np.ndarray) -> int:
    """The column of (lines, choices) that gains most lines on the first by a sign test, or else the first."""
    better, worse = (edits < edits[:, :1]).sum(0), (edits > edits[:, :1]).sum(0)
    gains = better - worse
    return int(np.argmax(gains * (gains > _STANDARD_ERRORS * np.sqrt(better + worse))))
