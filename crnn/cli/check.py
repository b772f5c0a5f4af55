"""crnn check DATA [--val DATA] [--config FILE_OR_NAME]"""

import argparse
import logging
from collections import Counter
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from crnn.cli.options import add_config_options, add_source_options
from crnn.errors import CrnnError
from crnn.files.outputs import Output, check_outputs

if TYPE_CHECKING:
    from crnn.config import Config
    from crnn.data.sources import Source
    from crnn.models.description import Description

log = logging.getLogger(__name__)
_EXAMPLES = 10
_SHEET_WIDTH, _SHEET_GREY = 1400, 0x44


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
    from crnn.config import load_config
    from crnn.data import checking
    from crnn.data.index import index_source, is_too_damaged, select_usable

    if args.sheet and args.sheet.suffix.lower() not in (".png", ".jpg", ".jpeg"):
        raise CrnnError(f"--sheet {args.sheet} must end in .png or .jpg")
    check_outputs([Output(args.sheet, _is_sheet)] if args.sheet else [])
    config = load_config(args.config, args.overrides)
    train, *val_if_any = [index_source(source) for source in _open_sources(args)]
    counts = train.char_counts()
    model, note = _model_for_training(config, counts)
    alphabet, frames = model.alphabet, model.frames_for
    selection = select_usable(train, alphabet, frames, model.spec.frames(model.spec.max_training_width))
    examples = None if args.all else _EXAMPLES

    paragraphs = [
        note,
        checking.describe_lines(train, selection, examples),
        checking.describe_absent_chars(counts, alphabet, "characters outside the alphabet"),
    ]
    problems = len(selection.skips)
    for val in val_if_any:
        # Validation keeps a line with an unknown character, and scores the character as an error.
        val_counts = val.char_counts()
        val_selection = select_usable(val, alphabet.extended(val_counts), frames)
        shared = checking.shared_images(train, val)
        paragraphs += [
            checking.describe_lines(val, val_selection, examples),
            checking.describe_absent_chars(
                val_counts, alphabet, "characters outside the alphabet, so never read"
            ),
            checking.describe_shared(train, val, shared, examples),
        ]
        problems += len(val_selection.skips) + len(shared)
    verdict = f"Problems found: {problems:,}." if problems else "No problems found."
    if is_too_damaged(selection):
        verdict += " Too much of the data is unusable for training to start."
    print(*filter(None, paragraphs), verdict, sep="\n\n")
    if args.sheet and len(selection.rows):
        _write_sheet(args.sheet, train.source, selection.rows, model, config)
    return 1 if problems else 0


def _is_sheet(file: Path) -> bool:
    """A sheet has one width, and ends in a row of its background."""
    from crnn.files.images import load_image

    try:
        image = load_image(file)
    except CrnnError:
        return False
    last_row = image.crop((0, image.height - 1, *image.size)).tobytes()
    return len(last_row) == _SHEET_WIDTH and all(abs(grey - _SHEET_GREY) <= 12 for grey in last_row)


def _write_sheet(path: Path, source: "Source", rows: Any, model: "Description", config: "Config") -> None:
    from crnn.synth.output import SHEET_LINES, write_sheet
    from crnn.training.input.feeds import StoredFeed
    from crnn.training.input.preview import previews

    feed = StoredFeed(
        source, rows, model, f"train/{config.seed}/0", config.data.augment, effects=config.data.effects
    )
    write_sheet(path, previews(feed, SHEET_LINES))
    log.info("wrote %s", path)


def _open_sources(args: argparse.Namespace) -> list["Source"]:
    from crnn.data.sources import open_source
    from crnn.data.sources.lmdb import DATA_FILE

    paths = [args.data, args.val] if args.val else [args.data]
    # Of a list and a database, the options are meant for the list.
    described = [path for path in paths if not (path / DATA_FILE).is_file()] or paths
    return [
        open_source(path, args.format, args.label_table, args.image_folder)
        if path in described
        else open_source(path)
        for path in paths
    ]


def _model_for_training(config: "Config", counts: Counter[str]) -> tuple["Description", str]:
    """The model that training would start from, and a paragraph about its alphabet."""
    from crnn.data.checking import describe_absent_chars
    from crnn.models.description import Description

    if (checkpoint := config.finetune.checkpoint) is None:
        spec, preprocess = config.model.new_model()
        model = Description(spec, config.alphabet_for(counts), preprocess)
        before = config.alphabet_for(()) if config.alphabet == "auto" else model.alphabet
    else:
        from crnn.training.finetune import load_trained

        trained = load_trained(checkpoint, config.finetune).description
        before = trained.alphabet
        model = replace(trained, alphabet=config.alphabet_for(counts, before))
    kept = Counter({char: count for char, count in counts.items() if char in model.alphabet})
    title = f"characters outside {checkpoint or 'the default'}, which training adds"
    heading = f"alphabet: {config.alphabet}, {len(model.alphabet):,} characters"
    return model, f"{heading}\n{describe_absent_chars(kept, before, title)}".strip()
