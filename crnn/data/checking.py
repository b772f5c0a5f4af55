"""The paragraphs that `crnn check` prints."""

from collections import Counter

import numpy as np

from crnn.alphabet import Alphabet, describe_char
from crnn.data.index import LineIndex, Selection

_CHARS_A_LINE = 6


def describe_lines(index: LineIndex, selection: Selection, examples: int | None) -> str:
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


def describe_absent_chars(counts: Counter[str], alphabet: Alphabet, heading: str) -> str:
    """Every character that `alphabet` lacks, the most frequent first; nothing if there is none."""
    cells = [f"{describe_char(char)}: {n:,}" for char, n in counts.most_common() if char not in alphabet]
    rows = ["  " + "  ".join(cells[i : i + _CHARS_A_LINE]) for i in range(0, len(cells), _CHARS_A_LINE)]
    return "\n".join([f"{heading}: {len(cells):,}", *rows]) if cells else ""


def shared_images(train: LineIndex, val: LineIndex) -> np.ndarray:
    """Pairs (row of `val`, row of `train`) with the same pixels, shape (N, 2)."""
    train_rows = np.flatnonzero(train.readable)
    digests, first = np.unique(train.digests[train_rows], return_index=True)
    val_rows = np.flatnonzero(val.readable & np.isin(val.digests, digests))
    return np.stack([val_rows, train_rows[first[np.searchsorted(digests, val.digests[val_rows])]]], axis=1)


def describe_shared(train: LineIndex, val: LineIndex, pairs: np.ndarray, examples: int | None) -> str:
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
