"""Where a path's characters lie."""

from typing import NamedTuple

import numpy as np

from crnn.alphabet import BLANK

_REACH = 0.55  # From a full-width character's centre to its edge, in line heights.


class Alignment(NamedTuple):
    """Each character's class, its probability in its best frame, and its centre in frames."""

    classes: np.ndarray
    probabilities: np.ndarray
    centres: np.ndarray


def align(path: np.ndarray, chances: np.ndarray) -> Alignment:
    """`chances` are those of the path's classes, frame by frame."""
    starts = np.flatnonzero(np.diff(path, prepend=-1))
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
