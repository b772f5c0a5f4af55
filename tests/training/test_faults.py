"""Mishaps around a run: lost files, damaged logs, changed configs."""

import os
import shutil
import signal
import sys
import time

import numpy as np
import psutil
import pytest
import torch

from crnn import CrnnError
from crnn.data.sources import open_source
from crnn.reading.engines.with_torch import choose_device
from crnn.synth.renderer import Renderer
from crnn.training.ranks import Ranks, gpu_of_rank
from crnn.training.run import Run
from crnn.training.settings import BUNDLED_CONFIGS, load_config


def started(*words):
    return Run(load_config(None, list(map(str, words))), Ranks(torch.device("cpu")), resume=False)


@pytest.fixture
def copy(trained, tmp_path):
    return shutil.copytree(trained, tmp_path / "run")


@pytest.fixture
def listing(lines, tmp_path):
    source = open_source(lines / "val")
    for row in range(60):
        (tmp_path / f"{row}.png").write_bytes(source.image_bytes(row))
    (tmp_path / "list.tsv").write_text(
        "".join(f"{row}.png\t{source.label(row)}\n" for row in range(60)), "utf-8"
    )
    return tmp_path / "list.tsv"


def test_best_is_not_overwritten_when_last_is_gone(cli, copy, trained):
    (copy / "last.pt").unlink()
    result = cli("train", "--resume", f"output={copy}")
    assert result.status == 1 and f"--finetune {copy / 'best.pt'}" in result.err
    assert (copy / "best.pt").read_bytes() == (trained / "best.pt").read_bytes()


def test_zero_bytes_in_the_logs_cost_only_their_rows(cli, copy, metrics):
    rows = (copy / "metrics.jsonl").read_bytes()
    (copy / "metrics.jsonl").write_bytes(rows[:20] + bytes(50) + rows[70:] + bytes(9) + b"\n")
    (copy / "skipped.jsonl").write_bytes(bytes(30) + b"\n")
    assert cli("train", "--resume", f"output={copy}", "train.steps=301").status == 0
    assert [row["step"] for row in metrics(copy, "val")][-2:] == [300, 301]


@pytest.mark.parametrize(("lost", "stops"), [(6, False), (40, True)])
def test_images_that_vanish_stop_the_run_past_three_in_ten(small_run, listing, tmp_path, lost, stops):
    run = started(*small_run, f"data.train={listing}", f"data.val={listing}", f"output={tmp_path / 'run'}")
    for row in range(lost):
        (tmp_path / f"{row}.png").unlink()
    for work in (lambda: run.pools[0], run.validate):
        if stops:
            with pytest.raises(CrnnError, match="40 of 60 lines are now unusable"):
                work()
        else:
            work()
    assert (tmp_path / "run" / "best.pt").exists() != stops


def test_no_copy_of_a_held_out_image_is_trained_on(small_run, listing, tmp_path):
    (tmp_path / "thrice.tsv").write_bytes(listing.read_bytes() * 3)
    data = [f"data.train=[{tmp_path / 'thrice.tsv'}, {listing}]", "data.val=[]", "data.holdout=0.1"]
    datasets = started(*small_run, *data, f"output={tmp_path / 'run'}").datasets
    held = {source.image_bytes(int(row)) for source, rows in datasets.validation.values() for row in rows}
    seen = {feed.source.image_bytes(int(row)) for feed in datasets.feeds for row in feed.rows}
    assert held and held.isdisjoint(seen) and len(held | seen) == 60


def test_a_bug_in_the_renderer_is_not_a_skipped_line(small_run, tmp_path, monkeypatch):
    run = started(
        *small_run, "data.train=synth", "alphabet=digits", "synth.fonts=bundled", f"output={tmp_path}"
    )
    monkeypatch.setattr(Renderer, "line", lambda *_: np.zeros(0)[1])
    with pytest.raises(IndexError):
        run.pools[0]


@pytest.mark.skipif(sys.platform == "win32", reason="uses POSIX signals")
def test_ctrl_c_ends_rendering_quietly(spawn, plain_lines, tmp_path):
    process = spawn("-m", "crnn", "synth", tmp_path / "db", "--count", 10**6, *plain_lines, "data.workers=1")
    while not any(file.stat().st_size > 10**5 for file in tmp_path.rglob("*.mdb")):
        assert process.poll() is None
        time.sleep(0.05)
    assert psutil.Process(process.pid).children()
    os.killpg(process.pid, signal.SIGINT)
    _, err = process.communicate(timeout=60)
    assert (process.returncode, err, list(tmp_path.iterdir())) == (130, "", [])


def test_a_run_outlives_changes_to_a_bundled_file_and_to_defaults(cli, copy, small_run, tmp_path):
    by_path = cli(
        "train",
        "--config",
        BUNDLED_CONFIGS / "finetune.yaml",
        "--resume",
        f"output={copy}",
        "train.steps=301",
    )
    assert by_path.status == 0 and "the run keeps its own" in by_path.err and "finetune.replay" in by_path.err
    (tmp_path / "own.yaml").write_text(f"output: {copy}\ntrain: {{steps: 302}}", encoding="utf-8")
    assert cli("train", "--config", tmp_path / "own.yaml", "--resume").status == 0
    assert load_config(copy / "config.yaml").model.size == "tiny"


def test_the_looks_in_force_are_named(cli, tmp_path):
    result = cli(
        "synth",
        tmp_path / "a.png",
        "--count",
        1,
        "synth.fonts=bundled",
        "alphabet=digits",
        "synth.looks.paper=0.5",
    )
    assert result.err.rstrip().endswith("looks: paper 100%")


def test_ranks_take_the_gpus_from_the_one_named(monkeypatch):
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 4)
    assert [gpu_of_rank(torch.device("cuda:2"), rank, 2).index for rank in (0, 1)] == [2, 3]
    assert gpu_of_rank(torch.device("cuda"), 1, 2).index == 1
    with pytest.raises(CrnnError, match="GPUs 3 to 4"):
        gpu_of_rank(torch.device("cuda:3"), 0, 2)


def test_choosing_a_gpu_makes_no_context(monkeypatch):
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 2)
    monkeypatch.setattr(torch, "zeros", None)
    assert choose_device("cuda:1") == torch.device("cuda:1")
    with pytest.raises(CrnnError, match="finds 2 GPUs"):
        choose_device("cuda:2")
