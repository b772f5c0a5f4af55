"""Telling what in a data set would go wrong in training."""

import io
import logging
import os
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from PIL import Image

from crnn.alphabet import Alphabet, describe_char
from crnn.data.index import LineIndex, Selection, index_source, is_too_damaged, select_usable
from crnn.data.sources import Source, open_source
from crnn.data.sources.lmdb import DATA_FILE
from crnn.errors import CrnnError
from crnn.files.images import load_image
from crnn.files.outputs import Output, check_outputs
from crnn.models.description import Description
from crnn.synth.output import SHEET_LINES, write_sheet
from crnn.training.config import Config
from crnn.training.input.feeds import StoredFeed
from crnn.training.settings import Overrides, load_config

log = logging.getLogger(__name__)

_SHEET_WIDTH, _SHEET_GREY = 1400, 0x44
_CHARS_A_LINE = 6


class Findings(NamedTuple):
    problems: int
    text: str


def check(
    data: str | os.PathLike[str],
    config: str | os.PathLike[str] | None = None,
    overrides: Overrides = (),
    *,
    val: str | os.PathLike[str] | None = None,
    sheet: str | os.PathLike[str] | None = None,
    examples: int | None = 10,
    **source_options: Any,
) -> Findings:
    """What `crnn check` prints, with `examples` of each kind of problem, or with None all of them.

    `source_options` takes `format`, `label_table` and `image_folder`.
    """
    if sheet and Path(sheet).suffix.lower() not in (".png", ".jpg", ".jpeg"):
        raise CrnnError(f"`sheet` {sheet} must end in .png or .jpg")
    check_outputs([Output(Path(sheet), _is_sheet)] if sheet else [])
    settings = load_config(config, overrides)
    train, *val_if_any = map(
        index_source, _open_sources([Path(each) for each in (data, val) if each], source_options)
    )
    counts = train.char_counts()
    model, note = _model_for_training(settings, counts)
    alphabet, frames = model.alphabet, model.frames_for
    selection = select_usable(train, alphabet, frames, model.spec.frames(model.spec.max_training_width))

    paragraphs = [
        note,
        _describe_lines(train, selection, examples),
        _describe_absent_chars(counts, alphabet, "characters outside the alphabet"),
    ]
    problems = len(selection.skips)
    for held_out in val_if_any:
        # Validation keeps a line with an unknown character, and scores the character as an error.
        val_counts = held_out.char_counts()
        val_selection = select_usable(held_out, alphabet.extended(val_counts), frames)
        shared = _shared_images(train, held_out)
        paragraphs += [
            _describe_lines(held_out, val_selection, examples),
            _describe_absent_chars(val_counts, alphabet, "characters outside the alphabet, so never read"),
            _describe_shared(train, held_out, shared, examples),
        ]
        problems += len(val_selection.skips) + len(shared)
    verdict = f"Problems found: {problems:,}." if problems else "No problems found."
    if is_too_damaged(selection):
        verdict += " Too much of the data is unusable for training to start."
    if sheet and len(selection.rows):
        stream, augment, effects = f"train/{settings.seed}/0", settings.data.augment, settings.data.effects
        feed = StoredFeed(train.source, selection.rows, model, stream, augment, effects=effects)
        write_sheet(Path(sheet), _previews(feed, SHEET_LINES))
        log.info("wrote %s", sheet)
    return Findings(problems, "\n\n".join([*filter(None, paragraphs), verdict]))


def _is_sheet(file: Path) -> bool:
    """A sheet has one width, and ends in a row of its background."""
    try:
        image = load_image(file)
    except CrnnError:
        return False
    last_row = image.crop((0, image.height - 1, *image.size)).tobytes()
    return len(last_row) == _SHEET_WIDTH and all(abs(grey - _SHEET_GREY) <= 12 for grey in last_row)


def _open_sources(paths: list[Path], options: dict[str, Any]) -> list[Source]:
    # Of a list and a database, the options are meant for the list.
    described = [path for path in paths if not (path / DATA_FILE).is_file()] or paths
    return [open_source(path, **options if path in described else {}) for path in paths]


