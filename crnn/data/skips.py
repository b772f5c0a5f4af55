"""The record of samples that were left out, so that none is dropped silently."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from typing import NamedTuple

import numpy as np

from crnn.errors import CrnnError

BAD_ROW = "unreadable row"
BAD_LABEL = "unreadable label"
EMPTY_LABEL = "empty label"
MISSING_IMAGE = "missing image"
BAD_IMAGE = "unreadable image"
OUTSIDE_ALPHABET = "character outside the alphabet"
TOO_LONG = "label too long for its frames"
TOO_WIDE = "line too wide to train on"

REMEDIES = {
    BAD_ROW: "Correct these rows, or name the right layout with `format`.",
    BAD_LABEL: "Correct these labels; each is one line of UTF-8, GB18030 or Big5 text.",
    EMPTY_LABEL: "Label these images, or remove their rows.",
    MISSING_IMAGE: "Put these images back; a list's paths start from its own folder, or from `image_folder`.",
    BAD_IMAGE: "Replace these images, or remove their rows.",
    OUTSIDE_ALPHABET: "Train with alphabet=auto, or add the characters to the alphabet file.",
    TOO_LONG: "Check that these are single horizontal lines with the right labels, or use a wider input.",
    TOO_WIDE: "Cut these lines into shorter ones.",
}


class Skip(NamedTuple):
    where: str
    reason: str
    detail: str = ""

    def __str__(self) -> str:
        return f"{self.where}: {self.reason}" + (f": {self.detail}" if self.detail else "")


class BadSample(CrnnError):
    """One sample cannot be read, and the rest of its source can. The argument is a Skip."""

    @property
    def skip(self) -> Skip:
        return self.args[0]


class Skips:
    def __init__(self, skips: Iterable[Skip] = ()) -> None:
        self._listed = list(skips)
        self._deferred: dict[str, tuple[np.ndarray, Callable[[int], Skip]]] = {}
        self.counts = Counter(skip.reason for skip in self._listed)

    def add_rows(self, reason: str, rows: np.ndarray, describe: Callable[[int], Skip]) -> None:
        """Count many rows now and word them only when asked: a wrong alphabet can skip millions."""
        if len(rows):
            self.counts[reason] += len(rows)
            self._deferred[reason] = rows, describe

    def __len__(self) -> int:
        return self.counts.total()

    def __iter__(self) -> Iterator[Skip]:
        for reason in self.counts:
            yield from self.with_reason(reason)

    def with_reason(self, reason: str) -> Iterator[Skip]:
        yield from (skip for skip in self._listed if skip.reason == reason)
        if reason in self._deferred:
            rows, describe = self._deferred[reason]
            yield from map(describe, map(int, rows))

    def summary(self) -> str:
        """One line, such as "3 skipped (missing image: 2, empty label: 1)"."""
        if not self:
            return "none skipped"
        reasons = ", ".join(f"{reason}: {count:,}" for reason, count in self.counts.most_common())
        return f"{len(self):,} skipped ({reasons})"

    def explain(self, examples: int | None = 3) -> str:
        """Each reason with its count, its remedy and its first few samples, or all of them."""
        lines = []
        for reason, count in self.counts.most_common():
            lines.append(f"{reason}: {count:,}. {REMEDIES.get(reason, '')}".rstrip())
            shown = count if examples is None else min(count, examples)
            for skip in islice(self.with_reason(reason), shown):
                lines.append(f"  {skip.where}" + (f": {skip.detail}" if skip.detail else ""))
            if shown < count:
                lines.append(f"  and {count - shown:,} more")
        return "\n".join(lines)
