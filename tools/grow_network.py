"""Grow a checkpoint's network and alphabet, so that a long run need not start from nothing.

It can gain residual blocks, an MLP, features and a gate. Each starts with no effect, so the grown network
reads as the old one did.
"""

import argparse
from dataclasses import replace
from pathlib import Path

import torch

from crnn.files.alphabets import load_alphabet
from crnn.models.checkpoint import Checkpoint, load_checkpoint, save_checkpoint, with_alphabet
from crnn.models.config import ModelConfig


@torch.no_grad()
def grown(checkpoint: Checkpoint, config: ModelConfig) -> Checkpoint:
    old, (spec, preprocess) = checkpoint.network, config.new_model()
    sizes = [(*each.blocks, each.features, each.feedforward, each.gate) for each in (old.spec, spec)]
    growth = {name: getattr(spec, name) for name in ("blocks", "features", "feedforward", "gate")}
    if replace(old.spec, **growth) != spec or any(had > wanted for had, wanted in zip(*sizes, strict=True)):
        raise SystemExit(f"{old.spec} cannot grow into {spec}")
    new = spec.build(checkpoint.description.alphabet.num_classes)
    for layer in filter(None, (new.classifier, new.gate, new.feedforward and new.feedforward[-1])):
        layer.weight.zero_()
        layer.bias.zero_()
    new.split.weight.normal_(0, old.split.weight.std())
    targets = new.state_dict()
    for name, tensor in old.state_dict().items():
        if name.startswith("split."):  # Its rows are the features of each of a column's frames.
            had, wanted = (each.unflatten(0, (8 // spec.stride, -1)) for each in (tensor, targets[name]))
            wanted[:, : old.spec.features] = had
        elif not name.startswith("cnn."):
            targets[name][tuple(map(slice, tensor.shape))] = tensor
    keeps = [True]  # The stem; then each stage's first convolution, and its blocks.
    for had, wanted in zip(old.spec.blocks, spec.blocks, strict=True):
        keeps += [True] * (1 + had) + [False] * (wanted - had)
    trained = iter(old.cnn.layers)
    # Muon's steps have one size for all layers, so new weights take the scale of trained ones.
    scale = old.cnn.layers[-1].first.conv.weight.std()
    for layer, keep in zip(new.cnn.layers, keeps, strict=True):
        if keep:
            layer.load_state_dict(next(trained).state_dict())
        else:
            layer.first.conv.weight.normal_(0, scale)
            layer.second.conv.weight.normal_(0, scale)
            layer.second.norm.weight.zero_()
    return Checkpoint(replace(checkpoint.description, spec=spec, preprocess=preprocess), new.eval())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checkpoint")
    parser.add_argument("output", type=Path)
    parser.add_argument("--size", required=True, help="as model.size")
    parser.add_argument("--alphabet", default="full")
    parser.add_argument("--width-scale", type=float, help="as model.width_scale; the checkpoint's by default")
    args = parser.parse_args()
    torch.manual_seed(0)
    checkpoint = load_checkpoint(args.checkpoint)
    width_scale = args.width_scale or checkpoint.description.preprocess.width_scale
    checkpoint = grown(checkpoint, ModelConfig(size=args.size, width_scale=width_scale))
    checkpoint = with_alphabet(checkpoint, load_alphabet(args.alphabet))
    save_checkpoint(args.output, checkpoint.description, checkpoint.network.state_dict())


if __name__ == "__main__":
    main()
