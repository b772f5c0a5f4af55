import pytest

from crnn.evaluation import analysis
from crnn.evaluation.metrics import Score, fold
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
    lines[:2] = lines[0]._replace(probed=0.5), lines[1]._replace(probed=9)
    assert analysis.wrong_lines(lines) == ([lines[1]], [lines[0]])
    assert analysis.by_length(lines) == [("2", 2, 1), ("3–4", 1, 0)]


def test_lines_of_equal_confidence_are_accepted_together():
    lines = [Outcome(0, "a", text, sure) for text, sure in (("a", 0.9), ("a", 0.8), ("b", 0.8), ("a", 0.1))]
    curve = analysis.acceptance_curve(lines)
    assert [point[:3] for point in curve] == [(0.9, 0.25, 1), (0.8, 0.75, 2 / 3), (0.1, 1, 0.75)]
