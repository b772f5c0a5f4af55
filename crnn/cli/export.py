"""crnn export"""

import argparse
import logging
from dataclasses import replace
from pathlib import Path

from crnn.cli.options import add_checkpoint_options, add_lm_option, foreign_options
from crnn.errors import CrnnError

log = logging.getLogger(__name__)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("output", type=Path, metavar="OUT.onnx")
    parser.add_argument("--int8", action="store_true", help="quantise: smaller and faster")
    add_lm_option(parser)
    add_checkpoint_options(parser)


def run(args: argparse.Namespace) -> int:
    if args.output.suffix.lower() != ".onnx":
        raise CrnnError(f"{args.output} must end in .onnx; the model to export goes after --checkpoint")
    from crnn.checkpoint.origin import ForeignOptions
    from crnn.checkpoint.store import load_checkpoint
    from crnn.export import export_onnx

    checkpoint = load_checkpoint(args.checkpoint, ForeignOptions(**foreign_options(args)))
    model = checkpoint.description
    checkpoint = replace(checkpoint, description=replace(model, decoding=model.decoding.changed_by(args.lm)))
    gap = export_onnx(checkpoint, args.output, args.int8)
    megabytes = args.output.stat().st_size / 1e6
    log.info("checked at several widths: probabilities differ from the original's by %.1g", gap)
    print(f"{args.output} ({megabytes:.1f} MB)")
    return 0
