"""The likeliest entries of a closed list."""

import logging
import os
import unicodedata
from collections.abc import Iterable, Sequence
from itertools import islice

import numpy as np

from crnn.alphabet import BLANK, Alphabet
from crnn.decoding.alignment import log_likelihoods
from crnn.decoding.scores import IMPOSSIBLE, Scores
from crnn.errors import CrnnError
from crnn.files.paths import with_home
from crnn.files.text import lines_of, read_text

log = logging.getLogger(__name__)

MAX_ENTRIES, MAX_ENTRY_LENGTH, MAX_CHARACTERS = 2_000_000, 500, 20_000_000
MAX_FILE_BYTES = 64 * 2**20
_BATCH = 2**14  # Rows between checks of the limits.
_SHORTLIST = 100  # By each of two rough measures; only these get the exact likelihood.
_UNKNOWN_COST = 5.0  # In nats, below the frame's best character.

ChoicesLike = str | os.PathLike[str] | Iterable[str]


class Choices:
    """A character that the model lacks becomes its half-width twin, or else stands for any character."""

    def __init__(self, given: ChoicesLike, alphabet: Alphabet) -> None:
        self.entries = entries_of(given)
        self._unknown = alphabet.num_classes
        codes = np.frombuffer("".join(self.entries).encode("utf-32-le", "surrogatepass"), np.uint32)
        is_used = np.zeros(int(codes.max()) + 1, bool)
        is_used[codes] = True
        chars = set(map(chr, np.flatnonzero(is_used).tolist()))
        known = {char: char if char in alphabet else unicodedata.normalize("NFKC", char) for char in chars}
        if unknown := sorted(char for char in chars if known[char] not in alphabet):
            shown = "".join(unknown[:40])
            log.warning("`choices` has %d characters that the model does not know: %s", len(unknown), shown)
        table = np.full(len(is_used), self._unknown, np.int32)
        for char in chars.difference(unknown):
            table[ord(char)] = alphabet.encode(known[char])[0]
        self._classes = table[codes]
        self._starts = np.cumsum([0, *map(len, self.entries)])

    def rank(self, log_probs: np.ndarray, reading: str) -> list[tuple[str, Sequence[int], float]]:
        """The shortlist, best first: each entry, its columns and its log-likelihood. See `with_unknown`."""
        shortlist = np.arange(len(self.entries))
        if len(shortlist) > 2 * _SHORTLIST:
            from rapidfuzz import distance, process

            # The first misses little where the reading is garbled; the second knows the characters' order.
            blocks = np.array_split(log_probs, len(log_probs) // 256 + 1)
            gains = np.max([(block - block[:, :1]).max(0) for block in blocks], 0)
            by_ink = np.add.reduceat(gains[self._classes], self._starts[:-1])
            by_edits = process.cdist([reading], self.entries, scorer=distance.Indel.distance)[0]
            nearest = (np.argpartition(costs, _SHORTLIST)[:_SHORTLIST] for costs in (-by_ink, by_edits))
            shortlist = np.union1d(*nearest)
        labels = [
            self._classes[self._starts[place] : self._starts[place + 1]].tolist() for place in shortlist
        ]
        likelihoods = log_likelihoods(log_probs, labels)
        order = np.argsort(-likelihoods, kind="stable")
        return [
            (self.entries[shortlist[i]], labels[i], likelihoods[i]) for i in order if likelihoods[i] > -np.inf
        ]

    def with_unknown(self, scores: Scores) -> np.ndarray:
        """Log-probabilities (T, C + 1); the last column is for characters that the model lacks."""
        log_probs = scores.log_probs
        if len(scores.classes) < self._unknown:
            log_probs = np.full((len(log_probs), self._unknown), IMPOSSIBLE, np.float32)
            log_probs[:, scores.classes] = scores.log_probs
        return np.hstack((log_probs, log_probs[:, BLANK + 1 :].max(1, keepdims=True) - _UNKNOWN_COST))


def entries_of(given: ChoicesLike) -> list[str]:
    if not isinstance(given, str | os.PathLike):
        return _entries("`choices`", given)
    file = with_home(name := os.fspath(given))
    return _entries(name, lines_of(read_text(file, MAX_FILE_BYTES)))


def _entries(name: str, rows: Iterable[str]) -> list[str]:
    entries: dict[str, None] = {}
    rows, characters = iter(rows), 0
    while batch := list(islice(rows, _BATCH)):
        if not all(isinstance(row, str) for row in batch):
            raise CrnnError(f"{name} must hold strings")
        known = len(entries)
        entries |= dict.fromkeys(filter(None, [row.replace("\xa0", " ").strip() for row in batch]))
        new = list(islice(reversed(entries), len(entries) - known))[::-1]
        characters += sum(lengths := list(map(len, new)))
        if len(entries) > MAX_ENTRIES or characters > MAX_CHARACTERS:
            raise CrnnError(
                f"{name} is over the limit of {MAX_ENTRIES:,} entries or {MAX_CHARACTERS:,} characters"
                " in all; shorten it"
            )
        if max(lengths, default=0) > MAX_ENTRY_LENGTH:
            raise CrnnError(
                f"{name} has an entry over the limit of {MAX_ENTRY_LENGTH} characters, which begins"
                f" {max(new, key=len)[:20]!r}; give one entry a line"
            )
        if columned := next((entry for entry in new if "\t" in entry), None):
            raise CrnnError(
                f"{name} has several columns, as in {columned[:40]!r}; give one entry a line, and no more"
            )
    if not entries:
        raise CrnnError(f"{name} is empty; give one entry a line")
    return list(entries)
