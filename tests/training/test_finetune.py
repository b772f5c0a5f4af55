from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch

from crnn import Recognizer
from crnn.data.sources import open_source
from crnn.decoding.ngrams import count_grams
from crnn.models.description import Decoding
from crnn.reading.engines.with_onnx import OnnxEngine
from crnn.training.fit_decoding import best_beyond_chance, with_fitted_decoding
from crnn.training.ranks import Ranks
from crnn.training.run import Run
from crnn.training.settings import load_config


def test_new_characters_are_added_and_replay_keeps_the_old_ones(
    cli, trained, lines, plain_lines, tmp_path, metrics
):
    new = [*plain_lines, "alphabet=default", "synth.patterns=['[新旧]{2,4}']"]
    cli("synth", tmp_path / "new", "--count", 60, *new)
    data = [f"data.train={tmp_path / 'new'}", f"data.val=[{lines / 'val'}, {tmp_path / 'new'}]"]
    replay = ["synth.fonts=bundled", "synth.looks={clean: 1}", "synth.max_length=6", "finetune.replay=0.5"]
    budget = ["train.steps=150", "train.lr=1e-3", "train.batch_size=16", f"output={tmp_path / 'run'}"]
    result = cli("train", "--finetune", trained / "last.pt", *data, *replay, *budget)
    assert "kept 14 characters, added 2 (新旧), dropped 0" in result.err
    first, *_, last = metrics(tmp_path / "run", "val")
    assert first["step"] == 0 and first["val"]["val"] == metrics(trained, "val")[-1]["val"]["val"]
    assert first["val"]["new"]["accuracy"] == 0
    assert last["val"]["new"]["accuracy"] > 0.85 and last["val"]["val"]["accuracy"] > 0.6

    plain = ["finetune.replay=0", "finetune.blend=0", f"output={tmp_path / 'plain'}"]
    cli("train", "--finetune", trained / "last.pt", *data, *budget, *plain)
    assert metrics(tmp_path / "plain", "val")[-1]["val"]["val"]["accuracy"] < 0.3


def test_a_new_character_is_learnt_from_the_replay_alone(cli, trained, lines, plain_lines, tmp_path):
    (tmp_path / "more.txt").write_text("\n".join("0123456789中文识别雪"), encoding="utf-8")
    replay = ["synth.fonts=bundled", "synth.looks={clean: 1}", "synth.max_length=6", "finetune.replay=0.7"]
    budget = ["train.steps=140", "train.lr=2e-3", "train.batch_size=16", f"output={tmp_path / 'run'}"]
    cli(
        "train",
        "--finetune",
        trained,
        f"data.train={lines / 'val'}",
        f"alphabet={tmp_path / 'more.txt'}",
        *replay,
        *budget,
    )
    cli("synth", tmp_path / "snow", "--count", 10, *plain_lines, "alphabet=default", "synth.patterns=雪中")
    images = [open_source(tmp_path / "snow").image_bytes(row) for row in range(10)]
    assert (
        sum(each.text == "雪中" for each in Recognizer.load(tmp_path / "run" / "best.pt").read(images)) >= 8
    )


def test_the_replay_draws_the_chinese_labels_that_are_trained_on(trained, lines, tmp_path):
    words = [f"finetune.checkpoint={trained}", f"data.train={lines / 'train'}", f"output={tmp_path}"]
    words += ["synth.fonts=bundled", "synth.max_length=5", "synth.traditional=0", "finetune.replay=0.5"]
    run = Run(load_config(None, [*words, "finetune.replay_labels=0.8"]), Ranks(torch.device("cpu")), False)
    stored, _, of_labels = run.datasets.feeds
    trained_on = {stored.source.label(int(row)) for row in stored.rows}
    wanted = {label for label in trained_on if len(label) <= 5 and not label.isdigit()}
    drawn = {run.model.alphabet.decode(of_labels.sample(place, []).classes) for place in range(100)}
    assert len(drawn) > 50 and drawn <= wanted == set(of_labels.texts)
    own, general, labels = run.datasets.weights
    assert general + labels == pytest.approx(own) and labels / own == pytest.approx(0.8 * len(wanted) / 1000)


def test_a_frozen_cnn_stays_as_it_was_and_characters_can_be_dropped(cli, trained, lines, tmp_path, stored):
    options = [
        "finetune.freeze_cnn=true",
        "finetune.add_characters=false",
        "alphabet=digits",
        "train.steps=3",
    ]
    data = ["data.train=synth", "data.holdout=0", "synth.fonts=bundled"]
    result = cli("train", "--finetune", trained / "last.pt", *data, *options, f"output={tmp_path}")
    assert "kept 10 characters, added 0, dropped 4 (中别文识)" in result.err
    before, after = stored(trained)["weights"], stored(tmp_path)["weights"]
    assert {key.startswith("cnn.") for key in before if torch.equal(before[key], after[key])} == {True}
    assert all(torch.equal(before[key], after[key]) for key in before if key.startswith("cnn."))


