"""Time to accuracy from scratch on a plain LMDB, which holds no character positions.

Contenders, each on the same lines with the same budget:
  default      our defaults: the guided start, Muon and our loss
  unguided     the same without the guided start
  torch-loss   the same network with torch's CTC loss and AdamW
  torch-muon   the same with Muon, which leaves only the loss and the guided start as differences
  classic      configs/classic.yaml's network with torch's CTC loss and AdamW
"""

import argparse
import math
import statistics
import tempfile
from pathlib import Path

from _runs import crnn, validations

TORCH_LOSS = """
import os
os.environ.setdefault("GOMP_SPINCOUNT", "10000")
import torch.nn.functional as F
from crnn.training import objective
objective.ctc_loss = lambda logits, *targets, **_: F.ctc_loss(logits.float().log_softmax(2), *targets)
"""
PLAIN = ["loss.backend=portable", "train.guided=0"]
CONTENDERS = {
    "default": ([], None),
    "unguided": (["train.guided=0"], None),
    "torch-loss": ([*PLAIN, "train.optimizer=adamw"], TORCH_LOSS),
    "torch-muon": (PLAIN, TORCH_LOSS),
    "classic": ([*PLAIN, "train.optimizer=adamw", "--config", "classic"], TORCH_LOSS),
}


def seconds_to_half(rows: list[dict]) -> float:
    """When character accuracy reached 50%, between the two validations around it."""
    before = {"seconds": 0, "cer": 1}
    for row in rows:
        if row["cer"] <= 0.5:
            share = (before["cer"] - 0.5) / (before["cer"] - row["cer"])
            return before["seconds"] + share * (row["seconds"] - before["seconds"])
        before = row
    return float("inf")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument(
        "--data", type=Path, default=Path("runs/bench-lines"), help="holds train and val; rendered if absent"
    )
    parser.add_argument("--minutes", type=float, default=4)
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    parser.add_argument(
        "--contenders", nargs="+", choices=CONTENDERS, default=["default", "torch-loss", "classic"]
    )
    parser.add_argument("--set", nargs="+", default=[], metavar="KEY=VALUE", help="for every contender")
    args = parser.parse_args()
    for seed, (name, count) in enumerate((("train", 50_000), ("val", 200))):
        if not (args.data / name).exists():
            crnn("synth", args.data / name, "--count", count, "--config", "quickstart", f"seed={seed}")
    common = [f"data.{name}={args.data / name}" for name in ("train", "val")]
    common += [
        "alphabet=common",
        "model.size=tiny",
        f"train.minutes={args.minutes}",
        "train.val_every=100",
        *args.set,
    ]

    results: dict[str, list[tuple[float, float, float]]] = {name: [] for name in args.contenders}
    for seed in args.seeds:
        for name in args.contenders:
            options, script = CONTENDERS[name]
            with tempfile.TemporaryDirectory() as folder:
                crnn("train", *common, *options, f"seed={seed}", f"output={folder}", script=script)
                rows = validations(Path(folder))
            results[name].append((seconds_to_half(rows), 1 - rows[-1]["cer"], rows[-1]["accuracy"]))
            print(f"seed {seed}, {name}: {rows[-1]['step']} steps, {results[name][-1]}", flush=True)

    print(f"\nMedians of {len(args.seeds)} seeds, {args.minutes:g} minutes each\n")
    print("| contender | seconds to 50% of characters | ratio | characters at the end | lines at the end |")
    print("| --- | --- | --- | --- | --- |")
    first = statistics.median(seconds for seconds, _, _ in results[args.contenders[0]])
    for name, runs in results.items():
        seconds, chars, lines = map(statistics.median, zip(*runs, strict=True))
        limit = args.minutes * 60
        bound = "over " * math.isinf(seconds)
        ratio = f"{bound}{min(seconds, limit) / first:.1f}x" if math.isfinite(first) else "none"
        reached = f"{seconds:.0f} | {ratio}" if math.isfinite(seconds) else f"never | {ratio}"
        print(f"| {name} | {reached} | {chars:.1%} | {lines:.1%} |")


if __name__ == "__main__":
    main()
