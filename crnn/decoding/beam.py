"""CTC prefix beam search, under a language model and a pattern if there are any."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, partial
from heapq import heappushpop
from operator import itemgetter
from typing import Any, NamedTuple

import numpy as np

from crnn.alphabet import BLANK
from crnn.decoding.language_model import LanguageModel
from crnn.decoding.pattern import Pattern
from crnn.decoding.scores import PLAUSIBLE, Scores

_RIVALS = 8  # In a frame.
_NEGLIGIBLE = 2e-4  # Of the best prefix's weight.
_HOPELESS = 3e-4  # The same, for an extension that the language model has yet to weigh.
_FORCED_RIVALS, _FORCED_WIDTH = 2, 3
_FEWEST_STATES, _MOST_STATES = 24, 150  # Of a pattern, that a forced search follows at once.
_WORK = 400_000  # Prefixes times frames. A search of a long line narrows towards this.
_BLOCK = 128  # Frames that are prepared at once, to bound memory.

# The blank's chance, each column's, and the columns worth trying in a state of the pattern, likeliest first.
_Frame = tuple[float, Callable[[int], float], Callable[[Any], dict[int, float]]]


class Hypothesis(NamedTuple):
    """`chance` is the network's. `log_weight` has the language model in too."""

    columns: tuple[int, ...]
    chance: float
    log_weight: float


@dataclass(slots=True)
class _Prefix:
    parent: str | None  # A prefix's key is its columns as a string, since a string keeps its hash.
    column: int
    text: str
    state: Any
    factor: float  # The language model's, for the last character.
    log_factors: float  # The same, for all.


# A prefix's weight and key, the weight's parts that end in a blank and in a character, and the prefix.
_Entry = tuple[float, str, float, float, _Prefix]


@dataclass(frozen=True)
class _Pruning:
    """`negligible` and `hopeless` are shares of the best weight.

    With `states`, so many states of the pattern keep `width` prefixes each; once the beam holds `room`, one.
    """

    width: int
    negligible: float = 0
    hopeless: float = 0
    states: int = 0
    room: int = 0

    def kept(self, entries: list[_Entry]) -> dict[str, _Entry]:
        entries.sort(reverse=True)
        if not self.states:
            least = self.negligible * entries[0][0]
            return {entry[1]: entry for entry in entries[: self.width] if entry[0] > least}
        taken, beam = dict[Any, int](), dict[str, _Entry]()
        for entry in entries:
            count = taken.get(state := entry[4].state, 0)
            fits = count < self.width and len(beam) < self.room if count else len(taken) < self.states
            if fits and entry[0]:
                taken[state], beam[entry[1]] = count + 1, entry
        return beam


