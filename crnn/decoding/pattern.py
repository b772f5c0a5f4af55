"""A regular expression as an automaton over the classes. It never backtracks, so it cannot run away."""

import re
import sys
from collections.abc import Iterable, Sequence
from functools import cache, lru_cache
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
_FREE, _AT_START, _AT_END = -1, -2, -3  # Nodes that take no character. The others hold a set's number.
_CHARACTERS = ("LITERAL", "NOT_LITERAL", "ANY", "IN")
_WORD = sre_parse.parse(r"\w")[0]
# Before Python 3.14, \B does not match in an empty text.
_NOT_BOUNDARY = "" if re.match(r"\B", "") else r"(?!\A(?!(?s:.)))"

State = frozenset[int]  # The nodes that may take the next character, and _END if the text may stop.


class Pattern:
    """`sets` are masks over the classes: one for each different character set in the expression.

    An automaton cannot check back-references and look-arounds. It lets them pass, and `regex` then decides.
    """

    def __init__(self, expression: str, chars: Sequence[str]) -> None:
        if not isinstance(expression, str):
            raise CrnnError(f"`pattern` is a regular expression as a string, not {type(expression).__name__}")
        self._name, self._chars = f"`pattern` {expression[:80]}", chars
        self._singles = np.flatnonzero([len(char) == 1 for char in chars])
        self._joined = "".join(char for char in chars if len(char) == 1)
        self.sets: list[np.ndarray] = []
        self._set_numbers: dict[str, int] = {}
        self._nodes: list[tuple[int, list[int]]] = [(_FREE, [])]  # What each takes, and what follows it.
        self._groups: dict[int, tuple[Any, int]] = {}  # Each one's items and flags.
        self.is_regular, self._is_atomic = True, False
        try:
            re.compile(expression)
            parsed = sre_parse.parse(expression)
            self._note_groups(parsed, parsed.state.flags)
            self.start = self._closure([self._sequence(parsed, _END, parsed.state.flags)], at_start=True)
            self._regex = None if self.is_regular else self._compiled(parsed)
        except (re.error, OverflowError, RecursionError, ValueError) as error:
            raise CrnnError(f"{self._name} is not a usable regular expression: {error}") from None
        # Classes that are in the same sets share their steps.
        self._sets_with = cache(lambda index: bytes(mask.item(index) for mask in self.sets))
        self._step = lru_cache(2**12)(self._take)
        self._require_a_match()

    def after(self, state: State, index: int) -> State:
        """Empty where the class `index` cannot come next."""
        return self._step(state, self._sets_with(index))

    def may_begin_with(self, text: str) -> bool:
        """Where the automaton has let it pass. `regex` rejects some good beginnings of atomic groups."""
        return self.is_regular or self._is_atomic or self._allows(text, partial=True)

    def accepts(self, state: State, text: str) -> bool:
        return _END in state and (self.is_regular or self._allows(text, partial=False))

    def matches(self, classes: Iterable[int]) -> bool:
        state, text = self.start, ""
        for index in classes:
            state, text = self.after(state, index), text + self._chars[index]
        return self.accepts(state, text)

    def sets_after(self, state: State) -> set[int]:
        return {self._nodes[node][0] for node in state if node != _END}

    def _take(self, state: State, is_in: bytes) -> State:
        nodes = (self._nodes[node] for node in state if node != _END)
        return self._closure(after[0] for number, after in nodes if is_in[number])

    def _closure(self, nodes: Iterable[int], at_start: bool = False) -> State:
        """Past an anchor for the end, no character can follow."""
        seen, waiting, state = set(), [(node, False) for node in nodes], set()
        while waiting:
            if (place := waiting.pop()) not in seen:
                seen.add(place)
                (node, at_end), (kind, after) = place, self._nodes[place[0]]
                if node == _END or (kind >= 0 and not at_end):
                    state.add(node)
                elif kind < 0 and (at_start or kind != _AT_START):
                    waiting += [(each, at_end or kind == _AT_END) for each in after]
        return frozenset(state)

    def _allows(self, text: str, partial: bool) -> bool:
        assert self._regex
        try:
            return bool(self._regex.fullmatch(text, partial=partial, timeout=_MATCH_SECONDS))
        except TimeoutError:
            raise CrnnError(f"{self._name} takes too long to match; nest fewer repeats") from None

    def _require_a_match(self) -> None:
        is_in, state, tried = bytes(bool(mask.any()) for mask in self.sets), self.start, set[int]()
        while _END not in (after := self._take(state, is_in)):
            tried |= state
            if not (state := after - tried):
                raise CrnnError(f"{self._name} matches no text that the model's characters can spell")

    def _note_groups(self, part: Any, flags: int) -> None:
        if isinstance(part, tuple) and part and str(part[0]) == "SUBPATTERN":
            flags = sre_compile._combine_flags(flags, *part[1][1:3])
            self._groups[part[1][0]] = part[1][3], flags
        for inner in part if isinstance(part, list | tuple | sre_parse.SubPattern) else ():
            self._note_groups(inner, flags)

    def _node(self, kind: int, after: list[int]) -> int:
        if len(self._nodes) >= MAX_NODES:
            raise CrnnError(f"{self._name} spells out to over {MAX_NODES:,} steps; repeat less")
        self._nodes.append((kind, after))
        return len(self._nodes) - 1

    def _sequence(self, items: Any, then: int, flags: int) -> int:
        """Built from the end: the node at which `items` begin, given the one that follows them."""
        then = self._node(_FREE, [then])
        for item in reversed(list(items)):
            then = self._item(item, then, flags)
        return then

    def _item(self, item: Any, then: int, flags: int) -> int:
        kind, value = str(item[0]), item[1]
        self._is_atomic |= kind in ("ATOMIC_GROUP", "POSSESSIVE_REPEAT")
        if kind in _CHARACTERS:
            return self._node(self._set_number(item, flags), [then])
        if kind == "BRANCH":
            return self._node(_FREE, [self._sequence(branch, then, flags) for branch in value[1]])
        if kind == "SUBPATTERN":
            return self._sequence(value[3], then, sre_compile._combine_flags(flags, *value[1:3]))
        if kind.endswith("REPEAT"):
            self.is_regular &= kind != "POSSESSIVE_REPEAT"
            return self._repeat(value, then, flags)
        if kind == "AT" and "BOUNDARY" not in str(value):
            return self._node(_AT_END if "END" in str(value) else _AT_START, [then])
        self.is_regular = False
        if kind == "GROUPREF_EXISTS":
            return self._node(_FREE, [self._sequence(branch or [], then, flags) for branch in value[1:]])
        if kind == "GROUPREF":
            first = len(self._nodes)
            start = self._sequence(self._groups[value][0], then, self._groups[value][1])
            # The group's anchors held where the group stood, not here.
            self._nodes[first:] = [(max(kind, _FREE), after) for kind, after in self._nodes[first:]]
            return start
        if kind.startswith("ASSERT"):
            self._sequence(value[1], then, flags)  # Unused, but it counts towards the limit.
        return self._sequence(value if kind == "ATOMIC_GROUP" else [], then, flags)

    def _repeat(self, repeat: Any, then: int, flags: int) -> int:
        (least, most, body), start = repeat, then
        if most == sre_parse.MAXREPEAT:
            start = self._node(_FREE, [then])
            self._nodes[start][1].append(self._sequence(body, start, flags))
        else:
            for _ in range(most - least):
                start = self._node(_FREE, [then, self._sequence(body, start, flags)])
        for _ in range(least):
            start = self._sequence(body, start, flags)
        return start

    def _set_number(self, item: Any, flags: int) -> int:
        name = repr((item, flags))
        if name not in self._set_numbers:
            alone = sre_parse.SubPattern(sre_parse.State(), [item])
            runs = sre_parse.SubPattern(
                alone.state, [(sre_parse.MAX_REPEAT, (1, sre_parse.MAXREPEAT, alone))]
            )
            mask = np.zeros(len(self._chars), bool)
            for run in sre_compile.compile(runs, flags).finditer(self._joined):
                mask[self._singles[run.start() : run.end()]] = True
            self._set_numbers[name] = len(self.sets)
            self.sets.append(mask)
        return self._set_numbers[name]

    def _compiled(self, parsed: Any) -> Any:
        import regex

        return regex.compile(self._respelt(parsed, parsed.state.flags))

    def _respelt(self, items: Any, flags: int) -> str:
        """For `regex`, which can match a beginning and can time out, but has its own syntax and sets."""
        return "".join(self._respelt_item(item, flags) for item in items)

    def _respelt_item(self, item: Any, flags: int) -> str:
        kind, value = str(item[0]), item[1]
        if kind in _CHARACTERS:
            return self._ranges(self._set_number(item, flags))
        if kind == "BRANCH":
            return f"(?:{'|'.join(self._respelt(branch, flags) for branch in value[1])})"
        if kind == "SUBPATTERN":
            inner = self._respelt(value[3], sre_compile._combine_flags(flags, *value[1:3]))
            return f"({inner})" if value[0] else f"(?:{inner})"
        if kind.endswith("REPEAT"):
            most = "" if value[1] == sre_parse.MAXREPEAT else value[1]
            manner = {"MAX_REPEAT": "", "MIN_REPEAT": "?", "POSSESSIVE_REPEAT": "+"}[kind]
            return f"(?:{self._respelt(value[2], flags)}){{{value[0]},{most}}}{manner}"
        if kind == "AT" and "BOUNDARY" not in str(value):  # To `regex`, a beginning would end at its \Z.
            return "(?!(?s:.))" if "END" in str(value) else r"\A"
        if kind == "AT":
            word = self._ranges(self._set_number(_WORD, flags))
            boundary = f"(?:(?<={word})(?!{word})|(?<!{word})(?={word}))"
            return f"(?!{boundary}){_NOT_BOUNDARY}" if "NON" in str(value) else boundary
        if kind.startswith("ASSERT"):
            return f"(?{'<' * (value[0] < 0)}{'!' if 'NOT' in kind else '='}{self._respelt(value[1], flags)})"
        if kind == "GROUPREF":
            if flags & re.IGNORECASE:
                raise ValueError(rf"a back-reference cannot ignore case; write (?-i:\{value})")
            return rf"\g<{value}>"
        if kind == "GROUPREF_EXISTS":
            return f"(?({value[0]}){self._respelt(value[1], flags)}|{self._respelt(value[2] or [], flags)})"
        return f"(?>{self._respelt(value, flags)})" if kind == "ATOMIC_GROUP" else "(?!)"

    def _ranges(self, number: int) -> str:
        """The set as it is among our characters. Any other character may fall either way."""
        chars = np.frombuffer(self._joined.encode("utf-32-le", "surrogatepass"), np.uint32)
        order = chars.argsort()
        edges = np.flatnonzero(np.diff(self.sets[number][self._singles][order], prepend=False, append=False))
        ends = zip(chars[order[edges[::2]]], chars[order[edges[1::2] - 1]], strict=True)
        return (
            "[" + "".join(rf"\U{low:08x}-\U{high:08x}" for low, high in ends) + "]" if len(edges) else "(?!)"
        )
