"""Search, alignment and confidence behind one object, which demo, eval and validation share."""

import copy
import logging
import re
from collections import defaultdict
from collections.abc import Sequence
from itertools import groupby
from typing import NamedTuple

import numpy as np

from crnn.alphabet import BLANK, Alphabet
from crnn.decoding.alignment import align, forced_path
from crnn.decoding.beam import BeamSearch, Hypothesis, affordable_width
from crnn.decoding.choices import Choices, ChoicesLike
from crnn.decoding.confidence import NEAR_TIE, Uncertainty, calibrated, posteriors
from crnn.decoding.language_model import LanguageModel
from crnn.decoding.pattern import Pattern
from crnn.decoding.scores import Scores
from crnn.errors import CrnnError
from crnn.models.description import Decoding

log = logging.getLogger(__name__)

MAX_ALTERNATIVES = 100
_WIDTH = 8
_WIDE_FLOOR = -16.0  # For alternatives, which are wanted even where they are unlikely.
_EMPTY_WITH_INK = 0.5  # Blank images never reach the network, so an empty text may be a failure to read.
_OVERRULED = 0.75  # The most confidence where the language model went against the network.
_FITS_EASILY = 0.01  # A match this likely beats any that needs an implausible class.


class Decoded(NamedTuple):
    """Each character with its probability and its centre, in frames. `alternatives` begin with the text.

    `score` is raw confidence a character, for comparing views. Breaking a constraint does not lower it.
    """

    chars: list[str]
    probabilities: np.ndarray
    centres: np.ndarray
    confidence: float
    score: float
    alternatives: tuple[tuple[str, float], ...] = ()

    def discounted(self, factor: float) -> "Decoded":
        alternatives = tuple((text, confidence * factor) for text, confidence in self.alternatives)
        return self._replace(confidence=self.confidence * factor, alternatives=alternatives)


class _Candidate(NamedTuple):
    """A text. `columns` are its characters' places in the line's `Scores`, not their classes."""

    chars: Sequence[str]
    columns: Sequence[int]
    confidence: float


