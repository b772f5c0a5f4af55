"""crnn pack SOURCE OUT_LMDB"""

import argparse
import logging
from pathlib import Path

from crnn.cli.options import add_source_options
from crnn.errors import CrnnError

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
    from crnn.data.packing import DEFAULT_VAL_SHARE, pack
    from crnn.data.sources import open_source

    if args.val_share is not None and args.val is None:
        raise CrnnError("--val-share needs --val VAL_LMDB, the database to put those lines in")
    source = open_source(args.source, args.format, args.label_table, args.image_folder)
    val_share = DEFAULT_VAL_SHARE if args.val_share is None else args.val_share
    packed = pack(source, args.output, args.val, val_share, args.overwrite)
    if packed.skips:
        logger.warning("these rows are not packed.\n%s", packed.skips.explain(examples=None))
    for path, lines in packed.lines.items():
        print(f"{path}: {lines:,} lines")
    print(packed.skips.summary())
    return 0
