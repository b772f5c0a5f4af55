import copy
import itertools
import json
import math
import re
from collections import Counter
from contextlib import closing
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from PIL import Image
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from crnn.data.sources import open_source
from crnn.models.checkpoint import load_checkpoint, save_checkpoint
from crnn.training import loop
from crnn.training.ranks import Ranks
from crnn.training.run import Run
from crnn.training.schedule import Position, Schedule
from crnn.training.settings import load_config


def test_a_run_learns_and_eval_agrees_with_its_validation(cli, trained, lines, metrics):
    last = metrics(trained, "val")[-1]
    assert last["step"] == 300 and last["val"]["val"]["accuracy"] > 0.9
    (score,) = cli("eval", lines / "val", "--checkpoint", trained / "last.pt", "--json").json()
    assert score.items() >= last["val"]["val"].items()
    best = cli("eval", lines / "val", "--checkpoint", trained / "best.pt", "--json").json()[0]
    assert best["accuracy"] == max(row["val"]["val"]["accuracy"] for row in metrics(trained, "val"))
    board = EventAccumulator(str(trained / "tensorboard")).Reload()
    assert {each.step: each.value for each in board.Scalars("val/accuracy")} == pytest.approx(
        {row["step"]: row["val"]["val"]["accuracy"] for row in metrics(trained, "val")}
    )
    red, _, blue = np.asarray(Image.open(trained / "curves.png").convert("RGB"), int).transpose(2, 0, 1)
    panels = [panel for half in np.vsplit(abs(red - blue) > 100, 2) for panel in np.hsplit(half, 2)]
    assert all(panel.any(0).mean() > 0.5 for panel in panels)  # A coloured curve runs across each.
    assert [row["guided"] for row in metrics(trained, "loss")[:: len(metrics(trained, "loss")) - 1]] == [
        True,
        False,
    ]


def test_classic_learns_with_the_ctc_loss_alone(cli, plain_lines, tmp_path, metrics, stored):
    cli("synth", tmp_path / "db", "--count", 4, *plain_lines, "synth.patterns=['[0-9中文]{2}']")
    data = [f"data.train={tmp_path / 'db'}", f"data.val={tmp_path / 'db'}", "data.augment=0"]
    sizes = ["train.batch_size=4", "train.steps=120", "model.hidden=64"]
    sizes += ["model.width=32"]  # Or lines that always share a batch are learnt with their padding.
    assert cli("train", "--config", "classic", *data, *sizes, f"output={tmp_path}").status == 0
    assert metrics(tmp_path, "val")[-1]["val"]["db"]["accuracy"] == 1
    assert {row["guided"] for row in metrics(tmp_path, "loss")} == {False}
    assert stored(tmp_path)["network"]["name"] == "classic"


def test_a_new_model_keeps_its_width_scale(cli, small_run, tmp_path):
    words = [*small_run, "model.width_scale=1.5", "train.steps=1", f"output={tmp_path}"]
    assert "keep one" in cli("train", *words, "model.width=64").err
    assert cli("train", *words).status == 0
    preprocess = load_checkpoint(tmp_path).description.preprocess
    assert preprocess(Image.new("L", (200, 64))).shape == (32, 150)
    again = ["--finetune", tmp_path, *words, "model.width_scale=2", f"output={tmp_path / 'again'}"]
    assert "model section is ignored" in cli("train", *again).err


def test_the_quickstart_renders_its_own_validation_database(cli, tmp_path):
    result = cli(
        "train", "--config", "quickstart", "train.steps=2", "data.val.0.count=200", f"output={tmp_path}"
    )
    assert result.out.strip() == str(tmp_path / "best.pt")
    assert "CTC loss: " in result.err and "3,755 characters" in result.err and "\r" not in result.err
    source = open_source(tmp_path / "rendered-val-1.lmdb")
    assert sum(len(source.label(row)) for row in range(200)) / 200 >= 7


def test_a_used_folder_is_left_alone(cli, trained, small_run):
    before = {file: file.read_bytes() for file in trained.iterdir() if file.is_file()}
    result = cli("train", *small_run, "train.steps=1", f"output={trained}")
    assert result.status == 1 and "--resume" in result.err
    assert before == {file: file.read_bytes() for file in before}


