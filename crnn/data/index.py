"""What a source holds, as arrays, and which of its lines a network can learn from."""

import contextlib
import hashlib
import json
import logging
import sys
import zipfile
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import filelock
import numpy as np
import PIL

from crnn import __version__
from crnn.alphabet import Alphabet, describe_char
from crnn.data.scan import Arrays, encode_faults, scan
from crnn.data.skips import EMPTY_LABEL, OUTSIDE_ALPHABET, TOO_LONG, TOO_WIDE, Skip, Skips
from crnn.data.sources import Source
from crnn.errors import CrnnError
from crnn.files.outputs import replacing
from crnn.files.paths import cache_folder, remove_unused

CACHED_FROM = 10_000
MAX_UNUSABLE_SHARE = 0.3

FramesFor = Callable[[np.ndarray, np.ndarray], np.ndarray]
logger = logging.getLogger(__name__)
# Raise this when the arrays or the rules that fill them change.
_LAYOUT = 3


class LineIndex:
    """One entry a sample. A sample that cannot be read is 0 wide and high, and has no label."""

    def __init__(self, source: Source, arrays: Arrays) -> None:
        self.source = source
        self.widths = arrays["widths"]
        self.heights = arrays["heights"]
        self.digests = arrays["digests"]  # 64-bit hashes of the pixels
        self.lengths = arrays["lengths"]
        self.code_points = arrays["code_points"]  # all labels, end to end
        self.offsets = np.concatenate([[0], np.cumsum(self.lengths, dtype=np.int64)])
        self._faults = arrays["faults"]

    def __len__(self) -> int:
        return len(self.widths)

    @property
    def readable(self) -> np.ndarray:
        return self.widths > 0

    def label(self, row: int) -> str:
        return self.code_points[self.offsets[row] : self.offsets[row + 1]].tobytes().decode("utf-32-le")

    def char_counts(self) -> Counter[str]:
        codes, counts = np.unique(self.code_points, return_counts=True)
        return Counter(dict(zip(map(chr, codes), counts.tolist(), strict=True)))

    def unreadable(self) -> Skips:
        """The rows that could not be parsed, and the samples that could not be read."""
        faults = json.loads(self._faults.tobytes())
        return Skips([*self.source.bad_rows, *(Skip(self.source.locate(row), *why) for row, *why in faults)])


@dataclass(frozen=True)
class Selection:
    rows: np.ndarray
    skips: Skips


def index_source(source: Source) -> LineIndex:
    """Decode every sample once. A large source's result is kept until any of its files changes."""
    if len(source) < CACHED_FROM:
        return LineIndex(source, scan(source))
    file = cache_file(source.fingerprint())
    with contextlib.ExitStack() as held:
        # One rank builds while the others wait. Without a lock they all build, which is only slower.
        with contextlib.suppress(OSError, NotImplementedError):
            held.enter_context(filelock.FileLock(file.with_suffix(".lock")))
        if (arrays := _load_cached(file)) is None:
            save_cached(file, arrays := scan(source))
    return LineIndex(source, arrays)


def cache_index_of_copy(copy: Source, original: LineIndex, copied: np.ndarray) -> None:
    """Spare the first run on `copy` its pass. It holds the rows of `original` where `copied` is true."""
    if len(copy) >= CACHED_FROM:
        arrays = {
            name: getattr(original, name)[copied] for name in ("widths", "heights", "digests", "lengths")
        }
        arrays["code_points"] = original.code_points[np.repeat(copied, original.lengths)]
        arrays["faults"] = encode_faults([])
        save_cached(cache_file(copy.fingerprint()), arrays)


def cache_file(fingerprint: bytes) -> Path:
    key = hashlib.blake2b(repr((_LAYOUT, __version__, PIL.__version__, fingerprint)).encode(), digest_size=16)
    return cache_folder() / "index" / f"{key.hexdigest()}.npz"


def _load_cached(file: Path) -> Arrays | None:
    """None if it is absent or damaged; the archive's checksums tell."""
    try:
        with file.open("rb") as opened, np.load(opened) as archive:
            arrays = dict(archive)
    except (OSError, ValueError, EOFError, zipfile.BadZipFile):
        return None
    with contextlib.suppress(OSError):
        file.touch()
    return arrays


