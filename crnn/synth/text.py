"""Making up the text of a line."""

import logging
import re
from collections.abc import Sequence
from pathlib import Path
from random import Random

from rstr.xeger import Xeger

from crnn.errors import CrnnError
from crnn.synth import fields
from crnn.synth.config import SynthConfig
from crnn.synth.words import chinese_words, english_words, everyday_words
from crnn.textfile import read_text

log = logging.getLogger(__name__)

_STOPS = (*"，，，，，，，、、、、。。。；：！？", *",,;:/", "……", "——", "·", "-", "+", "!", "!!", "...")
_PAIRS = (
    "（）",
    "（）",
    "（）",
    "()",
    "()",
    "“”",
    "“”",
    "《》",
    "【】",
    "[]",
    "‘’",
    "「」",
    '""',
    "<>",
    "〔〕",
)
_ADDRESS_PARTS = ("省", "市", "区", "县", "镇", "街道", "路", "大道", "村")


def is_han(char: str) -> bool:
    return "\u3400" <= char <= "\u9fff" or char >= "\U00020000"


class TextSampler:
    """Lines over `chars`. Those in `focus` turn up far more often than their share."""

    def __init__(self, config: SynthConfig, chars: Sequence[str], focus: Sequence[str] = ()) -> None:
        self._config = config
        self._known = frozenset(chars)
        marks = [char for char in chars if not is_han(char) and char != " "]
        self._han = [char for char in chars if is_han(char)] or marks
        self._marks = marks or self._han
        self._focus = [char for char in focus if char in self._known]
        self._corpus = [line for file in config.corpus for line in self._read_corpus(Path(file))]
        for pattern in config.patterns:
            self._check_pattern(pattern)
        self._words, self._names, self._places = chinese_words(self._known)
        self._everyday = everyday_words(self._known)
        self._english = english_words()

    def draw(self, rng: Random) -> str:
        config = self._config
        if (self._corpus or config.patterns) and rng.random() < config.own_share:
            return self._own(rng)
        length = self._length(rng)
        kinds = (self._phrase, self._sentence, self._field, self._address, self._latin, self._value)
        weights = (52, 13, 14, 3, 6, 12) if length < 10 else (12, 58, 14, 5, 9, 2)
        text = self._spelt(rng.choices(kinds, weights)[0](rng, length))
        while len(text) < config.min_length:
            text += self._word(rng)
        if self._focus and rng.random() < min(0.5, 0.1 + 0.01 * len(self._focus)):
            place = rng.randint(0, min(len(text), config.max_length - 1))
            text = text[:place] + rng.choice(self._focus) + text[place:]
        return text[: config.max_length].strip()

    def _length(self, rng: Random) -> int:
        shortest, longest = self._config.min_length, self._config.max_length
        if rng.random() < 0.06:
            return rng.randint(shortest, longest)
        return min(longest, shortest + int(rng.lognormvariate(1.35, 0.75)))

    def _spelt(self, text: str) -> str:
        if not self._known.issuperset(text):
            text = "".join(char for char in text if char in self._known)
        return " ".join(text.split())

    def _word(self, rng: Random) -> str:
        if self._words and rng.random() >= self._config.rare:
            is_everyday = self._everyday and rng.random() < self._config.everyday
            return (rng.choice(self._everyday) if is_everyday else self._words).draw(rng)
        return rng.choice(self._marks) if rng.random() < 0.1 else "".join(rng.choices(self._han, k=2))

    def _phrase(self, rng: Random, length: int) -> str:
        if length <= 3 and rng.random() < 0.08:
            return self._names.draw(rng)[:1] + "".join(self._word(rng)[0] for _ in range(length - 1))
        text = self._word(rng)
        while len(text) < length:
            text += (" " if rng.random() < 0.04 else "") + self._word(rng)
        return text[: length + 1]

    def _sentence(self, rng: Random, length: int) -> str:
        text = fields.bullet(rng) if rng.random() < 0.15 else ""
        while len(text) < length + 3:
            clause = self._phrase(rng, rng.randint(1, 8))
            chance = rng.random()
            if chance < 0.25:
                extra = fields.value(rng) if chance < 0.18 else self._english_word(rng, rng.randrange(3))
                gap = rng.choice(("", "", "", " "))
                clause = rng.choice((clause + gap + extra + gap, extra + clause))
            if rng.random() < 0.16:
                pair = rng.choice(_PAIRS)
                clause = self._word(rng) + pair[0] + clause + pair[1]
            text += clause + (rng.choice(_STOPS) if rng.random() < 0.75 else "")
        # A line of a paragraph starts and ends anywhere.
        start = rng.choice((0, 0, 0, 1, 2, 3))
        text = text[start : start + length]
        return text[:-1] + rng.choice("。。。，；？！）") if length > 1 and rng.random() < 0.25 else text

    def _field(self, rng: Random, length: int) -> str:
        name = self._phrase(rng, min(length, rng.randint(2, 6)))
        if rng.random() < 0.15:
            opening, closing = rng.choice((("（", "）"), ("(", ")")))
            name += opening + rng.choice((self._word(rng), self._word(rng), " ")) + closing
        name += rng.choice(("：", "：", "：", ":", ":", "", " "))
        if len(name) >= length:
            return name
        return name + rng.choice((self._value, self._value, self._phrase, self._latin))(
            rng, length - len(name)
        )

    def _address(self, rng: Random, length: int) -> str:
        text = ""
        for part in sorted(rng.sample(_ADDRESS_PARTS, min(5, length // 4 + 1)), key=_ADDRESS_PARTS.index):
            text += self._places.draw(rng)[:2] + part
        return text + (f"{rng.randint(1, 999)}{rng.choice('号号室栋')}" if len(text) < length else "")

    def _value(self, rng: Random, length: int) -> str:
        text = fields.value(rng)
        return text + " " + fields.value(rng) if length > len(text) + 8 else text

    def _latin(self, rng: Random, length: int) -> str:
        if rng.random() < 0.1:
            name, host = self._english_word(rng, 0), self._english_word(rng, 0)
            start = rng.choice(
                (f"{name}{fields.number(rng)}@", f"{name}@", "www.", "http://", "https://www.")
            )
            return start + host + rng.choice((".com", ".cn", ".com.cn", ".net", ".org"))
        case = rng.choice((0, 0, 1, 1, 2))
        text = self._english_word(rng, case or rng.randrange(2))
        while len(text) < 1.6 * length:
            word = self._english_word(rng, case) if rng.random() < 0.93 else fields.number(rng)
            text += rng.choice((" ",) * 20 + (", ", ", ", ". ", "-", "/", "'s ", " & ", ": "))
            text += f"({word})" if rng.random() < 0.04 else word
        return text + (rng.choice(".:?,") if rng.random() < 0.25 else "")

    def _english_word(self, rng: Random, case: int) -> str:
        word = self._english.draw(rng)
        if rng.random() < 0.3:  # Made-up words keep the model reading letters, not guessing words.
            other = self._english.draw(rng)
            word = word[: rng.randint(1, 4)] + rng.choice("aeiouyjkqvwxzhg") + other[-rng.randint(1, 4) :]
        return (word, word.capitalize(), word.upper())[case]

    def _own(self, rng: Random) -> str:
        patterns = self._config.patterns
        if patterns and (not self._corpus or rng.random() < 0.5):
            return self._spelt(Xeger(rng).xeger(rng.choice(patterns)))
        line = rng.choice(self._corpus)
        if len(line) <= self._config.max_length:
            return line
        length = self._length(rng)
        start = rng.randint(0, len(line) - length)
        return line[start : start + length].strip()

    def _read_corpus(self, file: Path) -> list[str]:
        text = read_text(file)
        if unknown := sorted({char for char in set(text) - self._known if not char.isspace()}):
            log.warning(
                "%s: %d characters are outside the alphabet or the fonts, and are left out of its lines: %s",
                *(file, len(unknown), "".join(unknown[:40])),
            )
        lines = [spelt for line in text.splitlines() if (spelt := self._spelt(" ".join(line.split())))]
        if not lines:
            raise CrnnError(f"synth.corpus: {file} has no text that the alphabet can spell")
        return lines

    def _check_pattern(self, pattern: str) -> None:
        try:
            re.compile(pattern)
            examples = [Xeger(Random(seed)).xeger(pattern) for seed in range(200)]
        except (re.error, KeyError, ValueError) as error:
            raise CrnnError(
                f"synth.patterns: {pattern} is not a usable regular expression: {error}"
            ) from error
        if unknown := sorted(set("".join(examples)) - self._known):
            raise CrnnError(
                f"synth.patterns: {pattern} makes {''.join(unknown[:20])!r}, which the alphabet or the fonts "
                "lack; narrow the pattern, or change alphabet or synth.fonts"
            )