@dataclass(frozen=True)
class BeamSearch:
    """`chars` has an entry for each class, the blank's included."""

    chars: Sequence[str]
    lm: LanguageModel | None = None
    pattern: Pattern | None = None

    def __call__(self, scores: Scores, width: int, floor: float = PLAUSIBLE) -> list[Hypothesis]:
        """The best first, from the classes within `floor` of each frame's best."""
        leeway = math.exp(min(0, floor - PLAUSIBLE))
        # A pattern may yet rule out all the likelier ones.
        pruning = _Pruning(width, _NEGLIGIBLE * leeway, 0 if self.pattern else _HOPELESS * leeway)
        return self._search(scores, _plausible_frames(scores.log_probs, floor, max(_RIVALS, width)), pruning)

    def forced(self, scores: Scores, width: int = _FORCED_WIDTH) -> list[Hypothesis]:
        """Through every state of the pattern, however unlikely its classes."""
        assert self.pattern
        width *= 1 if self.pattern.is_regular else 4  # A state then does not tell which prefixes can finish.
        room = affordable_width(scores)
        rivals = max(_FORCED_RIVALS, min(width - 1, max(_RIVALS, room // 40)))
        states = min(max(room // 4, _FEWEST_STATES), _MOST_STATES)
        pruning = _Pruning(width, states=states, room=max(width, room))
        return self._search(scores, _forced_frames(scores, self.pattern, rivals), pruning)

    def _search(self, scores: Scores, frames: Iterator[_Frame], pruning: _Pruning) -> list[Hypothesis]:
        empty = _Prefix(None, BLANK, "", self.pattern.start if self.pattern else None, 1.0, 0.0)
        beam, log_scale = {"": (1.0, "", 1.0, 0.0, empty)}, 0.0
        for frame in frames:
            best = next(iter(beam.values()))[0]
            if not 1e-9 < best < 1e50:  # A long line's product would leave the range of a float.
                beam = {k: (w / best, k, b / best, c / best, p) for w, k, b, c, p in beam.values()}
                best, log_scale = 1.0, log_scale + math.log(best)
            blank, _, worth_trying = frame
            # Of what the best prefix can become; a frame's chances need not sum to 1.
            least = pruning.hopeless and pruning.hopeless * best * max(blank, 0, *worth_trying(None).values())
            entries = _staying(beam, frame, least)
            if pruning.states or worth_trying(None):
                entries += [*self._longer(beam, entries, frame, scores.classes, least, pruning)]
            if not (beam := pruning.kept(entries)):
                return []
        return [
            Hypothesis(tuple(map(ord, key)), math.exp(log_weight - end.log_factors), log_weight)
            for weight, key, _, _, end in beam.values()
            if not self.pattern or self.pattern.accepts(end.state, end.text)
            for log_weight in [math.log(weight) + log_scale]
        ]

    def _longer(
        self,
        beam: dict[str, _Entry],
        staying: list[_Entry],
        frame: _Frame,
        classes: np.ndarray,
        least: float,
        pruning: _Pruning,
    ) -> Iterator[_Entry]:
        """The new prefixes that could outlast the pruning."""
        # For the beam, or for each state, a heap of its best weights. The first is the one to beat.
        heaps: dict[Any, list[float]] = defaultdict(lambda: [0.0] * pruning.width)
        for weight, _, _, _, prefix in staying:
            heappushpop(heaps[pruning.states and prefix.state], weight)
        pattern, lm = self.pattern, self.lm
        most = lm.most_factor if lm else 1
        steps: dict[Any, Any] = {}  # By the pattern's state.
        weighed: dict[Any, list[tuple[float, float, int, str, Any, float]]] = {}  # By that and the context.
        for weight, key, in_blank, _, old in beam.values():
            if old.state not in steps:
                steps[old.state] = self._steps(old.state, frame, classes, pruning.states)
            for group, options in steps[old.state]:
                heap, before = heaps[group], old.text[-2:] if lm else ""
                if weight * options[0][0] <= (cutoff := max(least, heap[0] / most)):
                    continue
                # The beam is in order, so a context's first prefix needs the most options.
                if (ranked := weighed.get((old.state, group, before))) is None:
                    ranked = weighed[old.state, group, before] = []
                    for chance, column, char, state in options:
                        if weight * chance <= cutoff:
                            break
                        factor = lm.factor(before, char) if lm else 1.0
                        ranked.append((chance * factor, chance, column, char, state, factor))
                    ranked.sort(reverse=True)
                for gain, chance, column, char, state, factor in ranked:
                    if weight * gain <= heap[0]:
                        break
                    reach = in_blank if column == old.column else weight  # A double needs a blank between.
                    if reach * chance <= least or (longer := key + chr(column)) in beam:
                        continue
                    text = old.text + char
                    if not pattern or pattern.may_begin_with(text):
                        heappushpop(heap, reach * gain)
                        new = _Prefix(key, column, text, state, factor, old.log_factors + math.log(factor))
                        yield reach * gain, longer, 0.0, reach * gain, new

    def _steps(self, state: Any, frame: _Frame, classes: np.ndarray, by_state: int) -> list[tuple[Any, Any]]:
        """Each next column with its chance, character and next state, grouped as the pruning is."""
        groups, after = defaultdict(list), None
        for column, chance in frame[2](state).items():
            index = classes.item(column)
            if not self.pattern or (after := self.pattern.after(state, index)):
                groups[by_state and after].append((chance, column, self.chars[index], after))
        return list(groups.items())


def affordable_width(scores: Scores) -> int:
    return _WORK // max(1, len(scores.log_probs))


def _staying(beam: dict[str, _Entry], frame: _Frame, least: float) -> list[_Entry]:
    """The beam's own prefixes a frame later, with what their parents in the beam add to them."""
    (blank, chance_of, worth_trying), entries = frame, []
    for weight, key, _, in_char, prefix in beam.values():
        in_char *= (chance := chance_of(prefix.column))
        if chance and (parent := beam.get(prefix.parent)):  # type: ignore[arg-type]
            reach = parent[2] if prefix.column == parent[4].column else parent[0]
            if reach * chance > least and prefix.column in worth_trying(parent[4].state):
                in_char += reach * chance * prefix.factor
        entries.append((weight * blank + in_char, key, weight * blank, in_char, prefix))
    return entries


def _plausible_frames(log_probs: np.ndarray, floor: float, most: int) -> Iterator[_Frame]:
    """A run of frames that can only be blank is one step."""
    run = None
    for chances in _chances_above(log_probs, floor):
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


def _chances_above(log_probs: np.ndarray, floor: float) -> Iterator[dict[int, float]]:
    for start in range(0, len(log_probs), _BLOCK):
        block = log_probs[start : start + _BLOCK]
        places = (block > block.max(1, keepdims=True) + floor).ravel().nonzero()[0]
        frames: list[dict[int, float]] = [{} for _ in range(len(block))]
        columns = block.shape[1]
        for place, chance in zip(places.tolist(), np.exp(block.take(places)).tolist(), strict=True):
            frames[place // columns][place % columns] = chance
        yield from frames


def _frame(blank: float, chances: dict[int, float], most: int) -> _Frame:
    tried = dict(sorted(chances.items(), key=itemgetter(1), reverse=True)[:most])
    return blank, lambda column: chances.get(column, 0.0), lambda _: tried


def _forced_frames(scores: Scores, pattern: Pattern, rivals: int) -> Iterator[_Frame]:
    def best_of(block: np.ndarray, number: int) -> list[list[int]]:
        columns = np.flatnonzero(pattern.sets[number][scores.classes])
        if len(columns) <= rivals:
            return [columns.tolist()] * len(block)
        return columns[np.argpartition(block.take(columns, 1), -rivals, 1)[:, -rivals:]].tolist()

    def worth_trying(best: Callable[[int], Any], frame: int, row: np.ndarray, state: Any) -> dict[int, float]:
        columns = {column for number in pattern.sets_after(state) for column in best(number)[frame]}
        return {column: row.item(column) for column in sorted(columns, key=row.item, reverse=True)}

    for start in range(0, len(scores.log_probs), _BLOCK):
        block = scores.log_probs[start : start + _BLOCK]
        best = cache(partial(best_of, block))
        for frame, row in enumerate(np.exp(block, dtype=np.float64)):
            yield row.item(BLANK), row.item, cache(partial(worth_trying, best, frame, row))
