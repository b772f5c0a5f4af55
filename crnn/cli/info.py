"""crnn info"""

import argparse
import json
from collections.abc import Iterator
from typing import Any

import crnn
from crnn.alphabet import describe_char, is_han
from crnn.cli.options import add_foreign_options, foreign_options


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "checkpoint", nargs="?", default="pretrained", metavar="CHECKPOINT", help="default: the bundled model"
    )
    parser.add_argument("--text", metavar="TEXT_OR_FILE", help="tell which of its characters the model lacks")
    parser.add_argument("--json", action="store_true", help="print one object, with the whole alphabet")
    add_foreign_options(parser)


def run(args: argparse.Namespace) -> int:
    facts = crnn.info(args.checkpoint, text=args.text, **foreign_options(args))
    if args.json:
        print(json.dumps(facts, ensure_ascii=False))
    else:
        print("\n".join(f"{name + ':':15}{value}" for name, value in _rows(facts)))
    return 0


def _rows(facts: dict[str, Any]) -> Iterator[tuple[str, str]]:
    yield from ((name, facts[name]) for name in ("file", "origin", "family"))
    yield "size", f"{facts['bytes'] / 1e6:.1f} MB"
    yield "network", ", ".join(f"{name} {value}" for name, value in facts["network"].items())
    yield "preprocessing", ", ".join(filter(None, _preprocessing(**facts["preprocessing"])))
    weight, own = facts["decoding"]["lm_weight"], facts["decoding"]["own_ngrams"]
    search = f"language model with weight {weight:g}" if weight else "greedy"
    yield "decoding", search + f"; holds {own:,} counts from its training text" * bool(own)
    chars = facts["alphabet"]
    chinese = sum(map(is_han, chars))
    yield "alphabet", f"{len(chars):,} characters, {chinese:,} of them Chinese; --json lists them"
    if "missing" in facts:
        advice = "\n" + " " * 15 + "crnn train --add-characters teaches them"
        missing = ", ".join(map(describe_char, facts["missing"]))
        yield "lacks", missing + advice if missing else "none of the text's characters"


def _preprocessing(height: int, width: int | None, mean: float | None, **more: Any) -> Iterator[str]:
    yield "colour" if more["colour"] else "grey"
    yield "straightened" * more["straighten"]
    yield f"{more['resample']} to {width} by {height}" if width else f"{more['resample']} to height {height}"
    yield f"width times {more['width_scale']:.3g}" * (more["width_scale"] != 1)
    yield "each line standardised" if mean is None else f"mean {mean:g}, std {more['std']:g}"
    yield f"padded with zeros to {more['zeros_to']}" * bool(more["zeros_to"])
