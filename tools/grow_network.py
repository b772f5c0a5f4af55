"""Deepen a checkpoint's network and widen its alphabet, so that a long run need not start from nothing.

New residual blocks start as the identity, so the grown network reads as the old one did.
"""

import argparse
from dataclasses import replace
from pathlib import Path

import torch

from crnn.files.alphabets import load_alphabet
from crnn.models.carry_over import with_alphabet
from crnn.models.checkpoint import Checkpoint, load_checkpoint, save_checkpoint
from crnn.models.config import ModelConfig
from crnn.models.description import NetworkSpec


@torch.no_grad()
def deepened(checkpoint: Checkpoint, spec: NetworkSpec) -> Checkpoint:
    old = checkpoint.network
    is_deeper = all(new >= had for new, had in zip(spec.blocks, old.spec.blocks, strict=True))
    if replace(old.spec, blocks=spec.blocks) != spec or not is_deeper:
        raise SystemExit(f"{spec} is not {old.spec} with more residual blocks")
    new = spec.build(checkpoint.description.alphabet.num_classes)
    new.load_state_dict({k: v for k, v in old.state_dict().items() if not k.startswith("cnn.")}, strict=False)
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
    return Checkpoint(replace(checkpoint.description, spec=spec), new.eval())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checkpoint")
    parser.add_argument("output", type=Path)
    parser.add_argument("--size", required=True, help="as model.size")
    parser.add_argument("--alphabet", default="extended")
    args = parser.parse_args()
    torch.manual_seed(0)
    grown = deepened(load_checkpoint(args.checkpoint), ModelConfig(size=args.size).new_model()[0])
    grown = with_alphabet(grown, load_alphabet(args.alphabet))
    save_checkpoint(args.output, grown.description, grown.network.state_dict())


if __name__ == "__main__":
    main()
