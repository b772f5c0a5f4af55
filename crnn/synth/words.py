"""Chinese and English vocabulary, drawn by flattened frequency."""

import re
from collections import Counter
from functools import cache
from pathlib import Path
from pydoc_data.topics import topics as help_topics
from random import Random

import numpy as np

from crnn.files.paths import package_folder

_FLATTENING = 0.7
_FEWEST_OF_A_TOPIC = 200  # Fewer, in a small alphabet, would crowd out all other text.


class Words:
    def __init__(self, counts: dict[str, int]) -> None:
        # One string and two arrays: forked workers share them, as they would not 349,000 objects.
        self._text = "".join(counts)
        self._ends = np.cumsum([0, *map(len, counts)])
        self._cumulative = np.cumsum(np.array(list(counts.values())) ** _FLATTENING)

    def __bool__(self) -> bool:
        return bool(self._text)

    def draw(self, rng: Random) -> str:
        if not self._text:
            return ""
        index = self._cumulative.searchsorted(rng.random() * self._cumulative[-1])
        return self._text[self._ends[index] : self._ends[index + 1]]


@cache
def chinese_words(chars: frozenset[str]) -> tuple[Words, Words, Words]:
    """All words, people's names and place names of jieba's dictionary that `chars` can spell."""
    everything: dict[str, int] = {}
    by_tag: dict[str, dict[str, int]] = {"nr": {}, "ns": {}}
    with (package_folder("jieba") / "dict.txt").open(encoding="utf-8") as rows:
        for row in rows:
            word, count, tag = row.split()
            if chars.issuperset(word):
                everything[word] = int(count)
                if tag in by_tag:
                    by_tag[tag][word] = int(count)
    return Words(everything), Words(by_tag["nr"]), Words(by_tag["ns"])


def everyday_topics() -> list[list[str]]:
    """By topic, the words of forms, shops and signs, which a dictionary counted on prose makes rare."""
    files = sorted((Path(__file__).parents[1] / "assets" / "words").glob("*.txt"))
    return [file.read_text(encoding="utf-8").split() for file in files]


@cache
def everyday_words(chars: frozenset[str]) -> tuple[Words, ...]:
    topics = ([*filter(chars.issuperset, topic)] for topic in everyday_topics())
    return tuple(Words(dict.fromkeys(words, 1)) for words in topics if len(words) >= _FEWEST_OF_A_TOPIC)


@cache
def english_words() -> Words:
    """The vocabulary of Python's built-in help, the one English text that every install has."""
    return Words(Counter(re.findall(r"\b[a-z]{1,14}\b", " ".join(help_topics.values()).lower())))


@cache
def english_prose() -> list[str]:
    """The words and punctuation of its sentences, in order."""
    text = " ".join(" ".join(help_topics.values()).split())
    return " ".join(re.findall(r"[A-Z][a-z]+(?:,? [a-z]+){5,}[.:]", text)).split()
