"""CTC prefix beam search, under a language model and a pattern if there are any."""

import heapq
import math
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from crnn.alphabet import BLANK
from crnn.decoding.language_model import LanguageModel
from crnn.decoding.pattern import Pattern
from crnn.decoding.scores import PLAUSIBLE, Scores

_RIVALS = 8  # In a frame.
_NEGLIGIBLE = 2e-4  # Of the best prefix's weight.
_HOPELESS = 3e-4  # The same, for an extension that the language model has yet to weigh.
_FORCED_RIVALS, _FORCED_WIDTH, _FORCED_STATES = 2, 3, 150

# A frame: the blank's chance, each column's, and the columns worth trying in a state of the pattern.
_Frame = tuple[float, Callable[[int], float], Callable[[Any], Sequence[int]]]


class Hypothesis(NamedTuple):
    """`chance` is the network's for these columns, and `factor` the language model's opinion."""

    columns: tuple[int, ...]
    chance: float
    factor: float = 1.0

    @property
    def weight(self) -> float:
        return self.chance * self.factor


@dataclass(slots=True)
class _Prefix:
    text: str
    factor: float
    state: Any
    ending_in_blank: float = 0.0
    ending_in_char: float = 0.0

    @property
    def weight(self) -> float:
        return (self.ending_in_blank + self.ending_in_char) * self.factor


@dataclass(frozen=True)
class BeamSearch:
    """`chars` has an entry for each class, the blank's included."""

    chars: Sequence[str]
    lm: LanguageModel | None = None
    pattern: Pattern | None = None

    def __call__(self, scores: Scores, width: int, floor: float = PLAUSIBLE) -> list[Hypothesis]:
        """The best first, from the classes within `floor` of each frame's best."""
        leeway = math.exp(floor - PLAUSIBLE)

        def prune(prefixes: dict[tuple[int, ...], _Prefix]) -> list[tuple[int, ...]]:
            best = sorted(((prefix.weight, columns) for columns, prefix in prefixes.items()), reverse=True)[
                :width
            ]
            return [columns for weight, columns in best if weight >= _NEGLIGIBLE * leeway * best[0][0]]

        frames = _doubtful_frames(scores.log_probs, floor, max(_RIVALS, width))
        # A pattern may yet rule out all the likelier ones.
        return self._search(scores, frames, prune, 0 if self.pattern else _HOPELESS * leeway)

    def forced(self, scores: Scores, width: int = _FORCED_WIDTH) -> list[Hypothesis]:
        """Through every state of the pattern, however unlikely its classes."""
        assert self.pattern
        width *= 1 if self.pattern.is_regular else 4  # A state then does not tell which prefixes can finish.

        def prune(prefixes: dict[tuple[int, ...], _Prefix]) -> list[tuple[int, ...]]:
            taken, kept = Counter[Any](), []
            for columns in sorted(prefixes, key=lambda columns: -prefixes[columns].weight):
                state = prefixes[columns].state
                if taken[state] < width and (taken[state] or len(taken) < _FORCED_STATES):
                    taken[state] += 1
                    kept.append(columns)
            return kept

        return self._search(
            scores, _forced_frames(scores, self.pattern, max(_FORCED_RIVALS, width - 1)), prune
        )

    def _search(
        self, scores: Scores, frames: Iterator[_Frame], prune: Callable[..., Any], hopeless: float = 0
    ) -> list[Hypothesis]:
        beam = {(): _Prefix("", 1.0, self.pattern.start if self.pattern else True, 1.0)}
        prefixes: dict[tuple[int, ...], _Prefix]
        for blank, chance_of, worth_trying in frames:
            prefixes, least = {}, 0.0
            if hopeless and beam:  # Of what the best prefix can become; a frame's chances need not sum to 1.
                best = next(iter(beam.values()))
                least = hopeless * best.weight * max(blank, *map(chance_of, worth_trying(best.state)), 0)
            for columns, old in beam.items():
                stays = old.ending_in_char * chance_of(columns[-1]) if columns else 0
                total = old.ending_in_blank + old.ending_in_char
                prefixes[columns] = _Prefix(old.text, old.factor, old.state, total * blank, stays)
            for columns, old in beam.items():
                for column in worth_trying(old.state):
                    # A double needs a blank between.
                    reach = old.ending_in_blank + (0 if columns[-1:] == (column,) else old.ending_in_char)
                    if (chance := reach * chance_of(column)) * old.factor <= least:
                        continue
                    longer = (*columns, column)
                    if new := prefixes.get(longer) or self._extended(old, scores.classes[column]):
                        new.ending_in_char += chance
                        prefixes[longer] = new
            beam = {columns: prefixes[columns] for columns in prune(prefixes) if prefixes[columns].weight}
        return [
            Hypothesis(columns, end.ending_in_blank + end.ending_in_char, end.factor)
            for columns, end in beam.items()
            if not self.pattern or self.pattern.accepts(end.state, end.text)
        ]

    def _extended(self, old: _Prefix, index: int) -> _Prefix | None:
        char = self.chars[index]
        state = self.pattern.after(old.state, index, old.text + char) if self.pattern else True
        if not state:
            return None
        return _Prefix(
            old.text + char, old.factor * (self.lm.factor(old.text[-2:], char) if self.lm else 1), state
        )


def _doubtful_frames(log_probs: np.ndarray, floor: float, most: int) -> Iterator[_Frame]:
    """A run of frames that can only be blank is one step."""
    best = log_probs.max(1)
    frames, columns = np.nonzero(log_probs > (best + floor)[:, None])
    rivals: list[dict[int, float]] = [{} for _ in best]
    for frame, column, chance in zip(
        frames.tolist(), columns.tolist(), np.exp(log_probs[frames, columns]).tolist(), strict=True
    ):
        rivals[frame][column] = chance
    run = None
    for chances in rivals:
        blank = chances.pop(BLANK, 0.0)
        if not chances:
            run = blank * (1 if run is None else run)
            continue
        if run is not None:
            yield _frame(run, {}, most)
            run = None
        yield _frame(blank, chances, most)
    if run is not None:
        yield _frame(run, {}, most)


def _frame(blank: float, chances: dict[int, float], most: int) -> _Frame:
    tried = heapq.nlargest(most, chances, key=chances.__getitem__) if len(chances) > most else list(chances)
    return blank, lambda column: chances.get(column, 0.0), lambda _: tried


def _forced_frames(scores: Scores, pattern: Pattern, rivals: int) -> Iterator[_Frame]:
    best_of_sets = []
    for mask in pattern.sets:
        columns = np.flatnonzero(mask[scores.classes])
        count = min(rivals, len(columns))
        order = np.argpartition(-scores.log_probs[:, columns], max(0, count - 1), 1)[:, :count]
        best_of_sets.append(columns[order].tolist())
    for frame, row in enumerate(np.exp(scores.log_probs, dtype=np.float64)):

        def worth_trying(state: Any, frame: int = frame) -> list[int]:
            return list(
                {column for number in pattern.sets_after(state) for column in best_of_sets[number][frame]}
            )

        yield row.item(BLANK), row.item, worth_trying