def test_unusable_lines_are_counted_and_listed(cli, lines, plain_lines, tmp_path, metrics):
    source, rows = open_source(lines / "val"), []
    for row in range(30):
        (tmp_path / f"{row}.png").write_bytes(source.image_bytes(row))
        rows.append(f"{row}.png\t{source.label(row)}")
    (tmp_path / "junk.png").write_text("junk")
    rows += ["junk.png\t1", "0.png\t雪", f"1.png\t{'1' * 99}"]
    (tmp_path / "list.tsv").write_text("\n".join(rows), encoding="utf-8")
    run = [f"data.train={tmp_path / 'list.tsv'}", "model.size=tiny", "train.epochs=3", "train.batch_size=8"]
    result = cli("train", *run, plain_lines[0], f"output={tmp_path / 'run'}")
    assert "3 skipped" in result.err and "held out" in result.err
    skips = [json.loads(row) for row in (tmp_path / "run" / "skipped.jsonl").read_text("utf-8").splitlines()]
    assert sorted(re.search(r"(?:line |:)(\d+)", skip["where"])[1] for skip in skips) == ["31", "32", "33"]
    assert len({skip["reason"] for skip in skips}) == 3
    losses = metrics(tmp_path / "run", "loss")
    assert losses[-1]["step"] == math.ceil(3 * 28 / 8) and all(math.isfinite(row["loss"]) for row in losses)

    stopped = cli("train", *run, "alphabet=ascii", f"output={tmp_path / 'other'}")
    assert stopped.status == 1 and "outside the alphabet" in stopped.err


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["data.train=null"], "nothing to train on"),
        (["data.val=absent"], "absent"),
        (["--finetune", "absent.pt"], "absent.pt does not exist"),
        (["--resume"], "no run to resume"),
        (["loss.backend=cuda"], "loss.backend"),
        (["train.device=tpu"], "cannot use the device"),
        (["--alphabet", "a.txt"], "alphabet=FILE"),
    ],
)
def test_a_failed_start_is_explained_and_leaves_the_folder_usable(cli, small_run, tmp_path, words, message):
    result = cli("train", *small_run, "train.steps=1", f"output={tmp_path}", *words)
    assert result.status == 1 and message in result.err
    assert cli("train", *small_run, "train.steps=1", "train.val_lines=2", f"output={tmp_path}").status == 0


def started(small_run, folder, *overrides):
    config = load_config(None, [*small_run, f"output={folder}", *overrides])
    return Run(config, Ranks(torch.device("cpu")), resume=False)


def labels_of(pool):
    parts = [part for step in pool.steps for part in step]
    return [
        tuple(label.tolist()) for part in parts for label in part.labels.split(part.label_lengths.tolist())
    ]


def test_an_epoch_shows_every_line_once_in_batches_of_similar_width(small_run, lines, tmp_path):
    run = started(small_run, tmp_path, "data.pool=10")
    pools, source = [run.pools[index] for index in range(5)], open_source(lines / "train")
    expected = [tuple(run.model.alphabet.encode(source.label(row))) for row in range(800)]
    assert Counter(label for pool in pools for label in labels_of(pool)) == Counter(expected)
    batches = [step[0] for pool in pools for step in pool.steps]
    assert sum(batch.widths.sum() for batch in batches) > 0.85 * sum(
        16 * batch.images.shape[3] for batch in batches
    )


@pytest.mark.parametrize("batch_size", [1, 16])
def test_equal_pixels_evens_out_the_steps_and_loses_no_line(small_run, tmp_path, batch_size):
    rendered = ["data.train=synth", "alphabet=default", "synth.fonts=bundled", "data.pool=24"]
    plain, even = (
        started(small_run, tmp_path, *rendered, f"train.batch_size={batch_size}", more).pools[0]
        for more in ("data.equal_pixels=false", "data.equal_pixels=true")
    )
    assert Counter(labels_of(even)) == Counter(labels_of(plain)) and all(even.steps) and len(even.steps) == 24

    def largest_share(pool):
        pixels = [sum(int(part.widths.sum()) for part in step) for step in pool.steps]
        return max(pixels) * len(pixels) / sum(pixels)

    assert batch_size == 1 or largest_share(even) < 1.5 < 3 < largest_share(plain)


