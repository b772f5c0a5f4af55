"""Whether labels fit their frames."""

import numpy as np


def frames_needed(codes: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """For labels laid end to end. CTC takes a frame a character, and one more between equal neighbours."""
    offsets = np.append(0, np.cumsum(lengths, dtype=np.int64))
    repeats = np.flatnonzero(codes[1:] == codes[:-1]) + 1
    rows = offsets.searchsorted(repeats, side="right") - 1
    return lengths + np.bincount(rows[repeats != offsets[rows]], minlength=len(lengths))
