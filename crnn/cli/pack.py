"""crnn pack SOURCE OUT_LMDB"""

import argparse
import logging
from pathlib import Path

import crnn
from crnn.cli.options import add_source_options, source_options

logger = logging.getLogger(__name__)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("source", type=Path, metavar="SOURCE", help="a label list, a folder or an LMDB")
    parser.add_argument("output", type=Path, metavar="OUT_LMDB", help="the database to write")
    parser.add_argument("--val", type=Path, metavar="VAL_LMDB", help="split off a validation set to here")
    parser.add_argument(
        "--val-share", type=float, metavar="SHARE", help="its part of the lines (default: 0.05)"
    )
    parser.add_argument("--overwrite", action="store_true", help="replace databases that exist")
    add_source_options(parser)


def run(args: argparse.Namespace) -> int:
    options = {name: getattr(args, name) for name in ("val", "val_share", "overwrite")}
    packed = crnn.pack(args.source, args.output, **options, **source_options(args))
    if packed.skips:
        logger.warning("these rows are not packed.\n%s", packed.skips.explain(examples=None))
    for path, lines in packed.lines.items():
        print(f"{path}: {lines:,} lines")
    print(packed.skips.summary())
    return 0
