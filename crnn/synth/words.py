"""Chinese and English vocabulary, drawn by flattened frequency, and its traditional forms."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path
from pydoc_data.topics import topics as help_topics
from random import Random

import numpy as np

from crnn.alphabet import converter, is_han
from crnn.files.alphabets import load_alphabet
from crnn.files.paths import package_folder

_FLATTENING = 0.7
_FEWEST_OF_A_TOPIC = 200  # Fewer, in a small alphabet, would crowd out all other text.
_STANDARDS = {"s2tw": 0.8, "s2hk": 0.08, "s2t": 0.12}  # Taiwan's forms, Hong Kong's, and older print's.
_RARE_LINES, _MIXED_LINES = 0.3, 0.15
_QUOTES = str.maketrans("“”‘’", "「」『』")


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


@cache
def traditional_only() -> frozenset[str]:
    """The characters that simplified text does not use."""
    return frozenset(filter(is_han, load_alphabet("extended").chars)) - set(load_alphabet("default").chars)


class Traditional:
    def __init__(self, chars: Sequence[str], can_draw: Callable[[str], bool], rare: float) -> None:
        self._known, self._can_draw, self._rare = frozenset(chars), can_draw, rare
        self._own = sorted(self._known & traditional_only())

    def __call__(self, text: str, rng: Random) -> tuple[str, str]:
        """What to draw, and its label. A form that the alphabet lacks is drawn under its simplified label."""
        converted = converter(rng.choices(list(_STANDARDS), list(_STANDARDS.values()))[0]).convert(text)
        if len(converted) != len(text):
            return text, text
        if self._own and rng.random() < _RARE_LINES:
            converted = "".join(
                rng.choice(self._own) if is_han(char) and rng.random() < self._rare / _RARE_LINES else char
                for char in converted
            )
        if rng.random() < _MIXED_LINES:
            cut = rng.randrange(len(text))
            converted = rng.choice((text[:cut] + converted[cut:], converted[:cut] + text[cut:]))
        if self._known.issuperset("「」『』") and self._own and rng.random() < 0.85:
            converted = converted.translate(_QUOTES)
        shown = [new if self._can_draw(new) else old for old, new in zip(text, converted, strict=True)]
        label = (new if new in self._known else old for old, new in zip(text, shown, strict=True))
        return "".join(shown), "".join(label)
