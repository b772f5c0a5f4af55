"""Lines a second in training, beside another revision: one network, one alphabet, lines of one length.

    python tools/bench_throughput.py 4b99fb9

Each revision runs its own `pretrain` recipe and renderer, from the same weights and with the same fonts.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from statistics import median

from _runs import ROOT

_WARM_UP_SECONDS = 25  # The glyph cache fills.
_SAME_WORK = (
    *("alphabet=default", "synth.max_length=24", "train.guided=0", "train.batch_size=96"),
    *("train.sampled=1", "data.val=[]", "data.holdout=0", "data.pool=8"),
)


def checked_out(revision: str, folder: Path) -> Path:
    subprocess.run(["git", "archive", revision, "-o", folder / "code.tar"], cwd=ROOT, check=True)
    shutil.unpack_archive(folder / "code.tar", folder / "code", filter="data")
    for kernel in (ROOT / "crnn" / "ctc" / "cpu").glob("_kernel*"):
        shutil.copy(kernel, folder / "code" / "crnn" / "ctc" / "cpu")
    return folder / "code"


def lines_a_second(code: Path, words: list[str]) -> float:
    with tempfile.TemporaryDirectory() as run:
        command = [sys.executable, code / "train.py", "--config", "pretrain", *words, f"output={run}"]
        done = subprocess.run(
            command, cwd=code, env=os.environ | {"PYTHONPATH": str(code)}, capture_output=True, text=True
        )
        if done.returncode:
            raise SystemExit(done.stderr)
        rows = map(json.loads, Path(run, "metrics.jsonl").read_text(encoding="utf-8").splitlines())
        first, *_, last = (row for row in rows if row["seconds"] > _WARM_UP_SECONDS)
    return 96 * (last["step"] - first["step"]) / (last["seconds"] - first["seconds"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("revision")
    parser.add_argument("overrides", nargs="*", metavar="KEY=VALUE")
    parser.add_argument("--fonts", default="runs/material/fonts")
    parser.add_argument("--minutes", type=float, default=1.5)
    parser.add_argument("--rounds", type=int, default=3)
    args = parser.parse_intermixed_args()
    with tempfile.TemporaryDirectory() as folder:
        other = checked_out(args.revision, Path(folder))
        words = [
            *_SAME_WORK,
            f"synth.fonts={Path(args.fonts).absolute()}",
            f"train.minutes={args.minutes}",
            *args.overrides,
        ]
        words.append(f"finetune.checkpoint={other / 'crnn' / 'assets' / 'pretrained.pt'}")
        ratios = []
        for _ in range(args.rounds):
            theirs, ours = (lines_a_second(code, words) for code in (other, ROOT))
            ratios.append(ours / theirs)
            print(f"{args.revision}: {theirs:.0f} lines/s, this tree: {ours:.0f}", flush=True)
    print(f"median ratio: {median(ratios):.2f}")


if __name__ == "__main__":
    main()
