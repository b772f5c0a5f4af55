"""Which lines a person sees next, and what becomes of their decisions."""

import heapq
import threading
import unicodedata
from collections import Counter
from collections.abc import Sequence
from functools import cache
from itertools import islice
from typing import Any, Literal, NamedTuple

from rapidfuzz.distance import Indel, Levenshtein

from crnn.data.sources.labels import clean_label
from crnn.evaluation.metrics import fold
from crnn.labelling.lines import Lines, PageError, reported_as
from crnn.labelling.store import Decision, Store
from crnn.labelling.suggestions import Suggestions

View = Literal["doubtful", "confident", "confirmed", "skipped", "rejected"]

_CONFIDENT_FROM = 0.9
_NEAR_COPY = 0.75  # Similarity of two texts.
_APART = 3  # Lines between near-copies, where there are others to put there.
_LOOKED_AHEAD = 500


class Change(NamedTuple):
    """`was` is the decision that the person started from, so that another tab's is never overwritten."""

    line: str
    was: Decision
    now: Decision


class Worklist:
    def __init__(self, lines: Lines, store: Store, suggestions: Suggestions) -> None:
        self.lines, self.suggestions, self._store = lines, suggestions, store
        self._lock = threading.Lock()
        self._folded = cache(lambda text: fold(unicodedata.normalize("NFKC", text).casefold()))

    def refresh(self) -> None:
        with self._lock:
            self._store.refresh()

    def progress(self) -> dict[str, Any]:
        counts, total = Counter(self._store.states()), len(self.lines.by_id)
        decided = {state: counts[state] for state in ("confirmed", "skipped", "rejected")}
        return decided | {
            "open": total - sum(decided.values()),
            "total": total,
            "read": len(self.suggestions.made),
            "failure": self.suggestions.failure,
        }

    def next_lines(self, view: View, search: str, shown: Sequence[str], count: int) -> list[str]:
        """A search looks through every line, whatever the view."""
        made, seen = self.suggestions.made, set(shown)
        lines = (line for line in self.lines.by_id if line not in seen)
        if search or view not in ("doubtful", "confident"):
            matches = (
                line
                for line in lines
                if (self._has(line, search) if search else self._store[line].state == view)
            )
            self.suggestions.read(found := list(islice(matches, count)))
            return found
        waiting = [line for line in lines if line in made and self._store[line].state == "open"]
        if view == "confident":
            return heapq.nsmallest(
                count, filter(self._is_confident, waiting), lambda line: made[line].priority
            )
        waiting = heapq.nlargest(_LOOKED_AHEAD, waiting, lambda line: made[line].priority)
        if self.lines.source:
            return waiting[:count]
        return self._spread(waiting, [line for line in shown[-_APART:] if line in made], count)

    def describe(self, line: str) -> dict[str, Any]:
        decision, suggestion = self._store[line], self.suggestions.made.get(line)
        reading = suggestion.text if suggestion else ""
        text = decision.text or self.lines.by_id[line].label or reading
        marked: Sequence[int] = []
        if suggestion and decision.state != "confirmed":
            differences = {min(edit.src_pos, len(text) - 1) for edit in Levenshtein.editops(text, reading)}
            marked = sorted(differences) or suggestion.uncertain
        return {
            "line": line,
            "title": self.lines.title(line),
            "decision": decision,
            "text": text,
            "marked": marked,
            "reading": reading,
            "confidence": suggestion and suggestion.confidence,
            "error": suggestion and suggestion.error,
        }

    def decide(self, changes: Sequence[Change]) -> list[str]:
        """Returns the lines that were left alone, because they were decided elsewhere in the meantime."""
        if any(change.line not in self.lines.by_id for change in changes):
            raise PageError("unknownLine", "the data no longer holds this image")
        with self._lock:
            self._store.refresh()
            stale = [line for line, was, _ in changes if self._store[line] != was]
            self._store.record({line: _cleaned(now) for line, _, now in changes if line not in stale})
        return stale

    def _is_confident(self, line: str) -> bool:
        suggestion = self.suggestions.made[line]
        return bool(suggestion.text) and suggestion.confidence >= _CONFIDENT_FROM and suggestion.priority < 1

    def _has(self, line: str, search: str) -> bool:
        _, label, paths = self.lines.by_id[line]
        suggestion = self.suggestions.made.get(line)
        names = paths or [self.lines.title(line).encode(errors="replace").decode()]
        texts = filter(None, (*names, self._store[line].text, label, suggestion and suggestion.text))
        return any(self._folded(search) in self._folded(text) for text in texts)

    def _spread(self, waiting: list[str], before: list[str], count: int) -> list[str]:
        made, order = self.suggestions.made, list(before)

        def is_fresh(line: str) -> bool:
            similarities = (
                Indel.normalized_similarity(made[line].text, made[other].text) for other in order[-_APART:]
            )
            return max(similarities, default=0) < _NEAR_COPY

        while waiting and len(order) < len(before) + count:
            order.append(next(filter(is_fresh, waiting), waiting[0]))
            waiting.remove(order[-1])
        return order[len(before) :]


def _cleaned(decision: Decision) -> Decision:
    if decision.state != "confirmed":
        return decision
    with reported_as("badLabel"):
        text = clean_label(decision.text)
    if not text:
        raise PageError("emptyLabel", "a label cannot be empty; reject an image that has no text")
    return Decision("confirmed", text)
