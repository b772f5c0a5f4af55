"""From a line's scores to its text, confidence and character positions."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from crnn.alphabet import Alphabet

_LEAST_RESEMBLANCE = np.log(1e-5)


@dataclass(frozen=True)
class Char:
    """A character and its box, in the original image's pixels."""

    char: str
    confidence: float
    left: int
    right: int
    top: int
    bottom: int


@dataclass(frozen=True)
class Reading:
    """`confidence`, from 0 to 1, estimates the chance that the whole text is right."""

    text: str
    confidence: float
    chars: tuple[Char, ...] = ()
    vertical: bool = False
    several_lines: bool = False


class Path(NamedTuple):
    """The best path: each character with its probability and its centre, in frames."""

    chars: list[str]
    probabilities: np.ndarray
    centres: np.ndarray
    confidence: float


def best_path(log_probs: np.ndarray, alphabet: Alphabet, allowed: np.ndarray | None = None) -> Path:
    """Greedy decoding of (T, C), among the `allowed` classes if given."""
    best = log_probs.argmax(1) if allowed is None else _best_allowed(log_probs, allowed)
    frames = np.arange(len(best))
    chosen = np.exp(log_probs[frames, best])
    starts = np.flatnonzero(np.diff(best, prepend=-1))
    is_char = best[starts] != 0
    peaks = np.maximum.reduceat(chosen, starts)[is_char]
    centres = (np.add.reduceat(chosen * frames, starts) / np.maximum(np.add.reduceat(chosen, starts), 1e-30))[
        is_char
    ]
    centres = np.maximum(centres, starts[is_char])

    # A frame's vote for the class next door only moves a boundary, so it counts as agreement.
    before, after = np.append(0, best[:-1]), np.append(best[1:], 0)
    sides = np.exp(log_probs[frames, np.stack((before, after))]) * np.stack((before != best, after != best))
    sides[1] *= after != before
    # Not so where the frame is a character's only one, or the only blank between doubles.
    decisive = (before != best) & (after != best) & ((best != 0) | (before == after))
    shifts = np.where(decisive, 0, sides.sum(0))
    confidence = float(np.minimum(chosen + shifts, 1).prod())
    chars = [alphabet.chars[index - 1] for index in best[starts][is_char]]
    return Path(chars, np.minimum(peaks, 1), centres, confidence)


def _best_allowed(log_probs: np.ndarray, allowed: np.ndarray) -> np.ndarray:
    """A ruled-out character gives way to an allowed one that resembles it, or else to the blank."""
    scores = log_probs[:, allowed]
    return np.where(scores.max(1) < _LEAST_RESEMBLANCE, 0, allowed[scores.argmax(1)])


def spans(centres: np.ndarray, narrow: np.ndarray, length: int, thickness: int) -> np.ndarray:
    """(L, 2) pixel spans around `centres` on a line of `length`. They meet but never overlap."""
    share = np.where(narrow, 0.5, 1.0)
    meeting = centres[:-1] + np.diff(centres) * share[:-1] / (share[:-1] + share[1:])
    reach = share * thickness * 0.55
    starts = np.maximum(centres - reach, np.append(0, meeting))
    ends = np.minimum(centres + reach, np.append(meeting, length))
    return np.rint(np.stack((starts, ends), 1).clip(0, length)).astype(int)
