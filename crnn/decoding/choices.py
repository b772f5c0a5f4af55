"""The likeliest entries of a closed list."""

import logging
import os
import unicodedata
from collections.abc import Iterable, Sequence

import numpy as np
from rapidfuzz import process
from rapidfuzz.distance import Indel

from crnn.alphabet import BLANK, Alphabet
from crnn.decoding.likelihood import log_likelihoods
from crnn.decoding.scores import IMPOSSIBLE, Scores
from crnn.errors import CrnnError
from crnn.files.paths import with_home
from crnn.files.text import read_text

log = logging.getLogger(__name__)

MAX_ENTRIES, MAX_ENTRY_LENGTH = 2_000_000, 500
_SHORTLIST = 100  # By each of two rough measures; only these get the exact likelihood.
_UNKNOWN_COST = 5.0  # In nats, below the frame's best character.

ChoicesLike = str | os.PathLike[str] | Iterable[str]


class Choices:
    """A character that the model lacks becomes its half-width twin, or else stands for any character."""

    def __init__(self, given: ChoicesLike, alphabet: Alphabet) -> None:
        self.entries = entries_of(given)
        self._unknown = alphabet.num_classes
        whole = "".join(self.entries)
        codes = np.frombuffer(whole.encode("utf-32-le", "surrogatepass"), np.uint32)
        chars = set(whole)
        known = {char: char if char in alphabet else unicodedata.normalize("NFKC", char) for char in chars}
        if unknown := sorted(char for char in chars if known[char] not in alphabet):
            log.warning(
                "`choices` has %d characters that the model does not know: %s",
                len(unknown),
                "".join(unknown[:40]),
            )
        table = np.full(int(codes.max()) + 1, self._unknown, np.intp)
        for char in chars.difference(unknown):
            table[ord(char)] = alphabet.encode(known[char])[0]
        self._classes = table[codes]
        self._starts = np.cumsum([0, *map(len, self.entries)])

    def rank(self, log_probs: np.ndarray, reading: str) -> list[tuple[str, Sequence[int], float]]:
        """The shortlist, best first: each entry, its columns and its log-likelihood. See `with_unknown`."""
        shortlist = np.arange(len(self.entries))
        if len(shortlist) > 2 * _SHORTLIST:
            # The first misses little where the reading is garbled; the second knows the characters' order.
            gains = (log_probs - log_probs[:, :1]).max(0)
            by_ink = np.add.reduceat(gains.take(self._classes), self._starts[:-1])
            by_edits = process.cdist([reading], self.entries, scorer=Indel.distance)[0]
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
    is_file = isinstance(given, str | os.PathLike)
    name = os.fspath(given) if isinstance(given, str | os.PathLike) else "`choices`"
    rows = read_text(with_home(name)).split("\n") if is_file else list(given)  # type: ignore[arg-type]
    if not all(isinstance(row, str) for row in rows):
        raise CrnnError(f"{name} must hold strings")
    entries = [entry for entry in dict.fromkeys(row.replace("\xa0", " ").strip() for row in rows) if entry]
    if not entries:
        raise CrnnError(f"{name} is empty; give one entry a line")
    if len(entries) > MAX_ENTRIES or max(map(len, entries)) > MAX_ENTRY_LENGTH:
        raise CrnnError(
            f"{name} is over the limit of {MAX_ENTRIES:,} entries of {MAX_ENTRY_LENGTH} characters"
        )
    if columned := next((entry for entry in entries if "\t" in entry), None):
        raise CrnnError(
            f"{name} has several columns, as in {columned[:40]!r}; give one entry a line, and no more"
        )
    return entries
