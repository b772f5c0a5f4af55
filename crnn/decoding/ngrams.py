"""Counts of Chinese characters, pairs and triples."""

from bisect import bisect_left
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cache
from itertools import islice
from pathlib import Path

import numpy as np

from crnn.alphabet import is_han, simplified

BUILTIN_FILE = Path(__file__).parents[1] / "assets" / "ngrams.npz"  # From tools/build_ngrams.py.
MAX_GRAMS = 500_000  # Of a user's own text; past that, the rarest are dropped.
_BITS = 21  # Of a code point. A key holds up to three, the last lowest.
_CODES = 0x110000
_LINES, _CHARACTERS = 2**15, 2**20  # In a batch, to bound memory.


class Ngrams:
    """A trie. Row 0 is the empty gram, and the grams that continue one gram are neighbours.

    Each row has the gram's last code point, its count, and how many different characters follow it.
    """

    def __init__(self, codes: np.ndarray, counts: np.ndarray, kinds: np.ndarray) -> None:
        # A memoryview gives Python numbers, several times as fast as an array gives its own.
        self._codes, self._counts = codes.data, counts.data
        self._starts = np.append(1, kinds).cumsum().data
        self._sums = counts.cumsum(dtype=float).data
        self.total = self.figures(0)[1]

    @classmethod
    def of(cls, counts: Mapping[str, float]) -> "Ngrams":
        return cls(**trie_of(counts))

    def row_of(self, gram: Sequence[str]) -> int | None:
        row = self.row_of(gram[:-1]) if len(gram) > 1 else 0
        return None if row is None else self.after(row, gram[-1])

    def after(self, row: int, char: str) -> int | None:
        """The row of a gram with one more character, if it was seen."""
        code, stop = ord(char), self._starts[row + 1]
        place = bisect_left(self._codes, code, self._starts[row], stop)
        return place if place < stop and self._codes[place] == code else None

    def count(self, row: int | None) -> float:
        return 0 if row is None else self._counts[row]

    def figures(self, row: int) -> tuple[float, float, int]:
        """A gram's count, how much of that some character follows, and how many different ones do."""
        start, stop = self._starts[row], self._starts[row + 1]
        return self._counts[row], self._sums[stop - 1] - self._sums[start - 1], stop - start


@cache
def builtin_grams() -> Ngrams:
    """From inside the words of jieba's dictionary, and our everyday ones."""
    with np.load(BUILTIN_FILE) as stored:
        return Ngrams(**stored)


def trie_of(counts: Mapping[str, float]) -> dict[str, np.ndarray]:
    """The arrays of `Ngrams`. A gram's beginning is never rarer than the gram, so it has a row."""
    keys = np.append(0, _keys_of(counts))
    order = keys.argsort()
    keys = keys[order]
    return {
        "codes": (keys % 2**_BITS).astype(np.uint32),
        "counts": np.array([0, *counts.values()], np.float32)[order],
        "kinds": np.bincount(keys.searchsorted(keys[1:] >> _BITS), minlength=len(keys)).astype(np.uint32),
    }


def count_grams(lines: Iterable[str], already: Mapping[str, int]) -> dict[str, int]:
    """Plain values, for a checkpoint. A line counts once however often it stands there."""
    old_keys = _keys_of(already)
    old_counts = np.fromiter(already.values(), np.int64, len(already))
    keys, counts, least = old_keys[:0], old_counts[:0], 0
    for new_keys, new_counts in _counted(_sorted_triples(lines)):
        places = new_keys.searchsorted(old_keys).clip(max=len(new_keys) - 1)
        is_met = new_keys[places] == old_keys
        new_counts[places[is_met]] += old_counts[is_met]
        old_keys, old_counts = old_keys[~is_met], old_counts[~is_met]
        kept = new_counts >= least
        keys, counts = _commonest(np.append(keys, new_keys[kept]), np.append(counts, new_counts[kept]))
        least = counts.min() if len(counts) == MAX_GRAMS else 0
    keys, counts = _commonest(np.append(keys, old_keys), np.append(counts, old_counts))
    return dict(zip(_grams_of(keys), counts.tolist(), strict=True))