def save_cached(file: Path, arrays: Arrays) -> None:
    try:
        with replacing(file) as scratch:
            scratch.touch(0o600)  # It holds every label.
            np.savez(scratch, **arrays)  # type: ignore[arg-type]
    except CrnnError as error:
        logger.warning(
            "%s, so the next run reads every image again. Set CRNN_CACHE to a writable folder.", error
        )
        return
    remove_unused(file.parent)


def frames_needed(codes: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """For labels laid end to end. CTC takes a frame a character, and one more between equal neighbours."""
    offsets = np.append(0, np.cumsum(lengths, dtype=np.int64))
    repeats = np.flatnonzero(codes[1:] == codes[:-1]) + 1
    rows = offsets.searchsorted(repeats, side="right") - 1
    return lengths + np.bincount(rows[repeats != offsets[rows]], minlength=len(lengths))


def select_usable(
    index: LineIndex, alphabet: Alphabet, frames_for: FramesFor, max_frames: int = sys.maxsize
) -> Selection:
    """The rows to train on. Every other row is in `skips`, under the first reason that applies."""
    usable, skips, frames = index.readable, index.unreadable(), np.zeros(len(index), np.int64)
    if usable.any():
        frames[usable] = frames_for(
            index.widths[usable].astype(np.int64), index.heights[usable].astype(np.int64)
        )
    needed = frames_needed(index.code_points, index.lengths)
    for reason, failing in (
        (EMPTY_LABEL, index.lengths == 0),
        (OUTSIDE_ALPHABET, _outside(index, alphabet)),
        (TOO_LONG, needed > frames),
        (TOO_WIDE, frames > max_frames),
    ):
        describe = partial(_describe, index, alphabet, needed, frames, max_frames, reason)
        skips.add_rows(reason, np.flatnonzero(usable & failing), describe)
        usable[failing] = False
    return Selection(np.flatnonzero(usable), skips)


def is_too_damaged(selection: Selection) -> bool:
    """So much is skipped that the cause is surely a mistake."""
    skipped = len(selection.skips)
    return not len(selection.rows) or skipped > MAX_UNUSABLE_SHARE * (len(selection.rows) + skipped)


def require_usable(selection: Selection, source: Source) -> None:
    if is_too_damaged(selection):
        skipped = len(selection.skips)
        total = len(selection.rows) + skipped
        raise CrnnError(
            f"{source.path}: {skipped:,} of {total:,} lines are unusable.\n{selection.skips.explain()}\n"
            "`crnn check` can list every one."
        )


def require_few_lost(source: Source, lost: int, total: int, example: Skip) -> None:
    """The same rule, for a run that is under way."""
    if lost > MAX_UNUSABLE_SHARE * total:
        raise CrnnError(
            f"{source.path}: {lost:,} of {total:,} lines are now unusable, such as {example}. "
            "Correct them, then resume the run."
        )


def _outside(index: LineIndex, alphabet: Alphabet) -> np.ndarray:
    is_absent = np.ones(sys.maxunicode + 1, bool)
    is_absent[[ord(char) for char in alphabet.chars if len(char) == 1]] = False
    outside = np.zeros(len(index), bool)
    outside[index.offsets.searchsorted(np.flatnonzero(is_absent[index.code_points]), "right") - 1] = True
    return outside


def _describe(
    index: LineIndex, alphabet: Alphabet, needed: Any, frames: Any, most: int, reason: str, row: int
) -> Skip:
    label, size = index.label(row), f"{index.widths[row]}x{index.heights[row]}"
    details = {
        OUTSIDE_ALPHABET: ", ".join(map(describe_char, alphabet.missing(label))),
        TOO_LONG: f"its {len(label)} characters need {needed[row]} frames, "
        f"and its {size} image gives {frames[row]}",
        TOO_WIDE: f"{size} gives {frames[row]:,} frames, over {most:,}",
    }
    return Skip(index.source.locate(row), reason, details.get(reason, ""))
