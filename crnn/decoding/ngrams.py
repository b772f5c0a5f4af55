"""Counts of Chinese characters, pairs and triples."""

import logging
import re
import zipfile
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterable, Mapping
from functools import cache

import numpy as np

from crnn.errors import CrnnError
from crnn.files.atomic import replacing
from crnn.files.paths import cache_folder, package_folder
from crnn.files.words import everyday_topics
from crnn.script import simplified

log = logging.getLogger(__name__)

MAX_GRAMS = 500_000  # Of a user's own text; past that, the rarest are dropped.
_BITS = 21  # Of a code point. A key holds up to three, the last lowest.
_FLATTENING = 0.5  # jieba counted on prose; lines are fuller of names and goods.
_NAME_WEIGHT = 0.1  # Known people must not draw other names towards theirs.
_EVERYDAY_WEIGHT = 100
_CACHE_FILE = "jieba-trigrams-1.npz"
_HAN_RUN = re.compile("[\u3400-\u9fff\U00020000-\U0003ffff]+")


class Ngrams:
    """For each gram: its count, how much of that some character follows, and how many different ones do."""

    def __init__(self, keys: np.ndarray, figures: np.ndarray) -> None:
        self._keys, self._figures = memoryview(keys), figures  # type: ignore[arg-type]
        self.total = float(figures[: keys.searchsorted(1 << _BITS), 0].sum())

    @classmethod
    def of(cls, counts: Mapping[str, float]) -> "Ngrams":
        keys = np.fromiter(map(_key, counts), np.int64, len(counts))
        return cls(*_tabulated(keys, np.fromiter(counts.values(), float, len(counts))))

    def __getitem__(self, gram: str) -> list[float]:
        place = bisect_left(self._keys, key := _key(gram))
        is_there = place < len(self._keys) and self._keys[place] == key
        return self._figures[place].tolist() if is_there else [0, 0, 0]


def count_grams(lines: Iterable[str], already: Mapping[str, int]) -> dict[str, int]:
    """Plain values, for a checkpoint. A line counts once however often it stands there."""
    counts = Counter(already)
    for line in dict.fromkeys(lines):
        for run in _HAN_RUN.findall("".join(map(simplified, line))):
            counts.update(
                run[start : start + size] for size in (1, 2, 3) for start in range(len(run) - size + 1)
            )
    return dict(sorted(counts.items(), key=lambda item: (-item[1], len(item[0])))[:MAX_GRAMS])


@cache
def builtin_grams() -> Ngrams:
    """From inside the words of jieba's dictionary, and our everyday ones."""
    file = cache_folder() / _CACHE_FILE
    try:
        with np.load(file) as stored:
            return Ngrams(stored["keys"], stored["figures"])
    except (OSError, ValueError, EOFError, zipfile.BadZipFile):
        keys, figures = _from_jieba()
    try:
        with replacing(file) as scratch:
            np.savez(scratch, keys=keys, figures=figures)
    except CrnnError as error:
        log.info(
            "%s, so the language model is counted at each start. Set CRNN_CACHE to a writable folder.", error
        )
    return Ngrams(keys, figures)


def _from_jieba() -> tuple[np.ndarray, np.ndarray]:
    fields = (package_folder("jieba") / "dict.txt").read_text(encoding="utf-8").split()
    everyday = [word for topic in everyday_topics() for word in topic]
    codes = np.frombuffer((" ".join([*fields[::3], *everyday, ""])).encode("utf-32-le"), np.uint32).astype(
        np.int64
    )
    of_words = np.array(fields[1::3], float) ** _FLATTENING
    of_words *= np.where([tag.startswith("nr") for tag in fields[2::3]], _NAME_WEIGHT, 1)
    of_words = np.append(of_words, [_EVERYDAY_WEIGHT] * len(everyday))
    weights = of_words[np.append(0, np.cumsum(codes == ord(" "))[:-1])]
    grams, inside = [codes], [codes >= 0x3400]
    for size in (2, 3):
        grams.append(grams[-1][:-1] << _BITS | codes[size - 1 :])
        inside.append(inside[-1][:-1] & inside[0][size - 1 :])
    keys = np.concatenate([each[kept] for each, kept in zip(grams, inside, strict=True)])
    return _tabulated(keys, np.concatenate([weights[: len(kept)][kept] for kept in inside]))


def _tabulated(keys: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    # Key 0 gathers what follows nothing. A gram's beginning is never rarer than the gram, so it has a row.
    keys, places = np.unique(np.append(keys, 0), return_inverse=True)
    counts = np.bincount(places[:-1], weights, len(keys))
    beginnings = keys.searchsorted(keys >> _BITS)
    followed, kinds = (np.bincount(beginnings, each, len(keys)) for each in (counts, None))
    return keys, np.stack((counts, followed, kinds), 1).astype(np.float32)


def _key(gram: str) -> int:
    key = 0
    for char in gram:
        key = key << _BITS | ord(char)
    return key
