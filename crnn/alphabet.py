"""Text to classes and back, and facts about Chinese characters."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cache

from opencc import OpenCC

from crnn.errors import CrnnError

BLANK = 0


@dataclass(frozen=True, init=False, repr=False)
class Alphabet:
    """Position i is class i + 1, and class 0 is CTC's blank.

    Weights depend on the positions, so entries are never deduplicated, sorted or normalised.
    A repeated character encodes to its last position, as in the toolkits that made such alphabets.
    """

    chars: tuple[str, ...]
    _classes: dict[str, int] = field(compare=False)

    def __init__(self, chars: Iterable[str]) -> None:
        object.__setattr__(self, "chars", tuple(chars))
        object.__setattr__(self, "_classes", {char: i for i, char in enumerate(self.chars, start=1)})

    @property
    def num_classes(self) -> int:
        """The size of a network's output, blank included."""
        return len(self.chars) + 1

    def __len__(self) -> int:
        return len(self.chars)

    def __contains__(self, char: object) -> bool:
        return char in self._classes

    def __repr__(self) -> str:
        return f"Alphabet({len(self)} characters, starting {''.join(self.chars[:10])!r})"

    def encode(self, text: str) -> list[int]:
        try:
            return [self._classes[char] for char in text]
        except KeyError:
            absent = ", ".join(map(describe_char, self.missing(text)))
            raise CrnnError(f"{text!r} has characters outside the alphabet: {absent}") from None

    def decode(self, classes: Iterable[int]) -> str:
        """The text of `classes`. Blanks give nothing; merging repeats is the decoder's job."""
        chars = []
        for number in classes:
            if not 0 <= number < self.num_classes:
                raise CrnnError(f"class {number} is outside an alphabet of {self.num_classes} classes")
            if number != BLANK:
                chars.append(self.chars[number - 1])
        return "".join(chars)

    def missing(self, text: Iterable[str]) -> list[str]:
        """The characters of `text` that have no class, each once, in order of appearance."""
        return [char for char in dict.fromkeys(text) if char not in self._classes]

    def extended(self, chars: Iterable[str]) -> "Alphabet":
        """This alphabet with the absent ones of `chars` appended, so that every class keeps its place."""
        return Alphabet([*self.chars, *self.missing(chars)])


def describe_char(char: str) -> str:
    """A character with its code point, since many are invisible or look alike."""
    code = f"U+{ord(char):04X}"
    return f"'{char}' ({code})" if char.isprintable() else code


def is_han(char: str) -> bool:
    return "\u3400" <= char <= "\u9fff" or char >= "\U00020000"


@cache
def converter(standard: str) -> OpenCC:
    return OpenCC(standard)


@cache
def simplified(char: str) -> str:
    """One character for one, whatever stands around it."""
    return converter("t2s").convert(char)[0] if is_han(char) else char
