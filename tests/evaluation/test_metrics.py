from random import Random

import pytest

from crnn.evaluation import analysis
from crnn.evaluation.metrics import Score, fold, percent
from crnn.evaluation.outcomes import Outcome


def test_scores_are_sums():
    first, second = Score(), Score()
    first.add("中文识别", "中文识别")
    first.add("abcd", "abx")
    second.add("ab", "abcd")
    second.add("", "", readable=False)
    expected = {"lines": 4, "accuracy": 0.25, "cer": 4 / 10, "ned": (1 + 0.5 + 0.5 + 0) / 4}
    assert (first + second).rates() == pytest.approx(expected)


def test_folding_follows_the_fudan_rules():
    assert fold("Ａb　臺灣 （１）。") == "ab台湾(1)。"


def test_errors_are_traced_to_characters():
    lines = [Outcome(0, "己已己", "已已已", 0.5), Outcome(1, "ab", "b!", 0.95), Outcome(2, "ab", "ab", 0.99)]
    characters, confusions = analysis.character_errors(lines)
    assert characters[0] == ("己", 2, 0) and confusions.most_common(1) == [(("己", "已"), 2)]
    assert analysis.worst_first(lines) == [lines[1], lines[0]]
    assert analysis.by_length(lines) == [("2", 2, 1), ("3–4", 1, 0)]


def test_lines_of_equal_confidence_are_accepted_together():
    lines = [Outcome(0, "a", text, sure) for text, sure in (("a", 0.9), ("a", 0.8), ("b", 0.8), ("a", 0.1))]
    curve = analysis.acceptance_curve(lines)
    assert [point[:3] for point in curve] == [(0.9, 0.25, 1), (0.8, 0.75, 2 / 3), (0.1, 1, 0.75)]


def test_only_all_and_none_show_as_all_and_none():
    rates = (1, 0.9997, 0.99996, 1 - 1e-9, 0.5, 0.0003, 1e-9, 0)
    shown = ["100.0%", "99.97%", "99.996%", ">99.9999%", "50.0%", "0.03%", "<0.0001%", "0.0%"]
    assert list(map(percent, rates)) == shown
    assert "accuracy 99.999%" in str(Score(lines=100_000, exact=99_999))


def test_a_threshold_as_it_is_printed_accepts_the_lines_that_it_promises():
    rng = Random(0)
    lines = [Outcome(row, "a", "a", 1 - rng.random() ** 6) for row in range(500)]
    for point in analysis.acceptance_curve(lines):
        assert sum(line.confidence >= float(f"{point.threshold:.5f}") for line in lines) / 500 == point.share


def test_marks_show_what_was_changed_added_and_dropped():
    assert analysis.marked_reading("中文识别", "中识别") == [("中", False), ("", True), ("识别", False)]
    assert analysis.marked_label("中文识别", "中识别", "!中文认别") == [
        ("中", False),
        ("文识", True),
        ("别", False),
    ]
