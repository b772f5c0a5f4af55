"""crnn synth"""

import argparse
import logging
from pathlib import Path

from crnn.cli.options import add_config_options
from crnn.errors import CrnnError
from crnn.files.outputs import Output, check_outputs
from crnn.files.paths import expand

log = logging.getLogger(__name__)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "output", type=Path, metavar="OUT", help="an LMDB, or a .png or .jpg for a contact sheet"
    )
    parser.add_argument("--count", type=int, metavar="N", help="how many lines")
    parser.add_argument("--overwrite", action="store_true", help="replace OUT if it exists")
    add_config_options(parser)


def run(args: argparse.Namespace) -> int:
    from crnn.config import load_config
    from crnn.cores import usable_cores
    from crnn.data.lmdb_writer import lmdb_output, write_lmdb
    from crnn.files.alphabets import load_alphabet
    from crnn.synth.config import corpus_chars
    from crnn.synth.output import SHEET_LINES, render_samples, write_sheet
    from crnn.synth.renderer import Renderer

    is_sheet = args.output.suffix.lower() in {".png", ".jpg", ".jpeg"}
    count = SHEET_LINES if args.count is None and is_sheet else args.count
    if count is None or count < 1:
        raise CrnnError("give the number of lines, such as --count 10000")
    config = load_config(args.config, args.overrides)
    alphabet = load_alphabet("default" if config.alphabet in ("auto", "labels") else config.alphabet)
    # What training would draw: its first rendered source, if the config has one.
    settings = next((config.synth_for(each) for each in config.data.train if not each.path), config.synth)
    sheet = Output(args.output, lambda _: args.overwrite, "exists. Choose another name, or pass `overwrite`.")
    photos = (photo for name in settings.backgrounds for photo in expand(name))
    check_outputs([sheet if is_sheet else lmdb_output(args.output, args.overwrite)], photos)
    if config.alphabet == "auto":
        alphabet = alphabet.extended(corpus_chars(settings.corpus))
    renderer = Renderer(settings, alphabet, config.model.height)
    workers = usable_cores() if config.data.workers == "auto" else config.data.workers
    samples = render_samples(renderer, count, f"synth/{config.seed}", workers if count >= 2000 else 0)
    if is_sheet:
        write_sheet(args.output, samples)
    else:
        write_lmdb(args.output, samples, count, args.overwrite)
    log.info("wrote %s: lines %s", args.output, renderer.describe())
    return 0
