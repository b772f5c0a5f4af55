"""crnn export"""

import argparse
import logging
from dataclasses import replace
from pathlib import Path

from crnn.cli.options import add_checkpoint_options, add_lm_option, foreign_options
from crnn.errors import CrnnError
from crnn.files.outputs import check_outputs

log = logging.getLogger(__name__)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("output", type=Path, metavar="OUT.onnx")
    parser.add_argument("--int8", action="store_true", help="quantise: smaller and faster")
    parser.add_argument(
        "--for",
        dest="target",
        choices=["ppocr"],
        help="write a file that RapidOCR and other PP-OCR pipelines take",
    )
    parser.add_argument("--overwrite", action="store_true", help="replace a file that is not crnn's export")
    parser.add_argument(
        "--keep-counts",
        action="store_true",
        help="keep what the checkpoint's language model counted in your labels, which can show names",
    )
    add_lm_option(parser)
    add_checkpoint_options(parser)


def run(args: argparse.Namespace) -> int:
    if args.output.suffix.lower() != ".onnx":
        raise CrnnError(f"{args.output} must end in .onnx; the model to export goes after --checkpoint")
    from crnn.models.carry_over import without_counts
    from crnn.models.checkpoint import load_checkpoint
    from crnn.models.export import export_onnx
    from crnn.models.export_steps import onnx_output
    from crnn.models.locate import ForeignOptions, locate
    from crnn.models.ppocr.export import export_for_ppocr

    check_outputs([onnx_output(args.output, args.overwrite)], [locate(args.checkpoint)])
    checkpoint = load_checkpoint(args.checkpoint, ForeignOptions(**foreign_options(args)))
    if not args.keep_counts:
        checkpoint = without_counts(checkpoint, "`keep_counts`")
    model = checkpoint.description
    checkpoint = replace(checkpoint, description=replace(model, decoding=model.decoding.changed_by(args.lm)))
    # A PP-OCR network has no other form than its own graph.
    export = export_for_ppocr if args.target or model.spec.graph else export_onnx
    gap = export(checkpoint, args.output, args.int8)
    megabytes = args.output.stat().st_size / 1e6
    log.info("checked at several widths: probabilities differ from the original's by %.1g", gap)
    print(f"{args.output} ({megabytes:.1f} MB)")
    return 0
