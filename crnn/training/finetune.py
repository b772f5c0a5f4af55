"""Setting up a fine-tune: the model to start from, and all that guards what it already knows."""

import logging
from collections.abc import Collection
from dataclasses import dataclass, replace

import torch

from crnn.errors import CrnnError
from crnn.models.checkpoint import Checkpoint, describe_change, with_alphabet, without_counts
from crnn.models.description import Description
from crnn.models.hub import model_name
from crnn.models.locate import origin_of
from crnn.models.network import Network
from crnn.training.config import Config, FinetuneConfig

log = logging.getLogger(__name__)

ADAM_EPSILON, _STEADY_EPSILON = 1e-8, 3e-3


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
    if config.model.model_fields_set and config.model.new_model()[0] != trained.description.spec:
        log.warning("the config's model section is ignored: fine-tuning keeps the checkpoint's network")
    origin = f"{origin_of(config.finetune.checkpoint, trained.description)}, then fine-tuned"
    if teacher := config.teacher.checkpoint:
        origin += f" on the readings of {model_name(teacher) or 'a teacher'}"
    trained = replace(trained, description=replace(trained.description, origin=origin))
    return with_alphabet(trained, alphabet), [char for char in alphabet.chars if char not in old]


def replay_weight(finetune: FinetuneConfig, others: float) -> float:
    """The weight of the rendered lines, beside sources that weigh `others` together."""
    return others * finetune.replay / (1 - finetune.replay) if finetune.checkpoint else 0


@dataclass(frozen=True)
class Restraints:
    """What a step may not change, or only gently. From scratch, nothing by default."""

    finetune: FinetuneConfig
    new_classes: list[int]

    def freeze(self, network: Network) -> None:
        weights = list(network.backbone.parameters())
        for frozen in weights[
            : round(len(weights) * (self.finetune.freeze_cnn or self.finetune.freeze_early))
        ]:
            frozen.requires_grad_(False)

    def set_training(self, network: Network) -> None:
        network.train()
        if self.finetune.freeze_norm or self.finetune.freeze_cnn:
            network.backbone.eval()

    def head_scales(self, network: Network, epsilon: float) -> torch.Tensor:
        """What each output row's gradient is multiplied by, for AdamW to act as if it had that `epsilon`.

        AdamW makes a full step of the faintest gradient, which wears away characters that the lines lack.
        """
        is_steady = self.finetune.checkpoint and self.finetune.steady_head
        scales = torch.full_like(
            network.head.bias, ADAM_EPSILON / (_STEADY_EPSILON if is_steady else epsilon)
        )
        scales[self.new_classes] = ADAM_EPSILON / epsilon
        return scales
