"""How much likelier its two predecessors make a Chinese character."""

import os
from dataclasses import dataclass, field
from functools import lru_cache

from crnn.decoding.ngrams import Ngrams, builtin_grams, count_grams
from crnn.errors import CrnnError
from crnn.files.paths import with_home
from crnn.files.text import read_text
from crnn.script import is_han, simplified

DEFAULT_WEIGHT = 0.9
MAX_TEXT_BYTES = 64 * 2**20
# How many unseen followers each seen one stands for (Witten-Bell), in the dictionary and in a user's text.
_BUILTIN_DOUBT, _OWN_DOUBT = 30.0, 2.0
_RAREST = 40.0  # Added to each character's count, or a rare one would gain too much from a word.


@dataclass(frozen=True)
class Decoding:
    """What a checkpoint records. A `weight` of 0 is greedy; `counts` are grams of the user's own text."""

    weight: float = 0.0
    counts: dict[str, int] = field(default_factory=dict, repr=False, hash=False)

    def changed_by(self, lm: str | os.PathLike[str] | None) -> "Decoding":
        """`lm` is none, builtin, or a file of text or words."""
        if lm is None:
            return self
        if lm in ("none", "builtin"):
            return Decoding() if lm == "none" else Decoding(self.weight or DEFAULT_WEIGHT)
        file = with_home(os.fspath(lm))
        if not file.exists():
            raise CrnnError(f"`lm` is none, builtin or a text file, and there is no file {file}")
        if file.stat().st_size > MAX_TEXT_BYTES:
            raise CrnnError(
                f"{file} is over the limit of {MAX_TEXT_BYTES >> 20} MiB for a language model's text"
            )
        text = read_text(file)
        if not any(map(is_han, text)):
            raise CrnnError(
                f"{file} has no Chinese, which is all that `lm` learns; try `choices` or `pattern`"
            )
        return Decoding(self.weight or DEFAULT_WEIGHT, count_grams(text.splitlines(), self.counts))


class LanguageModel:
    """Scores a character against its own frequency, so that rare ones and codes are not punished."""

    def __init__(self, decoding: Decoding) -> None:
        self._weight = decoding.weight
        self._own = Ngrams.of(decoding.counts) if decoding.counts else None
        self.factor = lru_cache(2**17)(self._factor)

    def _factor(self, before: str, char: str) -> float:
        """What the chance of a text is multiplied by for `char`, after its last two characters."""
        if len(char) != 1 or not is_han(char) or not before or not is_han(before[-1]):
            return 1.0
        char, builtin = simplified(char), builtin_grams()
        before = "".join(map(simplified, filter(is_han, before)))
        alone = (builtin[char][0] + _RAREST) / builtin.total
        chance = _smoothed(builtin, before, char, alone, _BUILTIN_DOUBT)
        if self._own:
            chance = _smoothed(self._own, before, char, chance, _OWN_DOUBT)
        return (chance / alone) ** self._weight


def _smoothed(grams: Ngrams, before: str, char: str, chance: float, doubt: float) -> float:
    """`chance`, refined by the last character and then by the last two. After a word's end it stands."""
    for context in (before[-1:], before)[: len(before)]:
        count, followed, kinds = grams[context]
        if not followed:
            break
        unforeseen = max(0, count - followed) + doubt * kinds
        chance = (grams[context + char][0] + unforeseen * chance) / (followed + unforeseen)
    return chance
