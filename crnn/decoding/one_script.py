"""A line is seldom part simplified and part traditional, so its clear characters settle its doubtful ones."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from crnn.decoding.scores import PLAUSIBLE, Scores
from crnn.script import script_of, simplified

_HEAD_START = 0.7  # In characters, for simplified text, which is the commoner.
_PENALTY_A_CHARACTER, _MOST_PENALTY = 2.0, 3.0  # In log-probability. A clear character outweighs it.


def in_one_script(scores: Scores, chars: Sequence[str]) -> Scores:
    """With the other script's forms made less likely, where their twins are plausible too.

    A form with no twin in the running, such as 昇 in a name, would only lose to an unrelated character.
    """
    columns = np.flatnonzero(scores.log_probs.max(0) > PLAUSIBLE)
    seen = [chars[index] for index in scores.classes[columns].tolist()]
    scripts = np.array([script_of(char) for char in seen])
    chances = np.exp(scores.log_probs[:, columns])
    lead = float(chances.sum(0) @ scripts) - _HEAD_START
    if not (is_stray := scripts * lead < 0).any():
        return scores
    forms = Counter(map(simplified, seen))
    is_stray &= [forms[simplified(char)] > 1 for char in seen]
    penalty = min(_MOST_PENALTY, _PENALTY_A_CHARACTER * abs(lead))
    taken = chances[:, is_stray].sum(1, keepdims=True) * -np.expm1(-penalty, dtype=chances.dtype)
    log_probs = scores.log_probs - np.log1p(-taken)
    log_probs[:, columns[is_stray]] -= penalty
    return scores._replace(log_probs=log_probs)