def _sorted_triples(lines: Iterable[str]) -> np.ndarray:
    """A key for each Chinese character with the two after it, or with zeros where its run ends."""
    pieces = _unique_lines(lines)
    triples, filled = np.empty(sum(map(np.count_nonzero, pieces)), np.int64), 0
    while pieces:
        piece = np.append(pieces.pop(), np.zeros(2, np.uint32))
        for start in range(0, len(piece), _CHARACTERS):
            codes = piece[start : start + _CHARACTERS + 2].astype(np.int64)
            first, second, third = codes[:-2], codes[1:-1], codes[2:]
            keys = ((first << _BITS | second) << _BITS | third * (second > 0))[first > 0]
            triples[filled : filled + len(keys)] = keys
            filled += len(keys)
    triples.sort()
    return triples


def _unique_lines(lines: Iterable[str]) -> list[np.ndarray]:
    """Each line once, in batches: the code points of simplified Chinese, and 0 for all else."""
    texts, hashes, lengths, rest = [], [np.zeros(0, np.int64)], [], iter(lines)
    while batch := dict.fromkeys(islice(rest, _LINES)):
        texts.append("\n".join(batch) + "\n")
        hashes.append(np.fromiter(map(hash, batch), np.int64, len(batch)))
        lengths.append(np.fromiter(map(len, batch), np.int32, len(batch)) + 1)
    is_kept = _one_of_each(np.concatenate(hashes))
    table, is_met, pieces = np.zeros(_CODES, np.uint32), np.zeros(_CODES, bool), []
    for text, sizes in zip(texts, lengths, strict=True):
        kept, is_kept = is_kept[: len(sizes)], is_kept[len(sizes) :]
        codes = np.frombuffer(text.encode("utf-32-le", "surrogatepass"), np.uint32)
        codes = codes if kept.all() else codes[kept.repeat(sizes)]
        was_met = is_met.copy()
        is_met[codes] = True
        for char in filter(is_han, map(chr, np.flatnonzero(is_met > was_met).tolist())):
            table[ord(char)] = ord(simplified(char))
        pieces.append(table[codes])
    return pieces


def _one_of_each(values: np.ndarray) -> np.ndarray:
    order, is_kept = values.argsort(), np.ones(len(values), bool)
    values = values[order]
    is_kept[order[1:][values[1:] == values[:-1]]] = False
    return is_kept


def _counted(triples: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Sorted keys and their counts, in batches. Each has all the grams that begin with its characters."""
    while len(triples):
        last_of_its_character = triples[:_CHARACTERS][-1] | (1 << 2 * _BITS) - 1
        batch, triples = np.split(triples, [triples.searchsorted(last_of_its_character, "right")])
        keys, counts = [], []
        for shift in (2 * _BITS, _BITS, 0):
            grams = batch >> shift if shift else batch
            starts = np.flatnonzero(np.append(True, grams[1:] != grams[:-1]))
            is_whole = grams[starts] & 2**_BITS - 1 > 0
            keys.append(grams[starts[is_whole]])
            counts.append(np.diff(starts, append=len(grams))[is_whole])
        yield np.concatenate(keys), np.concatenate(counts)


def _commonest(keys: np.ndarray, counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """In a tie the shorter gram stays, so that no gram loses its beginning."""
    if len(keys) <= MAX_GRAMS:
        return keys, counts
    ranks = -3 * counts + (keys >> _BITS > 0) + (keys >> 2 * _BITS > 0)
    last = np.sort(ranks)[MAX_GRAMS - 1]
    is_kept = ranks < last
    is_kept[np.flatnonzero(ranks == last)[: MAX_GRAMS - is_kept.sum()]] = True
    return keys[is_kept], counts[is_kept]


def _keys_of(grams: Iterable[str]) -> np.ndarray:
    codes = np.array(list(grams), "U3").view(np.uint32).reshape(-1, 3).astype(np.int64)
    return codes @ [1 << 2 * _BITS, 1 << _BITS, 1] >> _BITS * (codes == 0).sum(1)


def _grams_of(keys: np.ndarray) -> list[str]:
    keys = keys << _BITS * ((keys >> _BITS == 0).astype(int) + (keys >> 2 * _BITS == 0))
    codes = (keys[:, None] >> [2 * _BITS, _BITS, 0]) % 2**_BITS
    return codes.astype(np.uint32).view("U3").ravel().tolist()
