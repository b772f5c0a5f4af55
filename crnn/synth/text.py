"""Making up the text of a line."""

import logging
import re
import string
from collections.abc import Callable, Sequence
from pathlib import Path
from random import Random

from rstr.xeger import Xeger

from crnn.alphabet import is_han
from crnn.errors import CrnnError
from crnn.files.alphabets import LOWERED, RAISED, TONES
from crnn.files.text import read_text
from crnn.synth import fields
from crnn.synth.config import SynthConfig
from crnn.synth.words import chinese_words, english_prose, english_words, everyday_words, traditional_only

log = logging.getLogger(__name__)

_STOPS = (*"，，，，，，，、、、、。。。；；：：！？", *",,;:/", "……", "——", "·", "-", "+", "!", "!!", "...")
_PAIRS = '（） （） （） () () “” “” 《》 【】 [] ‘’ 「」 "" <> 〔〕'
_JOINTS = "    ··&.|~-//+"
_NARROW_LETTER = re.compile(r"(l|[ftr](?!.*l))\1?")
_ADDRESS_PARTS = ("省", "市", "区", "县", "镇", "街道", "路", "大道", "村")


class TextSampler:
    """Lines over `chars`. Those in `focus` turn up far more often than their share."""

    def __init__(self, config: SynthConfig, chars: Sequence[str], focus: Sequence[str] = ()) -> None:
        self._config = config
        self._known = frozenset(chars)
        marks = [char for char in chars if not is_han(char) and char != " "]
        self._han = [char for char in chars if is_han(char)] or marks
        self._marks = marks or self._han
        self._simplified = [char for char in self._han if char not in traditional_only()] or self._han
        self._focus = [char for char in focus if char in self._known]
        self._corpus = [line for file in config.corpus for line in self._read_corpus(Path(file))]
        for pattern in config.patterns:
            self._check_pattern(pattern)
        self._words, self._names, self._places = chinese_words(self._known - traditional_only())
        self._everyday = everyday_words(self._known)
        self._english = english_words()

    def draw(self, rng: Random, figures: Callable[[Random], str] | None = None) -> str:
        """`figures` makes what a display or a cell shows, unless the user's own text leaves no room."""
        config = self._config
        has_own = self._corpus or config.patterns
        if has_own and rng.random() < config.own_share and (config.own_share == 1 or not figures):
            return self._own(rng)
        length = self._length(rng)
        kinds = {  # With their odds in a short line and in a long one.
            self._phrase: (44, 10),
            self._sentence: (10, 48),
            self._field: (12, 13),
            self._address: (2, 4),
            self._name: (4, 1),
            self._latin: (6, 13),
            self._mixed: (3, 8),
            self._identifier: (3, 3),
            self._value: (10, 2),
            self._technical: (5, 1),
            self._lone: (9, 0),
            self._filled_in: (2, 6),
            self._dashed: (2, 2),
            self._science: (3, 3) if self._known.issuperset(RAISED + LOWERED) else (0, 0),
            self._pinyin: (2, 2) if self._known.issuperset("".join(TONES.values())) else (0, 0),
        }
        kind = rng.choices(list(kinds), [odds[length >= 10] for odds in kinds.values()])[0]
        text = self._spelt(figures(rng) if figures else kind(rng, length))
        while len(text) < config.min_length:
            text += self._word(rng)
        if self._focus and rng.random() < min(0.5, 0.1 + 0.01 * len(self._focus)):
            place = rng.randint(0, min(len(text), config.max_length - 1))
            text = text[:place] + rng.choice(self._focus) + text[place:]
        return text[: config.max_length].strip()

    def _length(self, rng: Random) -> int:
        shortest, longest = self._config.min_length, self._config.max_length
        if rng.random() < 0.05:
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
        return rng.choice(self._marks) if rng.random() < 0.1 else "".join(rng.choices(self._simplified, k=2))

    def _phrase(self, rng: Random, length: int) -> str:
        text = self._word(rng)
        while len(text) < length:
            text += (rng.choice(_JOINTS) if rng.random() < 0.08 else "") + self._word(rng)
        return text[: length + 1]

    def _name(self, rng: Random, length: int) -> str:
        """Given names are where rare characters turn up."""
        names = (
            self._names.draw(rng)[:1]
            + "".join(rng.choice((rng.choice(self._simplified), self._word(rng)[0])) for _ in range(size))
            for size in rng.choices((1, 2, 2), k=length // 5 + 1)
        )
        return rng.choice("、、 ，").join(names)

    def _lone(self, rng: Random, _length: int) -> str:
        """One or two characters, with no context to lean on."""
        kind, size = rng.random(), rng.choice((1, 1, 1, 2))
        if kind < 0.7:
            return "".join(rng.choice(self._word(rng)) for _ in range(size))
        return fields.digits(rng, size) if kind < 0.85 else "".join(rng.choices(string.ascii_letters, k=size))

    def _filled_in(self, rng: Random, length: int) -> str:
        """A form's sentence, with its blanks filled."""
        if rng.random() < 0.2:
            return re.sub("([年月日])", r" \1 ", fields.date(rng))
        text = ""
        while len(text) < length:
            entry = rng.choice((fields.number, fields.number, fields.value, self._word))(rng)
            text += self._phrase(rng, rng.randint(1, 6)) + rng.choice(("", "", "：")) + f" {entry} "
            text += self._word(rng) + rng.choice(("", "", "，", "。", "；"))
        return text

    def _dashed(self, rng: Random, length: int) -> str:
        """Signs beside the characters that they resemble."""
        text = ""
        while len(text) < length:
            numeral = "".join(rng.choices("一一十十二三", k=rng.randint(1, 2)))
            text += rng.choice((self._word(rng), self._word(rng) + numeral, numeral, fields.number(rng)))
            text += rng.choice(("-", "-", "--", "+", "+", "—", "——", "/", "~", "=", ""))
        return text + rng.choice((self._word(rng), fields.number(rng)))

    def _science(self, rng: Random, length: int) -> str:
        text = ""
        while len(text) < length:
            text += self._word(rng) * (rng.random() < 0.7 or bool(text)) + fields.science(rng)
        return text + self._word(rng) * (rng.random() < 0.5)

    def _pinyin(self, rng: Random, length: int) -> str:
        text = fields.pinyin(rng, 1 + length // 2)
        return rng.choice((text, text, text, f"{self._word(rng)}（{text}）", f"{self._word(rng)} {text}"))

    def _technical(self, rng: Random, _length: int) -> str:
        return fields.measurement(rng) if rng.random() < 0.5 else fields.numbered(rng, self._word(rng))

    def _mixed(self, rng: Random, length: int) -> str:
        """English words inside Chinese, as in manuals."""
        text = ""
        while len(text) < length:
            case = rng.choice((0, 1, 1, 2))
            words = " ".join(self._english_word(rng, case) for _ in range(rng.choice((1, 1, 2, 2, 3))))
            text += self._phrase(rng, rng.randint(1, 4)) + words
        return text + self._word(rng)

    def _identifier(self, rng: Random, length: int) -> str:
        parts = [
            self._english_word(rng, rng.choice((0, 0, 0, 1, 2)))
            if rng.random() < 0.8
            else fields.digits(rng, 2)
            for _ in range(2 + min(3, length // 5))
        ]
        joined = rng.choice(("_", "_", "_", "_", "-", ".", "/", "\\", "")).join(parts)
        return joined + rng.choice(("",) * 12 + (".txt", ".jpg", ".pdf", "()", "[0]", "=1", "#2"))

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
                pair = rng.choice(_PAIRS.split())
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
        if rng.random() < 0.1:  # The mark of a required field, or a box to tick.
            name = rng.choice("*****★☆※□□") + name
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
        if rng.random() < 0.35:
            first = rng.randrange(len(english_prose()))
            return " ".join(english_prose()[first : first + 1 + length // 3])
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
        elif rng.random() < 0.2:  # Doubled narrow letters are what CTC loses.
            word = _NARROW_LETTER.sub(r"\1\1", word, 1)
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
                "%s: %d characters are outside the alphabet or the fonts, and its lines are cut at them: %s",
                *(file, len(unknown), "".join(unknown[:40])),
            )
        # A line ends at such a character: closing the gap would join words that never stand together.
        breaks = dict.fromkeys(map(ord, unknown), "\n")
        lines = [
            spelt
            for line in text.translate(breaks).splitlines()
            if (spelt := self._spelt(" ".join(line.split())))
        ]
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