def test_a_held_rate_can_be_extended_and_then_decayed():
    def rates(*words):
        schedule = Schedule(load_config(None, ["train.lr=1", "train.warmup=0", *words]), None)
        return [schedule.learning_rate(Position(step)) for step in (0, 50, 80, 90)]

    assert rates("train.steps=100") == pytest.approx([1, 0.5, 0.2, 0.1])
    assert rates("train.steps=100", "train.decay=0.2") == pytest.approx([1, 1, 1, 0.5])
    assert rates("train.steps=200", "train.decay=0.2") == rates("train.steps=91", "train.decay=0") == [1] * 4


def test_the_rate_warms_up_to_its_peak_and_then_falls():
    schedule = Schedule(load_config(None, ["train.lr=2", "train.warmup=0.2", "train.steps=100"]), None)
    rates = [schedule.learning_rate(Position(step)) for step in (0, 9, 19, 60, 99)]
    assert rates == pytest.approx([0.1, 1, 2, 1, 0.025])


def test_a_step_clips_the_gradient_and_moves_the_ema_by_its_share(small_run, tmp_path):
    run = started(small_run, tmp_path, "train.optimizer=adamw", "train.clip=0.01", "train.average=0.9")
    before = copy.deepcopy(run.stepper.network.state_dict())
    run.stepper.step(run.pools[0].steps[0], 1000, 1e-2, guided=False)
    # After one step of AdamW, its first moment is a tenth of the gradient.
    moments = run.stepper.state_dict()["optimizers"][0]["state"].values()
    assert torch.cat([each["exp_avg"].flatten() for each in moments]).norm() == pytest.approx(1e-3, rel=1e-3)
    after = run.stepper.network.state_dict()
    for name, averaged in run.stepper.reading_network().state_dict().items():
        if averaged.is_floating_point():
            assert not torch.equal(before[name], after[name]), name
            torch.testing.assert_close(averaged, 0.9 * before[name] + 0.1 * after[name])


def test_the_gate_learns_which_frames_the_head_calls_blank(small_run, trained, tmp_path):
    start = load_checkpoint(trained)
    model = replace(start.description, spec=replace(start.description.spec, gate=True))
    gate = {"gate.weight": torch.zeros(1, model.spec.features), "gate.bias": torch.zeros(1)}
    save_checkpoint(tmp_path / "gated.pt", model, start.network.state_dict() | gate)
    options = [f"finetune.checkpoint={tmp_path / 'gated.pt'}", "finetune.replay=0", "data.augment=0"]
    run = started(small_run, tmp_path / "run", *options, "data.pool=12")
    *steps, (batch, *_) = run.pools[0].steps
    for step, parts in enumerate(steps):
        run.stepper.step(parts, step, 1e-3, guided=False)
    network = run.stepper.network.eval()
    features = network.features(batch.images.float(), batch.widths)
    is_blank, odds = network.head(features).argmax(2) == 0, network.gate(features)[..., 0]
    assert (odds[is_blank][:, None] > odds[~is_blank]).float().mean() > 0.8  # The area under its ROC curve.


@pytest.mark.parametrize(("has_it", "expected"), [(True, torch.bfloat16), (False, torch.float32)])
def test_auto_precision_follows_the_processor(small_run, tmp_path, monkeypatch, has_it, expected):
    monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: {"avx512_bf16": has_it}, raising=False)
    assert started(small_run, tmp_path, "train.precision=auto").stepper.dtype == expected


def test_sources_are_mixed_by_weight(small_run, lines, tmp_path):
    sources = f"[{{path: {lines / 'train'}, weight: 3}}, {{synth: {{patterns: '中', blank: 0}}}}]"
    run = started(small_run, tmp_path, f"data.train={sources}", "synth.fonts=bundled")
    labels = [label for index in range(3) for label in labels_of(run.pools[index])]
    assert sum(len(label) == 1 for label in labels) == len(labels) / 4


@pytest.mark.parametrize("options", [["train.accumulate=3"], ["loss.backend=portable"]])
def test_accumulation_and_the_back_end_leave_the_gradient_alone(small_run, tmp_path, options):
    gradients = []
    for more in ([], options):
        run = started(small_run, tmp_path, "finetune.freeze_norm=true", *more)
        run.stepper.accumulate(run.pools[0].steps[0], guided=False)
        gradients.append(torch.cat([weight.grad.flatten() for weight in run.stepper.network.parameters()]))
    assert (gradients[0] - gradients[1]).norm() < 1e-3 * gradients[0].norm()


