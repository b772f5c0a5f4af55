"""The recipe's corpus. The renderer cuts long rows at random and keeps short ones whole."""

import csv
import re
from bisect import bisect
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from itertools import accumulate, islice
from pathlib import Path
from random import Random

from crnn.alphabet import converter
from crnn.files.alphabets import load_alphabet
from material.packages import Packages, matching

_PARAGRAPH = 70
_BACK_OFF_TRIES = 3
_STOPS = set("，。；？！：、")
_UNKNOWN = "<unknown>"


def gather(packages: Packages, folder: Path) -> None:
    rng, alphabet = Random(0), load_alphabet("full")

    def write(name: str, rows: Iterable[str], count: int) -> None:
        spelt = islice((row for row in rows if not alphabet.missing(row)), count)
        (folder / name).write_text("".join(f"{row}\n" for row in spelt), encoding="utf-8")

    words = Trigrams(*matching(packages.debian_source("open-gram"), "*.arpa")).sample(rng)
    write("paragraphs.txt", _joined(words, lambda: _PARAGRAPH), 110_000)
    write("sentences.txt", _joined(words, lambda: rng.randint(6, 30)), 35_000)
    (essay,) = matching(packages.debian("rime-essay"), "essay.txt")
    write("traditional.txt", _phrases(essay, rng, (1, 2, 2, 3, 4, 6, 9)), 20_000)
    write("phrases.txt", map(converter("t2s").convert, _phrases(essay, rng, (1, 1, 2, 2, 3))), 60_000)
    write("addresses.txt", _addresses(packages.npm("china-division") / "package" / "dist", rng), 4_000)
    write("english.txt", _english(matching(packages.debian("wordnet-base"), "data.*"), rng), 12_000)


class Trigrams:
    """open-gram's back-off model of words and punctuation."""

    def __init__(self, file: Path) -> None:
        followers: dict[tuple[str, ...], list[tuple[str, float]]] = defaultdict(list)
        with file.open(encoding="utf-8") as rows:
            for row in rows:
                gram, _, figures = row.partition("  ")
                if figures and gram.strip():
                    *before, word = gram.split()
                    followers[tuple(before)].append((word, float(figures.split()[0])))
        self._listed = {before: {word for word, _ in found} for before, found in followers.items()}
        self._followers = {
            before: ([word for word, _ in found], list(accumulate(chance for _, chance in found)))
            for before, found in followers.items()
        }

    def sample(self, rng: Random) -> Iterator[str]:
        before: tuple[str, ...] = ()
        quoting = False
        while True:
            word = self._next(before, rng)
            before = (*before[-1:], word)
            if word in "“”":  # Three words are too few to remember an open quotation.
                word, quoting = "“”"[quoting], not quoting
            elif quoting and word in "。！？":
                word, quoting = word + "”", False
            if word != _UNKNOWN:
                yield word * (2 if word == "…" else 1)

    def _next(self, before: tuple[str, ...], rng: Random) -> str:
        words, cumulative = self._followers.get(before, ([], []))
        place = bisect(cumulative, rng.random())
        if place < len(words):
            return words[place]
        for _ in range(_BACK_OFF_TRIES):  # What is left of the chance belongs to the words not listed.
            if (word := self._next(before[1:], rng)) not in self._listed.get(before, ()):
                break
        return word


def _joined(words: Iterator[str], length: Callable[[], int]) -> Iterator[str]:
    while True:
        row, wanted = "", length()
        while len(row) < wanted:
            word = next(words)
            # Dropping unknown words leaves marks side by side.
            is_stray = word[0] in _STOPS and (not row or row.rstrip("”")[-1:] in _STOPS or row[-1] == "“")
            if not (is_stray or word == "……" == row[-2:]):
                row += word
        yield row


def _phrases(file: Path, rng: Random, counts: tuple[int, ...]) -> Iterator[str]:
    rows = [row.split("\t") for row in file.read_text(encoding="utf-8").splitlines()]
    odds = list(accumulate((int(count) + 1) ** 0.8 for _, count in rows))
    while True:
        phrases = rng.choices(rows, cum_weights=odds, k=rng.choice(counts))
        yield "".join(phrase + rng.choice(("",) * 22 + tuple("，，，。。、；？")) for phrase, _ in phrases)


def _addresses(folder: Path, rng: Random) -> Iterator[str]:
    def table(name: str) -> list[dict[str, str]]:
        with (folder / f"{name}.csv").open(encoding="utf-8") as file:
            return list(csv.DictReader(file))

    levels = ("provinces", "cities", "areas", "streets")
    names = {row["code"]: row["name"] for level in levels for row in table(level)}
    villages = table("villages")
    while True:
        village = rng.choice(villages)
        parts = [names[village[f"{level}Code"]] for level in ("province", "city", "area", "street")]
        parts += [re.sub("(居民?|民?)委员?会$", "", village["name"]), f"{rng.randint(1, 300)}号"]
        start = rng.randrange(3)
        yield "".join(part for part in parts[start : start + rng.randint(2, 6)] if part != "市辖区")


def _english(files: list[Path], rng: Random) -> Iterator[str]:
    """The example sentences of WordNet."""
    examples = [found for file in files for found in re.findall('"([^"`\n]{8,60})"', file.read_text())]
    for text in rng.sample(examples, len(examples)):
        yield rng.choice((text, text, text[0].upper() + text[1:] + ".", text.title(), text.upper()))
