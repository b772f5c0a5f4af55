"""How much likelier its two predecessors make a Chinese character."""

import os
import re
from dataclasses import replace
from functools import cache, cached_property, lru_cache

from crnn.alphabet import is_han, simplified
from crnn.decoding.ngrams import Ngrams, builtin_grams, count_grams
from crnn.errors import CrnnError
from crnn.files.paths import with_home
from crnn.files.text import lines_of, read_text
from crnn.models.description import Decoding

DEFAULT_WEIGHT = 0.9
MAX_TEXT_BYTES = 64 * 2**20
# How many unseen followers each seen one stands for (Witten-Bell), in the dictionary and in a user's text.
_BUILTIN_SMOOTHING, _OWN_SMOOTHING = 30.0, 2.0
_RAREST = 40.0  # Added to each character's count, or a rare one would gain too much from a word.
_HAN = re.compile("[\u3400-\u9fff\U00020000-\U0010ffff]")


def with_lm(decoding: Decoding, lm: str | os.PathLike[str] | None) -> Decoding:
    """`lm` is none, builtin, or a file of text or words."""
    if lm is None:
        return decoding
    weight = decoding.weight or DEFAULT_WEIGHT
    if lm in ("none", "builtin"):
        return replace(decoding, weight=0 if lm == "none" else weight, counts={})
    file = with_home(os.fspath(lm))
    if not file.exists():
        raise CrnnError(f"`lm` is none, builtin or a text file, and there is no file {file}")
    text = read_text(file, MAX_TEXT_BYTES)
    if not _HAN.search(text):
        raise CrnnError(f"{file} has no Chinese, which is all that `lm` learns; try `choices` or `pattern`")
    return replace(decoding, weight=weight, counts=count_grams(lines_of(text), decoding.counts))


class LanguageModel:
    """Scores a character against its own frequency, so that rare ones and codes are not punished."""

    def __init__(self, decoding: Decoding) -> None:
        self._weight = decoding.weight
        self._own = [(Ngrams.of(decoding.counts), _OWN_SMOOTHING)] if decoding.counts else []
        self.factor, self._contexts = lru_cache(2**17)(self._factor), lru_cache(2**14)(self._contexts_of)

    @cached_property
    def most_factor(self) -> float:
        """No `factor` is larger, since no chance is over 1."""
        return (builtin_grams().total / _RAREST) ** self._weight

    def _factor(self, before: str, char: str) -> float:
        """What the chance of a text is multiplied by for `char`, after its last two characters."""
        if len(char) != 1 or not is_han(char) or not (contexts := self._contexts(before)):
            return 1.0
        char = simplified(char)
        chance = alone = _chance_alone(char)
        for grams, row, followed, unforeseen in contexts:
            chance = (grams.count(grams.after(row, char)) + unforeseen * chance) / (followed + unforeseen)
        return (chance / alone) ** self._weight

    def _contexts_of(self, before: str) -> list[tuple[Ngrams, int, float, float]]:
        """The last character and then the last two, as far as anything was seen to follow them."""
        if not before or not is_han(before[-1]):
            return []
        chars, contexts = [simplified(char) for char in before if is_han(char)], []
        for grams, smoothing in ((builtin_grams(), _BUILTIN_SMOOTHING), *self._own):
            for size in range(1, len(chars) + 1):
                if (row := grams.row_of(chars[-size:])) is None:
                    break
                count, followed, kinds = grams.figures(row)
                if not kinds:
                    break
                contexts.append((grams, row, followed, max(0, count - followed) + smoothing * kinds))
        return contexts


@cache
def _chance_alone(char: str) -> float:
    builtin = builtin_grams()
    return (builtin.count(builtin.row_of(char)) + _RAREST) / builtin.total