def _model_for_training(config: Config, counts: Counter[str]) -> tuple[Description, str]:
    """The model that training would start from, and a paragraph about its alphabet."""
    if (checkpoint := config.finetune.checkpoint) is None:
        spec, preprocess = config.model.new_model()
        model = Description(spec, config.alphabet_for(counts), preprocess)
        before = config.alphabet_for(()) if config.alphabet == "auto" else model.alphabet
    else:
        trained = config.finetune.load().description
        before = trained.alphabet
        model = replace(trained, alphabet=config.alphabet_for(counts, before))
    kept = Counter({char: count for char, count in counts.items() if char in model.alphabet})
    title = f"characters outside {checkpoint or 'the default'}, which training adds"
    heading = f"alphabet: {config.alphabet}, {len(model.alphabet):,} characters"
    return model, f"{heading}\n{_describe_absent_chars(kept, before, title)}".strip()


def _describe_lines(index: LineIndex, selection: Selection, examples: int | None) -> str:
    source, readable = index.source, index.readable
    lines = [
        f"{source.path} ({source.format})",
        f"  lines         {len(selection.rows) + len(selection.skips):,}",
        f"  usable        {len(selection.rows):,}",
    ]
    if readable.any():
        lines += [
            f"  characters    {len(index.code_points):,} ({len(index.char_counts()):,} different)",
            f"  label length  {_spread(index.lengths[readable])}",
            f"  image width   {_spread(index.widths[readable])}",
            f"  image height  {_spread(index.heights[readable])}",
        ]
    if repeats := int(readable.sum()) - len(np.unique(index.digests[readable])):
        lines.append(f"  repeats       {repeats:,} images are copies of another")
    if selection.skips:
        lines += ["", selection.skips.explain(examples)]
    return "\n".join(lines)


def _describe_absent_chars(counts: Counter[str], alphabet: Alphabet, heading: str) -> str:
    """Every character that `alphabet` lacks, the most frequent first; nothing if there is none."""
    cells = [f"{describe_char(char)}: {n:,}" for char, n in counts.most_common() if char not in alphabet]
    rows = ["  " + "  ".join(cells[i : i + _CHARS_A_LINE]) for i in range(0, len(cells), _CHARS_A_LINE)]
    return "\n".join([f"{heading}: {len(cells):,}", *rows]) if cells else ""


def _shared_images(train: LineIndex, val: LineIndex) -> np.ndarray:
    """Pairs (row of `val`, row of `train`) with the same pixels, shape (N, 2)."""
    train_rows = np.flatnonzero(train.readable)
    digests, first = np.unique(train.digests[train_rows], return_index=True)
    val_rows = np.flatnonzero(val.readable & np.isin(val.digests, digests))
    return np.stack([val_rows, train_rows[first[np.searchsorted(digests, val.digests[val_rows])]]], axis=1)


def _describe_shared(train: LineIndex, val: LineIndex, pairs: np.ndarray, examples: int | None) -> str:
    heading = f"images shared between training and validation: {len(pairs):,}"
    if not len(pairs):
        return heading
    lines = [f"{heading}. They inflate the score; remove them, or let `crnn pack` split the lines."]
    shown = pairs[:examples].tolist()
    lines += [f"  {val.source.locate(v)} is {train.source.locate(t)}" for v, t in shown]
    if len(shown) < len(pairs):
        lines.append(f"  and {len(pairs) - len(shown):,} more")
    return "\n".join(lines)


def _spread(values: np.ndarray) -> str:
    median, high = np.percentile(values, [50, 99], method="nearest")
    return f"min {values.min()}, median {median}, 99% within {high}, max {values.max()}"


def _previews(feed: StoredFeed, count: int) -> Iterator[tuple[bytes, str]]:
    """PNG files and labels."""
    preprocess = feed.model.preprocess
    for position in range(count):
        pixels, classes, _ = feed.sample(position, [])
        pixels = pixels[::-1].transpose(1, 2, 0) if preprocess.colour else pixels
        if preprocess.mean is None or preprocess.std is None:  # Ink is high, and is shown dark.
            levels = (pixels.max() - pixels) / (np.ptp(pixels) + 1e-6)
        else:
            levels = pixels * preprocess.std + preprocess.mean
        file = io.BytesIO()
        Image.fromarray(np.rint(levels * 255).clip(0, 255).astype(np.uint8)).save(file, "PNG")
        yield file.getvalue(), feed.model.alphabet.decode(classes)
