"""What an evaluation gives, for one model or for two on the same lines."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from crnn.evaluation.analysis import acceptances
from crnn.evaluation.metrics import Score
from crnn.evaluation.outcomes import Outcome

_SIGNIFICANT = 0.05


@dataclass(frozen=True)
class Evaluation:
    """`score` has `lines`, `accuracy`, `cer` and `ned`. `outcomes` has each line's label and reading."""

    model: str
    outcomes: Sequence[Outcome] = field(repr=False)
    score: Score
    seconds: float
    decoding: Sequence[str] = ()  # The options that it read with, in words.
    comparison: "Comparison | None" = field(default=None, repr=False)

    @property
    def lines_per_second(self) -> float:
        return len(self.outcomes) / self.seconds

    def to_json(self) -> dict[str, Any]:
        """What `crnn eval --json` prints, as plain values."""
        accept = {str(goal): point and point._asdict() for goal, point in acceptances(self.outcomes).items()}
        return (
            self.score.rates() | {"accept": accept} | (self.comparison.figures() if self.comparison else {})
        )

    def __str__(self) -> str:
        if not self.comparison:
            return str(self.score)
        both = (
            f"{each.model}: {each.score}, {each.lines_per_second:.0f} lines/s"
            for each in (self, self.comparison.second)
        )
        return "\n".join([*both, self.comparison.verdict()])


class Comparison:
    def __init__(self, first: Evaluation, second: Evaluation) -> None:
        self.first, self.second = first, second
        pairs = zip(first.outcomes, second.outcomes, strict=True)
        differing = [(one, other) for one, other in pairs if one.text != other.text]
        self.differing = sorted(differing, key=lambda pair: (not pair[1].is_exact, not pair[0].is_exact))
        self.only_first = sum(one.is_exact for one, _ in differing)
        self.only_second = sum(other.is_exact for _, other in differing)
        self.p_value = sign_test(self.only_first, self.only_second)

    def verdict(self) -> str:
        better = self.first if self.only_first > self.only_second else self.second
        judgement = (
            f"{better.model} is better" if self.p_value < _SIGNIFICANT else "The difference may be chance"
        )
        return (
            f"{judgement} (p = {self.p_value:.2g}): the first alone reads {self.only_first:,} lines exactly, "
            f"and the second alone {self.only_second:,}."
        )

    def figures(self) -> dict[str, object]:
        other = self.second.score.rates() | {"lines_per_second": self.second.lines_per_second}
        return {
            "lines_per_second": self.first.lines_per_second,
            "against": other,
            "only_checkpoint": self.only_first,
            "only_against": self.only_second,
            "p_value": self.p_value,
        }


def sign_test(wins: int, losses: int) -> float:
    """McNemar's exact test: the chance of so uneven a split, either way, between equal models."""
    count = wins + losses

    def chance(heads: int) -> float:
        ways = math.lgamma(count + 1) - math.lgamma(heads + 1) - math.lgamma(count - heads + 1)
        return math.exp(ways - count * math.log(2))

    return min(1.0, 2 * sum(map(chance, range(min(wins, losses) + 1))))
