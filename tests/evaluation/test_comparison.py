import json
from random import Random

import pytest

from crnn.data.sources import open_source
from crnn.evaluation.analysis import acceptances
from crnn.evaluation.metrics import Score
from crnn.evaluation.outcomes import Outcome
from crnn.evaluation.results import Comparison, Evaluation, sign_test
from tests.drawing import typed


def test_the_sign_test_has_the_binomials_values():
    assert [sign_test(*split) for split in ((0, 0), (5, 0), (1, 9), (4, 4))] == pytest.approx(
        [1, 2 / 32, 22 / 1024, 1]
    )
    assert sign_test(5200, 4800) == pytest.approx(6.6e-5, rel=0.01)


def test_a_threshold_needs_enough_lines_to_show_its_precision():
    def accepted(count):
        return acceptances([Outcome(row, "a", "a", 1 - row / 10**4) for row in range(count)])

    assert not any(accepted(14).values()) and accepted(267)[0.99] is None
    assert accepted(268)[0.99].share == 1 and accepted(2703)[0.999] is None and accepted(2704)[0.999]


def test_two_models_are_compared_and_characters_can_be_left_out(cli, trained, tmp_path):
    texts = [f"编号#{number}" for number in range(1200, 1208)]
    for place, text in enumerate(texts):
        typed(text).save(tmp_path / f"{place}.png")
    rows = "".join(f"{place}.png\t{text.replace('#', '')}\n" for place, text in enumerate(texts))
    (tmp_path / "list.tsv").write_text(rows, encoding="utf-8")
    assert cli("eval", tmp_path / "list.tsv", "--json").json()[0]["accuracy"] == 0
    words = ["eval", tmp_path / "list.tsv", "--ignore", "# ", "--against", trained]
    (figures,) = cli(*words, "--json", "--report", tmp_path / "r.html").json()
    assert (figures["accuracy"], figures["against"]["accuracy"], figures["p_value"]) == (
        1,
        0,
        pytest.approx(2 / 256),
    )
    assert figures["lines_per_second"] > 0 and figures["accept"]["0.99"] is None
    assert "The 8 lines on which they differ" in (tmp_path / "r.html").read_text(encoding="utf-8")
    assert "pretrained is better (p = 0.0078)" in cli(*words).out


def test_planted_label_errors_are_ranked_first_and_every_line_is_reached(cli, trained, lines, tmp_path):
    source, rng, rows = open_source(lines / "train"), Random(0), []
    for row in range(260):
        (tmp_path / f"{row}.png").write_bytes(source.image_bytes(row))
        label = source.label(row)
        wrong = rng.choice([char for char in "0123456789中文识别" if char != label[0]])
        rows.append(f"{row}.png\t{wrong + label[1:] if row % 2 else label}\n")
    (tmp_path / "list.tsv").write_text("".join(rows) + "absent.png\t1\n", encoding="utf-8")
    outputs = ["--predictions", tmp_path / "p.jsonl", "--report", tmp_path / "r.html"]
    cli("eval", tmp_path / "list.tsv", "--checkpoint", trained, *outputs)
    found = [json.loads(row) for row in (tmp_path / "p.jsonl").read_text(encoding="utf-8").splitlines()]
    assert [row["image"] for row in found[:260]] == [str(tmp_path / f"{row}.png") for row in range(260)]
    assert (
        found[0].keys() == {"image", "label", "text", "confidence", "label_doubt"} and "error" in found[260]
    )
    doubted = sorted(range(260), key=lambda row: -found[row]["label_doubt"])[:130]
    assert sum(row % 2 for row in doubted) >= 124
    wrong = sum(row["label"] != row["text"] for row in found)
    assert (tmp_path / "r.html").read_text(encoding="utf-8").count("<article>") == wrong > 100


@pytest.mark.parametrize(
    ("wins", "losses", "verdict"),
    [(9, 1, "one is better"), (1, 9, "other is better"), (8, 2, "The difference may be chance")],
)
def test_the_verdict_names_the_better_model_only_beyond_chance(wins, losses, verdict):
    def evaluation(name, texts):
        return Evaluation(name, [Outcome(row, "a", text, 1) for row, text in enumerate(texts)], Score(), 1)

    # The last two lines are right in both, and wrong in both.
    one = evaluation("one", "a" * wins + "x" * losses + "ax")
    other = evaluation("other", "x" * wins + "a" * losses + "ay")
    found = Comparison(one, other).verdict()
    assert (
        found.startswith(verdict) and f"reads {wins} lines exactly, and the second alone {losses}." in found
    )


def test_labels_and_readings_are_folded_for_the_score_and_written_as_they_are(cli, tmp_path):
    (tmp_path / "elsewhere").mkdir()
    typed("编号A12").save(tmp_path / "elsewhere" / "a.png")
    (tmp_path / "list.tsv").write_text("a.png\t編號 ａ１２\n", encoding="utf-8")
    flags = ["--image-folder", tmp_path / "elsewhere", "--json", "--predictions", tmp_path / "p.jsonl"]
    for more, accuracy in (([], 0), (["--fold"], 1)):
        assert cli("eval", tmp_path / "list.tsv", *flags, *more).json()[0]["accuracy"] == accuracy
        row = json.loads((tmp_path / "p.jsonl").read_bytes())
        assert (row["label"], row["text"].replace(" ", "")) == ("編號 ａ１２", "编号A12")
