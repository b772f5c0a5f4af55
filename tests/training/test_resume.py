"""Stopping, killing and starving real training processes."""

import os
import shlex
import signal
import sys
import time
from random import Random

import psutil
import pytest
import torch

from crnn.training.ranks import Ranks
from crnn.training.run import Run
from crnn.training.settings import load_config

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="uses POSIX signals")
ONE_THREAD = {"OMP_NUM_THREADS": "1"}


@pytest.fixture(scope="module")
def recipe(small_run, lines):
    """Stored and rendered lines, augmentation, the guided start, sampling and averaging: all with a state."""
    data = [f"data.train=[{lines / 'train'}, synth]", "synth.fonts=bundled", "synth.max_length=8"]
    return [
        *small_run,
        *data,
        "model.hidden=32",
        "train.batch_size=6",
        "train.steps=60",
        "train.average=0.9",
        "train.sampled=0.5",
        "train.val_every=10",
        "train.val_lines=8",
    ]


@pytest.fixture(scope="module")
def undisturbed(spawn, recipe, tmp_path_factory, stored):
    folder = tmp_path_factory.mktemp("undisturbed")
    _, err = spawn("train.py", *recipe, f"output={folder}", env=ONE_THREAD).communicate()
    assert stored(folder)["training"]["position"]["step"] == 60, err
    return stored(folder)["weights"]


@pytest.mark.parametrize(("number", "workers"), [(signal.SIGINT, 0), (signal.SIGTERM, 2)])
def test_a_stopped_run_resumes_bit_for_bit(
    spawn, recipe, undisturbed, tmp_path, stored, wait_for_step, number, workers
):
    process = spawn(
        "train.py", *recipe, f"data.workers={workers}", f"output={tmp_path / 'a b'}", env=ONE_THREAD
    )
    wait_for_step(process, tmp_path / "a b", 10)
    os.killpg(process.pid, number)
    _, err = process.communicate()
    assert process.returncode == 128 + number and "Traceback" not in err
    assert 10 <= stored(tmp_path / "a b")["training"]["position"]["step"] < 60

    python, *command = shlex.split(err.splitlines()[-1])
    assert python == "python"
    spawn(*command, env=ONE_THREAD).communicate()
    torch.testing.assert_close(stored(tmp_path / "a b")["weights"], undisturbed, rtol=0, atol=0)


def test_kills_at_random_moments_lose_only_the_last_steps(
    spawn, recipe, undisturbed, tmp_path, stored, metrics, wait_for_step
):
    rng, words = Random(0), [*recipe, "train.save_minutes=1e-9", f"output={tmp_path}"]
    for step in (1, 20, 40):
        process = spawn("train.py", *words, env=ONE_THREAD)
        wait_for_step(process, tmp_path, step)
        time.sleep(rng.uniform(0, 0.4))
        process.kill()
        process.communicate()
        assert stored(tmp_path)["training"]["position"]["step"] >= metrics(tmp_path, "loss")[-1]["step"] - 1
        words = ["--resume", f"output={tmp_path}"]
    spawn("train.py", *words, env=ONE_THREAD).communicate()
    torch.testing.assert_close(stored(tmp_path)["weights"], undisturbed, rtol=0, atol=0)
    assert [row["step"] for row in metrics(tmp_path, "val")] == [10, 20, 30, 40, 50, 60]


def test_a_second_run_is_kept_out_and_a_dead_worker_is_named(spawn, cli, small_run, tmp_path, wait_for_step):
    process = spawn(
        "train.py", *small_run, "data.workers=1", "train.minutes=3", f"output={tmp_path}", env=ONE_THREAD
    )
    wait_for_step(process, tmp_path, 1)
    assert "another run is using" in cli("train", "--resume", f"output={tmp_path}").err
    for worker in psutil.Process(process.pid).children(recursive=True):
        worker.kill()
    _, err = process.communicate(timeout=60)
    assert process.returncode == 1 and "worker died" in err and "--shm-size" in err and "Traceback" not in err


def test_spawned_workers_give_the_same_run(spawn, recipe, undisturbed, tmp_path, stored):
    script = "import multiprocessing as m; m.set_start_method('spawn'); from crnn.cli import main; main()"
    _, err = spawn(
        "-c", script, "train", *recipe, "data.workers=1", f"output={tmp_path}", env=ONE_THREAD
    ).communicate()
    assert "Traceback" not in err
    torch.testing.assert_close(stored(tmp_path)["weights"], undisturbed, rtol=0, atol=0)


