"""Line accuracy, character error rate and normalised edit distance."""

import operator
from collections.abc import Callable
from dataclasses import dataclass

from rapidfuzz.distance import Levenshtein

from crnn.alphabet import converter

_TO_HALF_WIDTH = {code: code - 0xFEE0 for code in range(0xFF01, 0xFF5F)}


def fold(text: str) -> str:
    """The Fudan benchmark's rules: half width, lower case, simplified, no spaces."""
    return converter("t2s").convert("".join(text.translate(_TO_HALF_WIDTH).lower().split()))


def percent(rate: float, decimals: int = 1) -> str:
    """With more decimals where rounding would claim all or none."""
    for shown in range(decimals, 5):
        if rate in (0, 1) or 0 < round(rate * 100, shown) < 100:
            return f"{rate:.{shown}%}"
    return ">99.9999%" if rate > 0.5 else "<0.0001%"


def normaliser(folded: bool, ignore: str) -> Callable[[str], str]:
    """What a label and a reading go through before they are compared."""
    left_out = dict.fromkeys(map(ord, ignore + (fold(ignore) if folded else "")))
    return lambda text: (fold(text) if folded else text).translate(left_out)


@dataclass
class Score:
    """Sums, so that the scores of parts add up to the whole's."""

    lines: int = 0
    exact: int = 0
    edits: int = 0
    chars: int = 0
    similarity: float = 0

    def add(self, label: str, text: str, readable: bool = True) -> None:
        self.lines += 1
        self.exact += readable and label == text
        self.edits += Levenshtein.distance(label, text)
        self.chars += len(label)
        self.similarity += readable * Levenshtein.normalized_similarity(label, text)

    def __add__(self, other: "Score") -> "Score":
        return Score(*map(operator.add, vars(self).values(), vars(other).values()))

    @property
    def accuracy(self) -> float:
        return self.exact / max(1, self.lines)

    @property
    def standard_error(self) -> float:
        """Of `accuracy`. One more right line and one wrong keep it above 0 on a small set."""
        rate = (self.exact + 1) / (self.lines + 2)
        return (rate * (1 - rate) / max(1, self.lines)) ** 0.5

    @property
    def cer(self) -> float:
        """Edits over label characters, capped at 1."""
        return min(1.0, self.edits / max(1, self.chars))

    @property
    def ned(self) -> float:
        """1 minus the mean of edit distance over the longer length: higher is better."""
        return self.similarity / max(1, self.lines)

    def rates(self) -> dict[str, float]:
        return {"lines": self.lines, "accuracy": self.accuracy, "cer": self.cer, "ned": self.ned}

    def __str__(self) -> str:
        accuracy, cer, ned = (percent(rate, 2) for rate in (self.accuracy, self.cer, self.ned))
        return f"accuracy {accuracy}, CER {cer}, NED {ned} on {self.lines:,} lines"
