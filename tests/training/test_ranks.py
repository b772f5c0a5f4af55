"""Two real gloo processes on loopback."""

import signal
import sys

import psutil
import pytest
import torch

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="uses POSIX signals")
TORCHRUN = ["-m", "torch.distributed.run", "--standalone", "--local-addr=127.0.0.1", "--nproc-per-node=2"]


def test_two_ranks_give_one_process_gradients_and_count_each_line_once(
    spawn, cli, small_run, tmp_path, stored, metrics
):
    # After one step of AdamW, its first moment is a tenth of the gradient. 15 lines do not split evenly.
    words = [*small_run, "train.steps=1", "train.optimizer=adamw", "train.clip=1e9", "train.guided=0"]
    words += ["finetune.freeze_norm=true", "train.batch_size=15", "data.pool=1", "train.accumulate=2"]
    cli("train", *words, f"output={tmp_path / 'one'}")
    process = spawn(*TORCHRUN, "train.py", *words, f"output={tmp_path / 'two'}")
    out, err = process.communicate()
    assert process.returncode == 0 and "2 processes" in err and out.count("best.pt") == 1, err
    one, two = (
        stored(tmp_path / name)["training"]["stepper"]["optimizers"][0]["state"] for name in ("one", "two")
    )
    for index, state in one.items():
        assert (state["exp_avg"] - two[index]["exp_avg"]).norm() < 1e-3 * state["exp_avg"].norm()
    assert [row["val"]["val"]["lines"] for row in metrics(tmp_path / "two", "val")] == [61]


def test_ranks_share_muons_work_and_leave_no_thread_behind(spawn, cli, small_run, tmp_path, stored):
    words = [*small_run, "train.steps=1", "train.guided=0", "finetune.freeze_norm=true", "data.pool=1"]
    words += ["train.val_lines=2"]
    cli("train", *words, "train.lr=1e-9", f"output={tmp_path / 'start'}")
    cli("train", *words, f"output={tmp_path / 'one'}")
    script = (
        "import pathlib, sys; from crnn.cli import main; assert main(sys.argv[1:]) == 0; "
        "print('threads:', [name.read_text() for name in pathlib.Path('/proc/self/task').glob('*/comm')])"
    )
    process = spawn("-c", script, "train", *words, "train.devices=2", f"output={tmp_path / 'two'}")
    out, err = process.communicate()
    assert "2 processes" in err and "Warning" not in err and "gloo" not in out.split("threads:")[1]
    start, one, two = (stored(tmp_path / name)["weights"] for name in ("start", "one", "two"))
    for name in (name for name in one if one[name].ndim > 1):
        assert (one[name] - two[name]).norm() < 0.05 * (one[name] - start[name]).norm(), name


def test_a_signal_to_any_rank_stops_all_and_the_run_goes_on_with_any_count(
    spawn, cli, small_run, tmp_path, stored, wait_for_step
):
    def step():
        return stored(tmp_path)["training"]["position"]["step"]

    process = spawn("train.py", *small_run, "train.devices=2", "train.minutes=3", f"output={tmp_path}")
    wait_for_step(process, tmp_path, 1)
    psutil.Process(process.pid).children()[0].send_signal(signal.SIGTERM)
    _, err = process.communicate(timeout=60)
    assert process.returncode == 128 + signal.SIGTERM and "--resume" in err
    stopped = step()
    assert (
        cli("train", "--resume", f"output={tmp_path}", "train.devices=1", f"train.steps={stopped + 2}").status
        == 0
    )
    process = spawn(
        "train.py", "--resume", f"output={tmp_path}", "train.devices=2", f"train.steps={stopped + 4}"
    )
    _, err = process.communicate()
    assert process.returncode == 0 and step() == stopped + 4, err


def test_a_lost_rank_ends_the_run_with_a_message(spawn, small_run, tmp_path, wait_for_step):
    process = spawn("train.py", *small_run, "train.devices=2", "train.minutes=3", f"output={tmp_path}")
    wait_for_step(process, tmp_path, 1)
    psutil.Process(process.pid).children()[0].kill()
    _, err = process.communicate(timeout=60)
    assert process.returncode == 1 and "another process of this run has stopped" in err, err
    assert torch.load(tmp_path / "last.pt", weights_only=True)["weights"]
