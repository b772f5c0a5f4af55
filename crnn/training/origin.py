"""The model that a run starts from: a new one, or a checkpoint to fine-tune."""

import logging
from collections.abc import Collection

import torch

from crnn.checkpoint.carry_over import describe_change, with_alphabet
from crnn.checkpoint.description import Description
from crnn.checkpoint.store import Checkpoint, load_checkpoint
from crnn.config import Config
from crnn.errors import CrnnError
from crnn.model.build import build_network

log = logging.getLogger(__name__)


def starting_model(config: Config, label_chars: Collection[str]) -> tuple[Checkpoint, list[str]]:
    """The model, and the characters that fine-tuning added to it."""
    torch.manual_seed(config.seed)
    if config.alphabet == "labels" and not label_chars:
        raise CrnnError("alphabet=labels needs stored lines with text in data.train; or name an alphabet")
    finetune = config.finetune
    if finetune.checkpoint is None:
        description = Description(
            config.model.spec(), config.alphabet_for(label_chars), config.model.preprocess()
        )
        return Checkpoint(description, build_network(description.spec, description.alphabet.num_classes)), []

    trained = load_checkpoint(finetune.checkpoint, finetune.foreign_options())
    old = trained.description.alphabet
    alphabet = config.alphabet_for(label_chars, old)
    log.info("fine-tuning %s: %s", finetune.checkpoint, describe_change(old, alphabet))
    if config.model.model_fields_set and config.model.spec() != trained.description.spec:
        log.warning("the config's model section is ignored: fine-tuning keeps the checkpoint's network")
    return with_alphabet(trained, alphabet), [char for char in alphabet.chars if char not in old]