def test_a_run_that_stops_gaining_stops_early(cli, trained, small_run, tmp_path, metrics):
    options = ["train.patience=2", "train.val_every=2", "train.lr=1e-9", "finetune.replay=0"]
    options += ["finetune.freeze_norm=true", "finetune.lm=false"]  # Either could gain at no rate.
    result = cli("train", "--finetune", trained, *small_run, *options, "train.steps=99", f"output={tmp_path}")
    assert "stopped early" in result.err
    assert [row["step"] for row in metrics(tmp_path, "val")] == [0, 2, 4]


def test_mixed_precision_and_minutes_work_on_a_cpu(cli, small_run, tmp_path, metrics):
    options = ["train.precision=bfloat16", "train.minutes=0.02", "train.guided=0", "train.val_lines=2"]
    assert cli("train", *small_run, *options, f"output={tmp_path}").status == 0
    last = metrics(tmp_path, "loss")[-1]
    assert last["seconds"] >= 1.2 and math.isfinite(last["loss"])


def test_validation_does_not_use_up_the_minutes(cli, small_run, tmp_path, metrics, monkeypatch):
    clock = itertools.count()  # Each look at it takes a second, and a validation an hour.
    hours, validate = [], Run.validate
    monkeypatch.setattr(loop, "time", SimpleNamespace(monotonic=lambda: next(clock) + 3600 * len(hours)))

    def slow(run):
        validate(run)
        hours.append(1)
        run.at.validation_seconds = 3600

    monkeypatch.setattr(Run, "validate", slow)
    cli(
        "train",
        *small_run,
        "train.minutes=0.1",
        "train.val_every=2",
        "train.val_lines=2",
        f"output={tmp_path}",
    )
    assert [row["step"] for row in metrics(tmp_path, "val")] == [2, 4, 6]


@pytest.mark.parametrize(
    ("val", "lead", "wins"),
    [
        ("[]", [0.001, 0], True),
        ("[]", [0.5, 0], False),
        ("[]", [0.001, 0.5], False),
        (None, [0.001, 0], False),
    ],
)
def test_on_held_out_lines_a_finished_fine_tuning_loses_only_beyond_chance(
    small_run, trained, tmp_path, val, lead, wins
):
    options = [f"finetune.checkpoint={trained}", "train.steps=1", *([f"data.val={val}"] if val else [])]
    run = started(small_run, tmp_path, *options)
    with closing(run.log):
        run.log.begin(run.at, 0)
        run.validate()
        (tmp_path / "best.pt").unlink()
        run.at.best = bar = [score + more for score, more in zip(run.at.best, lead, strict=True)]
        run.validate()
        assert not (tmp_path / "best.pt").exists()
        run.at.step = 1
        run.validate()
    assert (tmp_path / "best.pt").exists() == wins and run.at.best == bar


@pytest.mark.parametrize(("network", "flipped"), [("modern", range(10, 80)), ("classic", [0])])
def test_only_a_network_that_guesses_polarity_is_shown_the_wrong_one(small_run, tmp_path, network, flipped):
    (feed,) = started(small_run, tmp_path, f"model.name={network}", "data.augment=1").datasets.feeds
    changed = [feed.sample(position, []).pixels for position in range(300)]
    feed.augment = 0
    plain = [feed.sample(position, []).pixels for position in range(300)]
    assert not any(np.array_equal(*pair) for pair in zip(changed[:5], plain, strict=False))
    if network == "modern":
        count = sum((pixels**3).sum() < 0 for pixels in changed)
    else:
        count = sum(np.median(a) * np.median(b) < -0.3 for a, b in zip(changed, plain, strict=True))
    assert count in flipped


def test_the_log_shows_current_mistakes(cli, small_run, tmp_path):
    result = cli("train", *small_run, "train.steps=60", "train.val_every=20", f"output={tmp_path}")
    shown = [line.strip().partition("  ->")[::2] for line in result.err.splitlines() if "  ->" in line]
    assert all(label != text.strip() for label, text in shown) and len({label for label, _ in shown}) > 4