def test_a_failed_write_leaves_the_last_checkpoint(spawn, cli, small_run, tmp_path, stored):
    cli("train", *small_run, "train.steps=1", f"output={tmp_path}")
    limit = (
        "import resource as r; r.setrlimit(r.RLIMIT_FSIZE, (10**6, 10**6)); from crnn.cli import main; main()"
    )
    _, err = spawn("-c", limit, "train", "--resume", "train.steps=3", f"output={tmp_path}").communicate()
    assert "cannot write" in err and "Traceback" not in err
    assert stored(tmp_path)["training"]["position"]["step"] == 1 and stored(tmp_path, "best.pt")["weights"]
    assert not list(tmp_path.glob(".*partial*"))


def test_a_contradicting_config_is_refused_by_key(cli, trained):
    result = cli("train", "--resume", f"output={trained}", "train.lr=0.5", "seed=4", "data.workers=1")
    assert result.status == 1 and "train.lr: the run has 0.003, not 0.5" in result.err
    assert "seed" in result.err and "data.workers" not in result.err


def test_a_fine_tuning_run_resumes_with_a_longer_budget(cli, trained, small_run, tmp_path, stored):
    words = [*small_run, "finetune.replay=0", f"output={tmp_path}"]
    cli("train", "--finetune", trained, *words, "train.steps=2")
    assert cli("train", "--config", "finetune", "--resume", *words, "train.steps=4").status == 0
    assert stored(tmp_path)["training"]["position"]["step"] == 4


def test_a_step_that_is_not_finite_changes_nothing(small_run, tmp_path):
    run = Run(load_config(None, [*small_run, f"output={tmp_path}"]), Ranks(torch.device("cpu")), resume=False)
    (good,) = run.pools[0].steps[0]
    run.stepper.step([good], 0, 1e-3, guided=False)
    before = {key: value.clone() for key, value in run.stepper.network.state_dict().items() if value.ndim}
    run.stepper.step([good._replace(images=good.images * torch.nan)], 1, 1e-3, guided=False)
    assert all(torch.equal(value, run.stepper.network.state_dict()[key]) for key, value in before.items())
    assert run.stepper.take_tally()[1:] == (1, 1)
    run.stepper.step([good], 2, 1e-3, guided=False)
    assert run.stepper.take_tally()[1:] == (1, 0)


def test_many_such_steps_stop_the_run_with_a_diagnosis(cli, small_run, tmp_path, stored):
    result = cli("train", *small_run, "train.lr=1e30", "train.steps=500", f"output={tmp_path}")
    assert result.status == 1 and "20 steps in a row" in result.err and "train.lr" in result.err
    assert all(tensor.isfinite().all() for tensor in stored(tmp_path)["weights"].values())


def test_ctrl_c_saves_though_it_also_ended_the_logs_reader(spawn, small_run, tmp_path, stored, wait_for_step):
    few_files = "import resource as r; r.setrlimit(r.RLIMIT_NOFILE, (128, r.getrlimit(r.RLIMIT_NOFILE)[1]))"
    words = [*small_run, "data.workers=1", "train.accumulate=8", "train.minutes=3", f"output={tmp_path}"]
    process = spawn("-c", f"{few_files}; from crnn.cli import main; main()", "train", *words, env=ONE_THREAD)
    wait_for_step(process, tmp_path, 1)
    process.stderr.close()
    process.send_signal(signal.SIGINT)
    process.wait(60)
    assert stored(tmp_path)["training"]["position"]["step"] >= 1


def test_changed_data_is_noticed(cli, small_run, lines, plain_lines, tmp_path):
    words = [*small_run, f"data.val={tmp_path / 'val'}", f"output={tmp_path}"]
    for seed, more in enumerate(([], ["--resume"]), 1):
        cli("synth", tmp_path / "val", "--count", 4, "--overwrite", f"seed={seed}", *plain_lines)
        result = cli("train", *words, f"train.steps={seed}", *more)
    assert result.status == 0 and "data has changed" in result.err
    result = cli("train", *words, "train.steps=3", "--resume")
    assert result.status == 0 and "data has changed" not in result.err
