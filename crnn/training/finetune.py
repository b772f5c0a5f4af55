"""The model that a run starts from: a new one, or a checkpoint with its alphabet and its preprocessing."""

import logging
from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np
import torch

from crnn.data.sources import Source
from crnn.decoding.decoder import Decoder
from crnn.errors import CrnnError
from crnn.evaluation.metrics import Score, fold
from crnn.evaluation.outcomes import read_source
from crnn.models.checkpoint import Checkpoint, describe_change, with_alphabet, without_counts
from crnn.models.description import Description
from crnn.models.hub import model_name
from crnn.models.locate import origin_of
from crnn.reading.engines.with_torch import TorchEngine
from crnn.reading.reader import Reader
from crnn.training.config import Config, FinetuneConfig
from crnn.training.input.datasets import open_entry
from crnn.training.settings import quietly
from crnn.training.teacher import with_teachers_labels

log = logging.getLogger(__name__)

_TRIED_LINES = 64
_LEAST_NED = 0.5  # Below this, the best preset may only be the least wrong one.


def starting_model(config: Config, label_chars: Collection[str]) -> tuple[Checkpoint, list[str]]:
    """A new model or the one to fine-tune, and the characters that fine-tuning added to it."""
    torch.manual_seed(config.seed)
    if config.alphabet == "labels" and not label_chars:
        raise CrnnError("alphabet=labels needs stored lines with text in data.train; or name an alphabet")
    if config.finetune.checkpoint is None:
        (spec, preprocess), alphabet = config.model.new_model(), config.alphabet_for(label_chars)
        return Checkpoint(Description(spec, alphabet, preprocess), spec.build(alphabet.num_classes)), []

    trained = config.finetune.load()
    if not config.finetune.lm:
        trained = without_counts(trained, "finetune.lm=true")
    old = trained.description.alphabet
    alphabet = config.alphabet_for(label_chars, old)
    log.info("fine-tuning %s: %s", config.finetune.checkpoint, describe_change(old, alphabet))
    is_as_asked = config.model.new_model()[0] == trained.description.spec
    is_as_asked &= config.model.width_scale in (1, trained.description.preprocess.width_scale)
    if config.model.model_fields_set and not is_as_asked:
        log.warning("the config's model section is ignored: fine-tuning keeps the checkpoint's network")
    origin = f"{origin_of(config.finetune.checkpoint, trained.description)}, then fine-tuned"
    if teacher := config.teacher.checkpoint:
        origin += f" on the readings of {model_name(teacher) or 'a teacher'}"
    trained = replace(trained, description=replace(trained.description, origin=origin))
    return with_alphabet(trained, alphabet), [char for char in alphabet.chars if char not in old]


def with_preset(config: Config) -> Config:
    """A fine-tune stores its preprocessing as fact, so it must not start from a guess."""
    finetune = config.finetune
    if not (finetune.checkpoint and finetune.alphabet) or finetune.preset:
        return config
    with quietly():
        spec = finetune.load().description.spec
        if not (presets := spec.family.presets(spec)):
            return config
        data = with_teachers_labels(config).data
        sources = [open_entry(entry) for entry in data.train + data.val if entry.path]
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