def test_a_steady_head_spares_absent_characters_and_not_new_ones(cli, trained, plain_lines, tmp_path, stored):
    absent, new = slice(11, 15), 15  # 中文识别, and 雪
    (tmp_path / "more.txt").write_text("\n".join("0123456789中文识别雪"), encoding="utf-8")
    data = [*plain_lines, f"alphabet={tmp_path / 'more.txt'}", "synth.patterns=['[0-9]{3}']"]
    data += ["data.train=synth", "data.holdout=0", "data.pool=1", "finetune.replay=0", "train.steps=1"]

    def head(name, *options):
        cli("train", "--finetune", trained, *data, "train.warmup=0", *options, f"output={tmp_path / name}")
        return stored(tmp_path / name)["weights"]["classifier.weight"]

    start = head("start", "train.lr=1e-12")
    steady, plain = head("steady") - start, head("plain", "finetune.steady_head=false") - start
    assert steady[absent].norm() < 0.3 * plain[absent].norm()
    assert steady[new].any() and torch.equal(steady[new], plain[new])


def test_by_default_no_file_of_a_fine_tune_or_its_export_holds_a_label_or_a_path(
    cli, trained, small_run, lines, tmp_path, stored
):
    result = cli(
        "train", "--finetune", trained, *small_run, "finetune.replay=0", "train.steps=2", f"output={tmp_path}"
    )
    decoding = stored(tmp_path)["decoding"]
    assert tuple(decoding["calibration"]) != Decoding().calibration
    assert decoding["counts"] == {} and f"language model's weight is {decoding['weight']:g}" in result.err
    cli("export", tmp_path / "model.onnx", "--checkpoint", tmp_path)
    private = ["中文", str(tmp_path), str(lines), str(trained), str(Path(torch.__file__).parent)]
    for name in ("best.pt", "last.pt", "model.onnx"):
        assert not [text for text in private if text.encode() in (tmp_path / name).read_bytes()]


def test_the_labels_join_the_language_model_when_asked(cli, trained, small_run, tmp_path, stored):
    words = ["finetune.replay=0", "finetune.lm=true", "train.steps=2", f"output={tmp_path}"]
    cli("train", "--finetune", trained, *small_run, *words)
    decoding = stored(tmp_path)["decoding"]
    assert decoding["counts"]["中文"] > 0 and stored(trained)["decoding"] == vars(Decoding())
    assert cli("train", "--resume", "train.steps=3", f"output={tmp_path}").status == 0
    assert stored(tmp_path)["decoding"]["counts"] == decoding["counts"]
    cli("export", tmp_path / "model.onnx", "--checkpoint", tmp_path / "last.pt", "--keep-counts")
    assert OnnxEngine(tmp_path / "model.onnx").description.decoding == Decoding(
        **stored(tmp_path)["decoding"]
    )


def test_a_language_model_that_misleads_gets_no_weight(trained, small_run, tmp_path):
    words = [*small_run, f"finetune.checkpoint={trained}", f"output={tmp_path}"]
    run = Run(load_config(None, words), Ranks(torch.device("cpu")), resume=False)
    run.stepper.network.head.weight.data *= 0.35  # So that every frame is in some doubt.
    misled = replace(run.model, decoding=Decoding(1, count_grams(["中文识别" * 999], {})))
    assert with_fitted_decoding(misled, run.stepper.network, run.datasets, run.ranks).decoding.weight == 0


@pytest.mark.parametrize(
    ("decoding", "weight"),
    [(Decoding(), 0.9), (Decoding(0.45), 0.45), (Decoding(0, calibration=(0.7, 0.1)), 0)],
)
def test_lines_that_show_no_difference_leave_the_language_models_weight(
    trained, small_run, tmp_path, decoding, weight
):
    words = [*small_run, f"finetune.checkpoint={trained}", "train.val_lines=2", f"output={tmp_path}"]
    run = Run(load_config(None, words), Ranks(torch.device("cpu")), resume=False)
    model = replace(run.model, decoding=decoding)
    assert with_fitted_decoding(model, run.stepper.network, run.datasets, run.ranks).decoding.weight == weight


@pytest.mark.parametrize(
    ("better", "worse", "chosen"), [(0, 0, 0), (2, 0, 0), (3, 0, 1), (12, 9, 0), (20, 9, 1), (0, 9, 0)]
)
def test_another_weight_must_gain_beyond_chance(better, worse, chosen):
    edits = [[1, 0, 1]] * better + [[0, 2, 1]] * worse + [[1, 1, 1]] * 100
    assert best_beyond_chance(np.array(edits)) == chosen
