"""crnn eval"""

import argparse
import json
from pathlib import Path

import crnn
from crnn.cli.options import (
    add_checkpoint_options,
    add_reading_options,
    add_source_options,
    decoding_options,
    load_recognizer,
    source_options,
)
from crnn.errors import CrnnError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("data", metavar="DATA", help="an LMDB, a label list or a folder")
    parser.add_argument(
        "--fold", action="store_true", help="ignore width, case, spaces and traditional forms"
    )
    parser.add_argument(
        "--ignore", default="", metavar="CHARS", help="leave these characters out of the scoring"
    )
    parser.add_argument("--json", action="store_true", help="print the scores as one JSON object")
    parser.add_argument("--report", type=Path, metavar="FILE.html", help="write a page that shows the errors")
    parser.add_argument("--predictions", type=Path, metavar="FILE.jsonl", help="write every line's reading")
    parser.add_argument("--against", metavar="CHECKPOINT", help="compare with this model on the same lines")
    add_source_options(parser)
    add_reading_options(parser)
    add_checkpoint_options(parser)


def run(args: argparse.Namespace) -> int:
    evaluation = crnn.evaluate(
        args.data,
        _one_of_two(args, args.checkpoint) if args.against else load_recognizer(args),
        against=args.against and _one_of_two(args, args.against),
        **{name: getattr(args, name) for name in ("fold", "ignore", "report", "predictions")},
        **source_options(args),
        **decoding_options(args),
    )
    print(json.dumps(evaluation.to_json()) if args.json else evaluation)
    return 0


def _one_of_two(args: argparse.Namespace, checkpoint: str) -> "crnn.Recognizer":
    """--alphabet and the other such flags describe whichever of the two models needs them."""
    try:
        return load_recognizer(args, checkpoint, described=False)
    except CrnnError:
        return load_recognizer(args, checkpoint)
