"""What a trained model takes into a fine-tune or an export."""

import logging
import unicodedata
from dataclasses import replace

import torch

from crnn.alphabet import Alphabet, simplified
from crnn.models.checkpoint import Checkpoint

log = logging.getLogger(__name__)


def without_counts(checkpoint: Checkpoint, option: str) -> Checkpoint:
    """Names can be pieced together from the counts of a user's labels. `option` is what would keep them."""
    model = checkpoint.description
    if not model.decoding.counts:
        return checkpoint
    log.warning("the checkpoint's counts of its labels' characters are left out; %s keeps them", option)
    return replace(checkpoint, description=replace(model, decoding=replace(model.decoding, counts={})))


def with_alphabet(checkpoint: Checkpoint, alphabet: Alphabet) -> Checkpoint:
    """Output rows follow their characters. A new character starts just behind its known twin, if any."""
    old, trained = checkpoint.description.alphabet, checkpoint.network
    if alphabet == old:
        return checkpoint
    old_class = {char: index for index, char in enumerate(old.chars, 1)}
    # A new row is an average one that no frame prefers, so the model reads as before until it is trained.
    rows, biases = trained.head.weight.detach(), trained.head.bias.detach()
    weight = rows[1:].mean(0) + 0.01 * rows.std() * torch.randn(alphabet.num_classes, rows.shape[1])
    bias = biases.min().repeat(alphabet.num_classes)
    weight[0], bias[0] = rows[0], biases[0]
    for index, char in enumerate(alphabet.chars, 1):
        twins = (
            [char]
            if char in old_class
            else [unicodedata.normalize("NFKC", char), "".join(map(simplified, char))]
        )
        if source := next((old_class[twin] for twin in twins if twin in old_class), None):
            weight[index], bias[index] = rows[source], biases[source] - int(char not in old_class)
    network = trained.spec.build(alphabet.num_classes)
    head = {f"{trained.head_name}.weight": weight, f"{trained.head_name}.bias": bias}
    network.load_state_dict(trained.state_dict() | head)
    return Checkpoint(replace(checkpoint.description, alphabet=alphabet), network.eval())


def describe_change(old: Alphabet, new: Alphabet) -> str:
    def listed(chars: list[str]) -> str:
        return f"{len(chars):,}" + (f" ({''.join(chars[:40])}{'…' * (len(chars) > 40)})" if chars else "")

    added, dropped = (
        [char for char in new.chars if char not in old],
        [char for char in old.chars if char not in new],
    )
    return f"kept {len(new) - len(added):,} characters, added {listed(added)}, dropped {listed(dropped)}"
