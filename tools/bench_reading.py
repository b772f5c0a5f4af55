"""Reading a labelled list in each way: speed, score, and how honest the confidence is.

    python tools/bench_reading.py LIST [--peer PP-OCR_rec.onnx]

The peer is read as PP-OCR's pipelines do: greedily, and with no second look.
"""

import argparse
import tempfile
import time
from pathlib import Path
from random import Random

import numpy as np
from _runs import ROOT, crnn

from crnn import Recognizer
from crnn.data.sources import open_source
from crnn.evaluation.metrics import fold
from crnn.files.paths import package_folder

_ENTRIES = 100_000


def calibration_error(exact: np.ndarray, confidences: np.ndarray) -> float:
    """ECE: the gap between confidence and accuracy in each tenth of the range, weighted by its lines."""
    return np.abs(np.bincount(np.minimum(confidences * 10, 9).astype(int), exact - confidences)).sum() / len(
        exact
    )


def catalogue(labels: list[str]) -> list[str]:
    """The labels, among made-up entries."""
    words, rng = (package_folder("jieba") / "dict.txt").read_text(encoding="utf-8").split()[::3], Random(0)
    return labels + ["".join(rng.choices(words, k=rng.randint(2, 4))) for _ in range(_ENTRIES - len(labels))]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data")
    parser.add_argument("--checkpoint", default="pretrained")
    parser.add_argument("--peer", type=Path)
    parser.add_argument("--rounds", type=int, default=2)
    parser.add_argument(
        "--only", nargs="+", default=[""], metavar="WORD", help="the rows whose names hold these"
    )
    args = parser.parse_args()
    source = open_source(args.data)
    files, labels = zip(
        *((source.image_bytes(row), source.label(row)) for row in range(len(source))), strict=True
    )
    with tempfile.TemporaryDirectory() as folder:
        whole, small = Path(folder, "whole.onnx"), Path(folder, "small.onnx")
        crnn("export", whole, "--checkpoint", args.checkpoint)
        crnn("export", small, "--checkpoint", args.checkpoint, "--int8")
        ways = {"peer": (args.peer, {"second_look": False}, {})} if args.peer else {}
        ways |= {
            "torch": (args.checkpoint, {}, {}),
            "ONNX": (whole, {}, {}),
            "int8": (small, {}, {}),
            "int8, no second look": (small, {"second_look": False}, {}),
            "int8, no second look, greedy": (small, {"second_look": False, "lm": "none"}, {}),
            f"int8, no second look, {_ENTRIES:,} choices": (
                small,
                {"second_look": False},
                {"choices": catalogue(list(labels))},
            ),
        }
        ways = {name: way for name, way in ways.items() if any(word in name for word in args.only)}
        readers = {name: Recognizer.load(path, **settings) for name, (path, settings, _) in ways.items()}
        seconds, readings = {name: [] for name in ways}, {}
        for _ in range(args.rounds):
            for name, (_, _, options) in ways.items():
                readers[name].read(files[:8], **options)
                start = time.perf_counter()
                readings[name] = readers[name].read(files, **options)
                seconds[name].append(time.perf_counter() - start)
        print("| reader | lines a second | ratio | exact | mean confidence | ECE |\n" + "| --- " * 6 + "|")
        for name, found in readings.items():
            exact = np.array(
                [fold(each.text) == fold(label) for each, label in zip(found, labels, strict=True)]
            )
            confidences, best = np.array([each.confidence for each in found]), min(seconds[name])
            print(
                f"| {name} | {len(files) / best:.0f} | {min(next(iter(seconds.values()))) / best:.2f} | "
                f"{exact.mean():.1%} "
                f"| {confidences.mean():.1%} | {calibration_error(exact, confidences):.1%} |"
            )
        for lm in ("none", "builtin"):
            starts = [
                _timed(
                    "demo",
                    ROOT / "data" / "demo.png",
                    "--checkpoint",
                    small,
                    "--lm",
                    lm,
                    "--alternatives",
                    2,
                )
                for _ in range(5)
            ]
            print(f"crnn demo --lm {lm}, the whole process: {min(starts):.2f} s")


def _timed(*words: object) -> float:
    start = time.perf_counter()
    crnn(*words)
    return time.perf_counter() - start


if __name__ == "__main__":
    main()