class Decoder:
    def __init__(
        self,
        alphabet: Alphabet,
        decoding: Decoding | None = None,
        *,
        allow: str | None = None,
        pattern: str | None = None,
        choices: ChoicesLike | None = None,
        alternatives: int = 0,
    ) -> None:
        if not (isinstance(alternatives, int) and 0 <= alternatives <= MAX_ALTERNATIVES):
            raise CrnnError(f"`alternatives` is a count from 0 to {MAX_ALTERNATIVES}, not {alternatives!r}")
        if pattern is not None and choices is not None:
            raise CrnnError("give `pattern` or `choices`, not both")
        self._chars, self._alternatives = ("", *alphabet.chars), alternatives
        self._allowed = None if allow is None else _classes_of(allow, alphabet)
        self._choices = None if choices is None else Choices(choices, alphabet)
        self._pattern = None if pattern is None else Pattern(pattern, self._chars)
        self._lm = LanguageModel(decoding) if decoding and decoding.weight else None
        self._calibration = (decoding or Decoding()).calibration
        self._search = BeamSearch(self._chars, self._lm, self._pattern)

    def with_alternatives(self, alternatives: int) -> "Decoder":
        other = copy.copy(self)
        other._alternatives = alternatives
        return other

    @property
    def needs_every_class(self) -> bool:
        """As against each frame's likeliest few."""
        return bool(self._allowed is not None or self._choices or self._pattern or self._alternatives)

    def nothing(self) -> Decoded:
        """For an image with no text."""
        confidence = float(not self._choices and (not self._pattern or self._pattern.matches(())))
        return Decoded(
            [], np.zeros(0), np.zeros(0), confidence, 0.0, (("", confidence),)[: self._alternatives]
        )

    def __call__(self, scores: Scores) -> Decoded:
        """The free reading comes first. Then any constraint replaces it, and its characters are aligned."""
        path, best = self._unconstrained(plausible := scores.plausible())
        log_probs, score, ranked = plausible.log_probs, _per_character(best), []
        if self._allowed is not None:
            scores = scores.among(self._allowed)
            log_probs, (path, best) = scores.log_probs, self._unconstrained(scores)
        if self._choices:
            log_probs = self._choices.with_unknown(scores)
            ranked = _ranked_choices(self._choices, log_probs, "".join(best.chars))
        elif self._pattern:
            log_probs, ranked = scores.log_probs, self._ranked_matches(scores)
        if ranked:
            best, path = ranked[0], forced_path(log_probs, ranked[0].columns)
        elif self._choices or self._pattern:  # The line has too few frames for any of them.
            return self.nothing()._replace(confidence=0.0, alternatives=())
        if best.confidence > 0.5:
            score = max(score, _per_character(best))
        if not ranked:
            best = best._replace(confidence=calibrated(best.confidence, self._calibration))
        if not "".join(best.chars).strip():
            best = best._replace(confidence=min(best.confidence, _EMPTY_WITH_INK))
        _, probabilities, centres = align(path, np.exp(log_probs[np.arange(len(path)), path]))
        kept = slice(None) if self._pattern else _inside_spaces(best.chars)
        alternatives = self._alternatives_to(best, ranked, scores) if self._alternatives else ()
        return Decoded(
            list(best.chars[kept]), probabilities[kept], centres[kept], best.confidence, score, alternatives
        )

    def _unconstrained(self, scores: Scores) -> tuple[np.ndarray, _Candidate]:
        """Greedy, but for a search around each near tie that the language model can speak to."""
        path = scores.log_probs.argmax(1)
        uncertainty = Uncertainty.of(scores, path, self._chars)
        for span in uncertainty.chinese_spans(path) if self._lm else ():
            part = scores._replace(log_probs=scores.log_probs[span])
            found = BeamSearch(self._chars, self._lm)(part, _WIDTH, NEAR_TIE)
            if not (ranked := self._ranked(part, found, constrained=False)):
                continue
            confidence = ranked[0].confidence
            if list(ranked[0].columns) != _columns_of(path[span]):
                path[span] = forced_path(part.log_probs, ranked[0].columns)
                confidence = min(confidence, _OVERRULED)
            forgiven = uncertainty.lenient[span].prod() / max(uncertainty.strict[span].prod(), 1e-30)
            uncertainty.lenient[span] = 1
            uncertainty.lenient[span.start] = min(1, confidence * forgiven)
        columns = _columns_of(path)
        return path, _Candidate(self._chars_of(scores, columns), columns, float(uncertainty.lenient.prod()))

    def _ranked_matches(self, scores: Scores) -> list[_Candidate]:
        found = self._search(scores, _WIDTH)
        if not found or found[0].chance < _FITS_EASILY:
            forced = {each.columns: each for each in (*self._search.forced(scores), *found)}
            found = list(forced.values())
        return self._ranked(scores, found, constrained=True)

    def _ranked(self, scores: Scores, found: list[Hypothesis], constrained: bool) -> list[_Candidate]:
        """Best first. Hypotheses that spell one text, outer spaces aside, pool their confidence."""
        found = sorted(found, key=lambda each: -each.log_weight)
        weights = np.exp([each.log_weight - found[0].log_weight for each in found])
        chances = np.array([each.chance for each in found])
        pooled: dict[str, list[_Candidate]] = defaultdict(list)
        for each, confidence in zip(found, posteriors(weights, chances, constrained).tolist(), strict=True):
            chars = self._chars_of(scores, each.columns)
            pooled[self._text(chars)].append(_Candidate(chars, each.columns, confidence))
        merged = (
            same[0]._replace(confidence=sum(each.confidence for each in same)) for same in pooled.values()
        )
        return sorted(merged, key=lambda each: -each.confidence)

    def _alternatives_to(
        self, best: _Candidate, ranked: list[_Candidate], scores: Scores
    ) -> tuple[tuple[str, float], ...]:
        """A wider search finds the others, so that asking for them never changes the text."""
        if not self._choices:
            least = self._alternatives + _WIDTH
            width = min(max(least, affordable_width(scores)), least + self._alternatives)
            found = self._search(scores, width, _WIDE_FLOOR)
            if self._pattern and len(found) < self._alternatives:
                found = self._search.forced(scores, self._alternatives + 1)
            ranked = self._ranked(scores, found, bool(self._pattern))
        text = self._text(best.chars)
        others = [(other, each.confidence) for each in ranked if (other := self._text(each.chars)) != text]
        room = min(1.0, (1 - best.confidence) / (sum(confidence for _, confidence in others) or 1))
        capped = [(other, min(best.confidence, confidence * room)) for other, confidence in others]
        return ((text, best.confidence), *capped)[: self._alternatives]

    def _chars_of(self, scores: Scores, columns: Sequence[int]) -> list[str]:
        return [self._chars[index] for index in scores.classes.take(columns).tolist()] if columns else []

    def _text(self, chars: Sequence[str]) -> str:
        return "".join(chars if self._pattern else chars[_inside_spaces(chars)])


def _ranked_choices(choices: Choices, log_probs: np.ndarray, reading: str) -> list[_Candidate]:
    ranked = choices.rank(log_probs, reading)
    chances = np.exp([likelihood for _, _, likelihood in ranked])
    pairs = zip(ranked, posteriors(chances, chances, constrained=True).tolist(), strict=True)
    return [_Candidate(entry, columns, confidence) for (entry, columns, _), confidence in pairs]


def _columns_of(path: np.ndarray) -> list[int]:
    return [column for column, _ in groupby(path.tolist()) if column != BLANK]


def _per_character(found: _Candidate) -> float:
    """An empty text counts for half, so that a fair reading of another view beats it."""
    is_empty = not "".join(found.chars).strip()
    return found.confidence / 2 if is_empty else found.confidence ** (1 / len(found.chars))


def _inside_spaces(chars: Sequence[str]) -> slice:
    inked = [place for place, char in enumerate(chars) if not char.isspace()]
    return slice(inked[0], inked[-1] + 1) if inked else slice(0)


def _classes_of(allow: str, alphabet: Alphabet) -> np.ndarray:
    if not allow:
        raise CrnnError("`allow` is empty; list the characters, such as 0123456789")
    if missing := alphabet.missing(allow):
        raise CrnnError(f"`allow` has characters that the model does not know: {''.join(missing)}")
    if span := re.search("[a-z]-[a-z]|[A-Z]-[A-Z]|[0-9]-[0-9]", allow):
        log.warning("`allow` takes %s as three characters; for a range, use `pattern=[%s]+`", span[0], allow)
    return np.array([BLANK, *(index for index, char in enumerate(alphabet.chars, 1) if char in allow)])
