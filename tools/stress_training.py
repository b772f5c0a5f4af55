"""Long checks of training: `kills` sends kill -9 at random moments, `memory` watches a long run's memory."""

import argparse
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psutil
import torch
from _runs import crnn


def start(*words: str) -> subprocess.Popen:
    return subprocess.Popen(
        [sys.executable, "-m", "crnn", "train", *words], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    )


def position(run: Path) -> dict:
    return torch.load(run / "last.pt", weights_only=True)["training"]["position"]


def kills(recipe: list[str], folder: Path, count: int) -> None:
    """Kills fall anywhere from a process's start to some two seconds into its training."""
    rng, run, interval = random.Random(0), folder / "killed", 0.3
    words = [*recipe, "train.steps=600", f"train.save_minutes={interval / 60}"]
    began = time.monotonic()
    process = start(*words, f"output={run}")
    while not (run / "last.pt").exists():
        time.sleep(0.05)
    startup, step = time.monotonic() - began, 0
    time.sleep(1)
    for kill in range(1, count + 1):
        if process.poll() is not None:
            raise SystemExit(f"the run ended by itself with status {process.returncode}")
        process.kill()
        age = time.time() - (run / "last.pt").stat().st_mtime
        process.wait()
        before, step = step, position(run)["step"]
        assert step >= before
        print(
            f"kill {kill}: last.pt loads at step {step}" + (f", {age:.2f} s old" if step > before else ""),
            flush=True,
        )
        process = start("--resume", f"output={run}")
        time.sleep(rng.uniform(0, startup) if rng.random() < 0.2 else startup + rng.uniform(0, 2))
    assert process.wait() == 0
    crnn("train", *words, f"output={folder / 'calm'}")
    killed, calm = (
        torch.load(each / "last.pt", weights_only=True)["weights"] for each in (run, folder / "calm")
    )
    torch.testing.assert_close(killed, calm, rtol=0, atol=0)
    print(f"finished at step {position(run)['step']}, with the weights of an undisturbed run")


def memory(recipe: list[str], folder: Path, steps: int) -> None:
    process, sizes = start(*recipe, f"train.steps={steps}", f"output={folder / 'run'}"), []
    while process.poll() is None:
        sizes.append(psutil.Process(process.pid).memory_info().rss / 1e6)
        time.sleep(0.5)
    assert process.returncode == 0
    tenths = [max(sizes[len(sizes) * part // 10 : len(sizes) * (part + 1) // 10]) for part in range(10)]
    print("peak MB in each tenth of the run:", *(f"{size:.0f}" for size in tenths))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("check", choices=("kills", "memory"))
    parser.add_argument("count", type=int, help="kills, or steps")
    parser.add_argument("overrides", nargs="*", metavar="KEY=VALUE")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        crnn("synth", folder / "lines", "--count", 4000, "--config", "quickstart")
        recipe = [
            f"data.train={folder / 'lines'}",
            "alphabet=common",
            "model.size=tiny",
            "train.batch_size=8",
        ]
        (kills if args.check == "kills" else memory)([*recipe, *args.overrides], folder, args.count)


if __name__ == "__main__":
    main()
