"""crnn export"""

import argparse
from pathlib import Path

import crnn
from crnn.cli.options import add_checkpoint_options, add_lm_option, foreign_options


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("output", type=Path, metavar="OUT.onnx", help="or a folder, with --for paddleocr")
    parser.add_argument("--int8", action="store_true", help="quantise, to under a third of the size")
    parser.add_argument(
        "--for",
        dest="target",
        metavar="ppocr|paddleocr",
        help="one file for RapidOCR, or a folder for PaddleOCR 3, Umi-OCR and RapidOCR",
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
    options = {name: getattr(args, name) for name in ("int8", "target", "lm", "keep_counts", "overwrite")}
    path = crnn.export(args.output, args.checkpoint, **options, **foreign_options(args))
    print(path if path.is_dir() else f"{path} ({path.stat().st_size / 1e6:.1f} MB)")
    return 0
