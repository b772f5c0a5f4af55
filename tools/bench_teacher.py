"""Training without labels: a student beside its teacher, and beside a fine-tune on the true labels.

The labels of --train are hidden from the teacher's run. --codes draws bench_narrow.py's lines instead.
"""

import argparse
import os
import shutil
from pathlib import Path

from _runs import accuracy, crnn
from bench_narrow import write_set
from PIL import ImageFont

from crnn.data.sources import open_source


def without_labels(labelled: Path, folder: Path) -> Path:
    source = open_source(labelled)
    folder.mkdir(parents=True, exist_ok=True)
    for row in range(len(source)):
        shutil.copy(file := Path(source.image_path(row)), folder / f"{row}{file.suffix}")
    return folder


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work", type=Path, help="a new folder for the lines and the runs")
    parser.add_argument("--teacher", default="pp-ocrv6-small")
    parser.add_argument("--codes", type=Path, metavar="OCRA.ttf")
    parser.add_argument("--train", type=Path)
    parser.add_argument("--test", type=Path)
    parser.add_argument("--also", type=Path, help="a general set, to see what is forgotten")
    parser.add_argument("--steps", type=int, default=400)
    parser.add_argument("--seed", type=int, default=0, help="of the codes")
    rows = ["student", "labels", "start", "teacher"]
    parser.add_argument("--rows", type=lambda text: text.split(","), default=rows, metavar=",".join(rows))
    parser.add_argument("overrides", nargs="*", metavar="KEY=VALUE")
    args = parser.parse_intermixed_args()
    if args.codes:
        font = ImageFont.truetype(args.codes, 64)
        args.train, args.test = (
            write_set(args.work / name, count, font, 2 * args.seed + part)
            for part, (name, count) in enumerate((("train", 500), ("test", 1000)))
        )
    for row in args.rows:
        model, before = {"start": "pretrained", "teacher": args.teacher}.get(row, args.work / row), os.times()
        if row in ("student", "labels"):
            data = without_labels(args.train, args.work / "lines") if row == "student" else args.train
            how = ["--teacher", args.teacher] if row == "student" else ["--finetune", "pretrained"]
            crnn(
                "train",
                *how,
                f"data.train={data}",
                f"train.steps={args.steps}",
                f"output={model}",
                *args.overrides,
            )
        minutes = (sum(os.times()[2:4]) - sum(before[2:4])) / 60
        scores = (f"{accuracy(each, model):.1%}" for each in (args.test, args.also) if each)
        print(f"{row}:", *scores, f"after {minutes:.1f} minutes of CPU time", flush=True)


if __name__ == "__main__":
    main()
