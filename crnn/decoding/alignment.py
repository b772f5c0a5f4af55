"""CTC's paths: the likelihood of a text, its best path, and where a path's characters lie."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from crnn.alphabet import BLANK
from crnn.decoding.scores import IMPOSSIBLE

_REACH = 0.55  # From a full-width character's centre to its edge, in line heights.


class Alignment(NamedTuple):
    """Each character's class, its probability in its best frame, and its centre in frames."""

    classes: np.ndarray
    probabilities: np.ndarray
    centres: np.ndarray


def align(path: np.ndarray, chances: np.ndarray) -> Alignment:
    """`chances` are those of the path's classes, frame by frame."""
    starts = np.flatnonzero(path != np.append(-1, path[:-1]))
    peaks = np.minimum(np.maximum.reduceat(chances, starts), 1)
    weights = np.maximum(np.add.reduceat(chances, starts), 1e-30)
    centres = np.maximum(np.add.reduceat(chances * np.arange(len(path)), starts) / weights, starts)
    is_char = path[starts] != BLANK
    return Alignment(path[starts][is_char], peaks[is_char], centres[is_char])


def spans(centres: np.ndarray, narrow: np.ndarray, length: int, thickness: int) -> np.ndarray:
    """(L, 2) pixel spans around `centres` on a line of `length`. They meet but never overlap."""
    share = np.where(narrow, 0.5, 1.0)
    meeting = centres[:-1] + np.diff(centres) * share[:-1] / (share[:-1] + share[1:])
    reach = share * thickness * _REACH
    starts = np.maximum(centres - reach, np.append(0, meeting))
    ends = np.minimum(centres + reach, np.append(meeting, length))
    return np.rint(np.stack((starts, ends), 1).clip(0, length)).astype(int)


def log_likelihoods(log_probs: np.ndarray, labels: Sequence[Sequence[int]]) -> np.ndarray:
    """Of each label, a sequence of columns of `log_probs` (T, K). -inf where it cannot fit."""
    lengths = np.array([len(label) for label in labels])
    columns = np.zeros((lengths.max() + 1, len(labels)), np.intp)  # Column 0 leads, and pads.
    for place, label in enumerate(labels):
        columns[1 : len(label) + 1, place] = label
    used, columns = np.unique(columns, return_inverse=True)
    columns = columns.reshape(-1, len(labels))
    chances = np.exp(np.maximum(log_probs[:, used], IMPOSSIBLE), dtype=np.float64)
    may_follow, inside = columns[2:] != columns[1:-1], np.arange(len(columns))[:, None] <= lengths

    # The chance of having said i characters, and of being on the last of them or on a blank after it.
    on_char, on_blank, scale = np.zeros(columns.shape), np.zeros(columns.shape), np.zeros(len(labels))
    on_blank[0] = 1
    for frame, row in enumerate(chances):
        arriving = on_char[1:] + on_blank[:-1]
        arriving[1:] += on_char[1:-1] * may_follow
        on_blank += on_char
        on_blank *= row[BLANK]
        on_char[1:] = arriving * row[columns[1:]]
        if frame % 4 == 3:  # Before any can underflow.
            on_char *= inside
            largest = np.maximum(np.maximum(on_char, on_blank).max(0), 1e-300)
            on_char /= largest
            on_blank /= largest
            scale += np.log(largest)
    with np.errstate(divide="ignore"):
        return scale + np.log((on_char + on_blank)[lengths, np.arange(len(labels))])


def forced_path(log_probs: np.ndarray, label: Sequence[int]) -> np.ndarray:
    """The likeliest column for each frame, among the paths that spell `label`."""
    states = np.zeros(2 * len(label) + 1, np.intp)
    states[1::2] = label
    leaps = np.where(states[2:] != states[:-2], 0, -np.inf)
    ways = np.full((3, len(states)), -np.inf)  # By staying, stepping and leaping.
    moves, path = np.zeros((len(log_probs), len(states)), np.int8), np.zeros(len(log_probs), np.intp)
    reached = np.where(np.arange(len(states)) == 0, 0, -np.inf)
    for frame, row in enumerate(np.maximum(log_probs.take(states, 1), IMPOSSIBLE)):
        ways[0], ways[1, 1:], ways[2, 2:] = reached, reached[:-1], reached[:-2] + leaps
        moves[frame], reached = ways.argmax(0), ways.max(0) + row
    state = len(states) - 1 - int(len(label) > 0 and reached[-2] > reached[-1])
    for frame in reversed(range(len(path))):
        path[frame] = states[state]
        state -= moves.item(frame, state)
    return path
