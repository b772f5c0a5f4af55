"""Rewriting lines in traditional characters."""

from collections.abc import Callable, Sequence
from functools import cache
from random import Random

from crnn.alphabet import converter, is_han
from crnn.files.alphabets import load_alphabet

_STANDARDS = {"s2tw": 0.8, "s2hk": 0.08, "s2t": 0.12}  # Taiwan's forms, Hong Kong's, and older print's.
_RARE_LINES, _MIXED_LINES = 0.3, 0.15
_QUOTES = str.maketrans("“”‘’", "「」『』")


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
