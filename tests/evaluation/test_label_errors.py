from random import Random

import pytest

from crnn.evaluation.label_errors import likely_label_errors
from crnn.evaluation.outcomes import Outcome


def simulated(misread, count=2000, mislabelled=0.04):
    """Outcomes, and the rows whose label is wrong. `misread` is a chance, by sureness from 0 to 1."""
    rng, outcomes, planted = Random(0), [], set()
    for row in range(count):
        confidence, is_planted = rng.random(), rng.random() < mislabelled
        label, text = (
            "中问" if is_planted else "中文",
            "中交" if rng.random() < misread(confidence) else "中文",
        )
        outcomes.append(Outcome(row, label, text, (1 + confidence) / 2, probed=20.0 * (label != text)))
        planted |= {row} if is_planted else set()
    return outcomes, planted


@pytest.mark.parametrize(
    ("misread", "least_recall"),
    [(lambda _: 0, 0.95), (lambda sure: (1 - sure) ** 5, 0.35)],
    ids=["good", "fair"],
)
def test_labels_are_blamed_only_as_far_down_as_the_model_is_reliable(misread, least_recall):
    outcomes, planted = simulated(misread)
    listed = {line.row for line in likely_label_errors(outcomes).lines}
    assert len(listed & planted) >= 0.85 * len(listed) and len(listed & planted) >= least_recall * len(
        planted
    )
    overconfident = [line._replace(confidence=line.confidence**0.001) for line in outcomes]
    assert {line.row for line in likely_label_errors(overconfident).lines} == listed


@pytest.mark.parametrize(
    ("misread", "count"),
    [(lambda sure: 1 - sure**2, 2000), (lambda _: 0.3, 2000), (lambda _: 0, 2), (None, 0)],
)
def test_a_model_that_is_not_shown_reliable_blames_nothing(misread, count):
    assert likely_label_errors(simulated(misread, count)[0]) is None


def test_reading_little_or_unsurely_is_no_evidence_against_a_label():
    outcomes, _ = simulated(lambda _: 0, 100, mislabelled=0)
    outcomes += [
        Outcome(100 + len(text), "正品代购", text, 1, probed=50.0) for text in ("", "一", "正品代沟")
    ]
    outcomes.append(Outcome(110, "正品代购", "止品代购", 0.3, probed=50.0))
    assert [line.text for line in likely_label_errors(outcomes).lines] == ["正品代沟"]
