"""Finding the preprocessing of another project's checkpoint, by trying each preset on labelled lines."""

import logging
from collections.abc import Sequence

import numpy as np

from crnn.data.sources import Source
from crnn.decoding.decoder import Decoder
from crnn.errors import CrnnError
from crnn.evaluation.metrics import Score, fold
from crnn.evaluation.outcomes import read_source
from crnn.reading.engines.with_torch import TorchEngine
from crnn.reading.reader import Reader
from crnn.training.config import Config, FinetuneConfig
from crnn.training.input.datasets import open_entry
from crnn.training.settings import quietly

log = logging.getLogger(__name__)

_TRIED_LINES = 64
_LEAST_NED = 0.5  # Below this, the best preset may only be the least wrong one.


def with_preset(config: Config) -> Config:
    """A fine-tune stores its preprocessing as fact, so it must not start from a guess."""
    finetune = config.finetune
    if not (finetune.checkpoint and finetune.alphabet) or finetune.preset:
        return config
    with quietly():
        spec = finetune.load().description.spec
        if not (presets := spec.family.presets(spec)):
            return config
        sources = [open_entry(entry) for entry in config.data.train + config.data.val if entry.path]
        trials = {name: _tried(finetune.model_copy(update={"preset": name}), sources) for name in presets}
    best = max(trials, key=trials.__getitem__)
    scores = ", ".join(f"{name} {ned:.0%}" for name, (ned, _) in trials.items())
    if trials[best][0] < _LEAST_NED:
        cause = (
            f"no preset reads your lines well (NED: {scores})"
            if sources
            else f"there are no stored lines to try {', '.join(presets)} on"
        )
        raise CrnnError(
            f"{finetune.checkpoint} does not hold its preprocessing, and {cause}. Check its `alphabet`, and "
            "name its project's `preset=NAME`, with `width=N` if it was trained at another width."
        )
    log.info("preset %s reads your lines best (NED: %s)", best, scores)
    return config.model_copy(update={"finetune": finetune.model_copy(update={"preset": best})})


def _tried(finetune: FinetuneConfig, sources: Sequence[Source]) -> tuple[float, float]:
    """The NED on the characters that the checkpoint knows and, to break a tie, the summed confidence."""
    trained = finetune.load()
    model, score, confidence = trained.description, Score(), 0.0
    reader = Reader(TorchEngine(model, trained.network), Decoder(model.alphabet), second_look=False)
    known = set(fold("".join(model.alphabet.chars)))
    for source in sources:
        rows = np.random.default_rng(0).permutation(len(source))[: _TRIED_LINES // len(sources) + 1]
        for line in read_source(reader, source, rows, fold):
            if not line.error and (label := "".join(filter(known.__contains__, line.label))):
                score.add(label, line.text)
                confidence += line.confidence
    return score.ned, confidence
