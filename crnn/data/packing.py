"""Copying any source into an LMDB, with a validation split if wanted."""

import contextlib
import logging
import os
from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from tqdm import tqdm

from crnn.data.index import LineIndex, cache_index_of_copy
from crnn.data.lmdb_writer import LmdbWriter, lmdb_output
from crnn.data.scan import scan
from crnn.data.skips import Skips
from crnn.data.sources import Source, open_source
from crnn.data.sources.lmdb import DATA_FILE, LmdbSource
from crnn.errors import CrnnError
from crnn.files.outputs import check_outputs

logger = logging.getLogger(__name__)

DEFAULT_VAL_SHARE = 0.05


@dataclass(frozen=True)
class Packed:
    lines: dict[Path, int]
    skips: Skips


def pack(
    data: str | os.PathLike[str],
    output: str | os.PathLike[str],
    *,
    val: str | os.PathLike[str] | None = None,
    val_share: float | None = None,
    overwrite: bool = False,
    **source_options: Any,
) -> Packed:
    """Copy every readable sample, in order and with its original bytes, as `crnn pack` does.

    `source_options` takes `format`, `label_table` and `image_folder`.
    """
    if val_share is not None and val is None:
        raise CrnnError("`val_share` needs `val=VAL_LMDB`, the database to put those lines in")
    val_share = DEFAULT_VAL_SHARE if val_share is None else val_share
    if not 0 < val_share < 1:
        raise CrnnError(f"`val_share` is {val_share:g}; give a share between 0 and 1, such as 0.05")
    source = open_source(Path(data), **source_options)
    outputs = [Path(path) for path in (output, val) if path is not None]
    inputs = source.data_files if isinstance(source, LmdbSource) else [source.path]
    check_outputs([lmdb_output(path, overwrite) for path in outputs], inputs)
    with contextlib.ExitStack() as stack:
        writers = [stack.enter_context(LmdbWriter(path, overwrite)) for path in outputs]
        # A split needs every image's hash first. Without one, lines are copied as they are checked.
        copy_at_once = partial(_copy, source, writers[0]) if val is None else None
        index = LineIndex(source, scan(source, copy_at_once))
        skips = index.unreadable()
        if not index.readable.any():
            raise CrnnError(
                f"{source.path} has no readable sample, so nothing is written.\n{skips.explain()}"
            )
        parts = [index.readable]
        if val is not None:
            held_out = _hold_out(index, val_share)
            parts = [index.readable & ~held_out, held_out]
            for writer, part in zip(writers, parts, strict=True):
                rows = np.flatnonzero(part)
                _copy(source, writer, tqdm(rows, f"writing {writer.path}", disable=None, leave=False))
        for writer in writers:
            writer.finish()
    for path, copied in zip(outputs, parts, strict=True):
        cache_index_of_copy(LmdbSource(path, [path / DATA_FILE]), index, copied)
    if len(empty := np.flatnonzero(index.readable & (index.lengths == 0))):
        first = source.locate(int(empty[0]))
        logger.warning(
            "packed lines with an empty label, which training skips: %d, first %s", len(empty), first
        )
    return Packed({writer.path: len(writer) for writer in writers}, skips)


def _copy(source: Source, writer: LmdbWriter, rows: Iterable[np.integer]) -> None:
    for row in map(int, rows):
        writer.add(source.image_bytes(row), source.label(row))


def _hold_out(index: LineIndex, share: float) -> np.ndarray:
    """The images with the lowest hashes: a repeatable draw that keeps copies of an image on one side."""
    digests = np.sort(index.digests[index.readable])
    training = digests[digests > digests[0]]
    if not len(training):
        raise CrnnError(
            f"{index.source.path} has only one distinct image, too few to split. Leave out `val`."
        )
    lowest_for_training = digests[min(round(share * len(digests)), len(digests) - 1)]
    return index.readable & (index.digests < max(lowest_for_training, training[0]))
