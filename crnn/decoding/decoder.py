"""Search, alignment and confidence behind one object, which demo, eval and validation share."""

from typing import NamedTuple

import numpy as np

from crnn.alphabet import BLANK, Alphabet
from crnn.decoding.alignment import align
from crnn.decoding.confidence import path_confidence
from crnn.decoding.search import greedy
from crnn.errors import CrnnError


class Decoded(NamedTuple):
    """Each character with its probability and its centre, in frames."""

    chars: list[str]
    probabilities: np.ndarray
    centres: np.ndarray
    confidence: float


class Decoder:
    def __init__(self, alphabet: Alphabet, allow: str | None = None) -> None:
        self._alphabet = alphabet
        self._allowed = None if allow is None else _classes_of(allow, alphabet)

    def __call__(self, log_probs: np.ndarray) -> Decoded:
        return best_path(log_probs, self._alphabet, self._allowed)


def best_path(log_probs: np.ndarray, alphabet: Alphabet, allowed: np.ndarray | None = None) -> Decoded:
    """Greedy decoding of (T, C), among the `allowed` classes if given."""
    path = greedy(log_probs, allowed)
    classes, probabilities, centres = align(path, np.exp(log_probs[np.arange(len(path)), path]))
    chars = [alphabet.chars[index - 1] for index in classes]
    return Decoded(chars, probabilities, centres, path_confidence(log_probs, path))


def _classes_of(allow: str, alphabet: Alphabet) -> np.ndarray:
    if not allow:
        raise CrnnError("`allow` is empty; list the characters, such as 0123456789")
    if missing := alphabet.missing(allow):
        raise CrnnError(f"`allow` has characters that the model does not know: {''.join(missing)}")
    return np.array([BLANK, *(index for index, char in enumerate(alphabet.chars, 1) if char in allow)])
