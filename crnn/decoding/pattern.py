"""A regular expression as an automaton over the classes. It never backtracks, so it cannot run away."""

import re
import sys
from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import Any

import numpy as np

from crnn.errors import CrnnError

if sys.version_info >= (3, 11):
    from re import _compiler as sre_compile  # type: ignore[attr-defined]
    from re import _parser as sre_parse
else:
    import sre_compile
    import sre_parse

MAX_NODES = 20_000
_MATCH_SECONDS = 0.5
_END = 0

State = frozenset[int]  # The nodes that may take the next character, and _END if the text may stop.


class Pattern:
    """`sets` are masks over the classes: one for each different character set in the expression.

    An automaton cannot check back-references and look-arounds. It lets them pass, and `regex` then decides.
    """

    def __init__(self, expression: str, chars: Sequence[str]) -> None:
        if not isinstance(expression, str):
            raise CrnnError(f"`pattern` is a regular expression as a string, not {type(expression).__name__}")
        self._expression, self._chars = expression, chars
        self.sets: list[np.ndarray] = []
        self._set_numbers: dict[str, int] = {}
        self._nodes: list[tuple[int | None, list[int]]] = [
            (None, [])
        ]  # Its set, if it takes one; what follows.
        self._groups: dict[int, Any] = {}
        self.is_regular = True
        try:
            re.compile(expression)
            parsed = sre_parse.parse(expression)
            self._note_groups(parsed)
            self.start = self._closure([self._sequence(parsed, _END, parsed.state.flags)])
        except (re.error, OverflowError, RecursionError) as error:
            raise CrnnError(
                f"`pattern` {expression[:80]} is not a usable regular expression: {error}"
            ) from None
        self._step = lru_cache(2**16)(self._take)
        self._require_a_match()

    def after(self, state: State, index: int, text: str) -> State | None:
        """`text` ends with the class `index`."""
        state = self._step(state, index)
        return state if state and self._allows(text, partial=True) else None

    def accepts(self, state: State, text: str) -> bool:
        return _END in state and self._allows(text, partial=False)

    def matches(self, classes: Iterable[int]) -> bool:
        state, text = self.start, ""
        for index in classes:
            state, text = self._step(state, index), text + self._chars[index]
        return self.accepts(state, text)

    def sets_after(self, state: State) -> set[int]:
        return {number for node in state if (number := self._nodes[node][0]) is not None}

    def _take(self, state: State, index: int) -> State:
        nodes = (self._nodes[node] for node in state)
        return self._closure(
            after[0] for number, after in nodes if number is not None and self.sets[number][index]
        )

    def _closure(self, nodes: Iterable[int]) -> State:
        seen, waiting = set(), list(nodes)
        while waiting:
            if (node := waiting.pop()) not in seen:
                seen.add(node)
                waiting += self._nodes[node][1] if self._nodes[node][0] is None else []
        return frozenset(node for node in seen if node == _END or self._nodes[node][0] is not None)

    def _allows(self, text: str, partial: bool) -> bool:
        if self.is_regular:
            return True
        import regex

        try:
            return bool(regex.fullmatch(self._expression, text, partial=partial, timeout=_MATCH_SECONDS))
        except TimeoutError:
            raise CrnnError(
                f"`pattern` {self._expression[:80]} takes too long to match; nest fewer repeats"
            ) from None

    def _require_a_match(self) -> None:
        reached, waiting = set(), list(self.start)
        while waiting:
            if (node := waiting.pop()) not in reached:
                reached.add(node)
                number, after = self._nodes[node]
                waiting += after if number is None or self.sets[number].any() else []
        if _END not in reached or self.start == {_END}:
            raise CrnnError(
                f"`pattern` {self._expression[:80]!r} matches no text that the model's characters can spell"
            )

    def _note_groups(self, part: Any) -> None:
        if isinstance(part, tuple) and part and str(part[0]) == "SUBPATTERN":
            self._groups[part[1][0]] = part[1][3]
        for inner in part if isinstance(part, list | tuple | sre_parse.SubPattern) else ():
            self._note_groups(inner)

    def _node(self, number: int | None, after: list[int]) -> int:
        if len(self._nodes) >= MAX_NODES:
            raise CrnnError(
                f"`pattern` {self._expression[:80]} spells out to over {MAX_NODES:,} steps; repeat less"
            )
        self._nodes.append((number, after))
        return len(self._nodes) - 1

    def _sequence(self, items: Any, then: int, flags: int) -> int:
        """Built from the end: the node at which `items` begin, given the one that follows them."""
        then = self._node(None, [then])
        for item in reversed(list(items)):
            then = self._item(item, then, flags)
        return then

    def _item(self, item: Any, then: int, flags: int) -> int:
        kind, value = str(item[0]), item[1]
        if kind in ("LITERAL", "NOT_LITERAL", "ANY", "IN"):
            return self._node(self._set_number(item, flags), [then])
        if kind == "BRANCH":
            return self._node(None, [self._sequence(branch, then, flags) for branch in value[1]])
        if kind == "SUBPATTERN":
            return self._sequence(value[3], then, (flags | value[1]) & ~value[2])
        if kind.endswith("REPEAT"):
            self.is_regular &= kind != "POSSESSIVE_REPEAT"
            return self._repeat(value, then, flags)
        if kind == "AT" and "BOUNDARY" not in str(value):
            return then
        self.is_regular = False
        if kind == "GROUPREF_EXISTS":
            return self._node(None, [self._sequence(branch or [], then, flags) for branch in value[1:]])
        inner = self._groups[value] if kind == "GROUPREF" else value if kind == "ATOMIC_GROUP" else []
        return self._sequence(inner, then, flags)

    def _repeat(self, repeat: Any, then: int, flags: int) -> int:
        (least, most, body), start = repeat, then
        if most == sre_parse.MAXREPEAT:
            start = self._node(None, [then])
            self._nodes[start][1].append(self._sequence(body, start, flags))
        else:
            for _ in range(most - least):
                start = self._node(None, [then, self._sequence(body, start, flags)])
        for _ in range(least):
            start = self._sequence(body, start, flags)
        return start

    def _set_number(self, item: Any, flags: int) -> int:
        name = repr((item, flags))
        if name not in self._set_numbers:
            alone = sre_compile.compile(sre_parse.SubPattern(sre_parse.State(), [item]), flags)
            self._set_numbers[name] = len(self.sets)
            self.sets.append(np.array(list(map(alone.fullmatch, self._chars)), bool))
        return self._set_numbers[name]
