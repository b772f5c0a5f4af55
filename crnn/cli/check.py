"""crnn check DATA [--val DATA] [--config FILE_OR_NAME]"""

import argparse
from pathlib import Path

import crnn
from crnn.cli.options import add_config_options, add_source_options, source_options

_EXAMPLES = 10


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("data", type=Path, metavar="DATA", help="an LMDB, a label list or a folder")
    parser.add_argument("--val", type=Path, metavar="DATA", help="the validation set, checked against DATA")
    parser.add_argument(
        "--all", action="store_true", help=f"list every problem, not {_EXAMPLES} of each kind"
    )
    parser.add_argument(
        "--sheet",
        type=Path,
        metavar="FILE.png",
        help="draw lines as training will augment them, above their labels",
    )
    add_source_options(parser)
    add_config_options(parser)


def run(args: argparse.Namespace) -> int:
    options = {"val": args.val, "sheet": args.sheet, "examples": None if args.all else _EXAMPLES}
    findings = crnn.check(args.data, args.config, args.overrides, **options, **source_options(args))
    print(findings.text)
    return 1 if findings.problems else 0
