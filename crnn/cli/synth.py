"""crnn synth"""

import argparse
from pathlib import Path

import crnn
from crnn.cli.options import add_config_options


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "output", type=Path, metavar="OUT", help="an LMDB, or a .png or .jpg for a contact sheet"
    )
    parser.add_argument("--count", type=int, metavar="N", help="how many lines")
    parser.add_argument("--overwrite", action="store_true", help="replace OUT if it exists")
    add_config_options(parser)


def run(args: argparse.Namespace) -> int:
    crnn.synthesize(args.output, args.count, args.config, args.overrides, overwrite=args.overwrite)
    return 0
