"""Which lines a person sees next, and what becomes of their decisions."""

import threading
from collections import Counter
from collections.abc import Collection, Sequence
from typing import Any, Literal, NamedTuple

from rapidfuzz.distance import Indel, Levenshtein

from crnn.data.sources.labels import clean_label
from crnn.errors import CrnnError
from crnn.labelling.images import Images
from crnn.labelling.store import Decision, Store
from crnn.labelling.suggestions import Suggestions

View = Literal["doubtful", "confident", "confirmed", "skipped", "rejected"]

_CONFIDENT_FROM = 0.9
_NEAR_COPY = 0.75  # Similarity of two texts.
_APART = 3  # Lines between near-copies, where there are others to put there.
_LOOKED_AHEAD = 500


class Change(NamedTuple):
    """`was` is what the page showed, so that a second tab cannot overwrite a decision unseen."""

    line: int
    was: Decision
    now: Decision


class Desk:
    def __init__(self, images: Images, store: Store, suggestions: Suggestions) -> None:
        self.images, self.suggestions, self._store = images, suggestions, store
        self._lock = threading.Lock()
        # An image that is listed twice has one row in the output, and so is shown once.
        self._lines = list({name: line for line, name in reversed(list(enumerate(images.names)))}.values())[
            ::-1
        ]
        undecided = {line for line in self._lines if self._decision(line).state in ("open", "skipped")}
        suggestions.start(sorted(undecided), [line for line in self._lines if line not in undecided])

    def progress(self) -> dict[str, Any]:
        counts = Counter(self._decision(line).state for line in self._lines)
        return {
            "total": len(self._lines),
            "read": len(self.suggestions.made),
            "failure": self.suggestions.failure,
            **{state: counts[state] for state in ("open", "confirmed", "skipped", "rejected")},
        }

    def next_lines(self, view: View, search: str, shown: Sequence[int], count: int) -> list[dict[str, Any]]:
        """A search looks through every line, whatever the view."""
        with self._lock:
            self._store.refresh()
        made, seen = self.suggestions.made, set(shown)
        lines = [line for line in self._lines if line not in seen]
        if search:
            lines = [line for line in lines if search.casefold() in self._searched_text(line)]
        elif view in ("doubtful", "confident"):
            lines = [line for line in lines if line in made and self._decision(line).state == "open"]
            lines = list(filter(self._is_confident, lines)) if view == "confident" else lines
            lines.sort(key=lambda line: made[line].urgency, reverse=view == "doubtful")
            if view == "doubtful" and not self.images.is_labelled:
                lines = self._spread(
                    lines[:_LOOKED_AHEAD], [line for line in shown[-_APART:] if line in made], count
                )
        else:
            lines = [line for line in lines if self._decision(line).state == view]
        return [self.describe(line) for line in lines[:count]]

    def describe(self, line: int) -> dict[str, Any]:
        label, decision, suggestion = (
            self.images.label(line),
            self._decision(line),
            self.suggestions.made.get(line),
        )
        reading = suggestion.text if suggestion else ""
        text = decision.text or label or reading
        if text == reading and suggestion:
            marked: Collection[int] = suggestion.doubtful
        else:
            edits = Levenshtein.editops(text, reading) if suggestion else ()
            marked = sorted({min(edit.src_pos, len(text) - 1) for edit in edits})
        return {
            "line": line,
            "title": self.images.title(line),
            "decision": decision,
            "text": text,
            "marked": [] if decision.text else marked,
            "reading": reading,
            "confidence": suggestion and suggestion.confidence,
            "error": suggestion and suggestion.error,
        }

    def decide(self, changes: Sequence[Change]) -> list[int]:
        """All of them or none. Returns the lines that were decided otherwise in the meantime."""
        wanted = {change.line: _cleaned(change.now) for change in changes}
        with self._lock:
            self._store.refresh()
            if stale := [line for line, was, _ in changes if self._decision(line) not in (was, wanted[line])]:
                return stale
            for line in (line for line, decision in wanted.items() if decision.state == "confirmed"):
                self.images.make_listable(line)
            self._store.record({self.images.names[line]: decision for line, decision in wanted.items()})
        return []

    def _decision(self, line: int) -> Decision:
        return self._store[self.images.names[line]]

    def _is_confident(self, line: int) -> bool:
        suggestion = self.suggestions.made[line]
        return bool(suggestion.text) and suggestion.confidence >= _CONFIDENT_FROM and suggestion.urgency < 1

    def _searched_text(self, line: int) -> str:
        suggestion = self.suggestions.made.get(line)
        parts = (
            self.images.title(line),
            self._decision(line).text,
            self.images.label(line),
            suggestion and suggestion.text,
        )
        return "\n".join(filter(None, parts)).casefold()

    def _spread(self, waiting: list[int], before: list[int], count: int) -> list[int]:
        made, order = self.suggestions.made, list(before)

        def is_fresh(line: int) -> bool:
            likeness = (
                Indel.normalized_similarity(made[line].text, made[other].text) for other in order[-_APART:]
            )
            return max(likeness, default=0) < _NEAR_COPY

        while waiting and len(order) < len(before) + count:
            order.append(next(filter(is_fresh, waiting), waiting[0]))
            waiting.remove(order[-1])
        return order[len(before) :]


def _cleaned(decision: Decision) -> Decision:
    if decision.state != "confirmed":
        return Decision(decision.state)
    if not (text := clean_label(decision.text)):
        raise CrnnError("a label cannot be empty; reject an image that has no text")
    return Decision("confirmed", text)
