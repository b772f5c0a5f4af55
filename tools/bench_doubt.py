"""Change one character in 50 of 1,000 labels, and see how many of them `label_doubt` ranks in its top 75."""

import argparse
import json
import tempfile
from pathlib import Path
from random import Random

from _runs import crnn

from crnn.data.lmdb_writer import write_lmdb
from crnn.data.sources import open_source
from crnn.evaluation.metrics import fold


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data")
    parser.add_argument("--checkpoint", default="pretrained")
    args, rng = parser.parse_args(), Random(0)
    source = open_source(args.data)
    rows = rng.sample(range(len(source)), 1000)
    labels = [source.label(row) for row in rows]
    chars = [char for char in "".join(labels) if not char.isspace()]
    for line, label in enumerate(labels[:50]):
        place = rng.choice([place for place, char in enumerate(label) if not char.isspace()])
        wrong = rng.choice([char for char in chars if fold(char) != fold(label[place])])
        labels[line] = label[:place] + wrong + label[place + 1 :]
    with tempfile.TemporaryDirectory() as name:
        data, predictions = Path(name, "lines"), Path(name, "predictions.jsonl")
        write_lmdb(data, zip(map(source.image_bytes, rows), labels, strict=True), len(rows))
        crnn("eval", data, "--checkpoint", args.checkpoint, "--predictions", predictions)
        doubts = [
            json.loads(row)["label_doubt"] for row in predictions.read_text(encoding="utf-8").splitlines()
        ]
    doubted = sorted(range(len(rows)), key=lambda line: -doubts[line])[:75]
    print(f"{sum(line < 50 for line in doubted)} of 50 are among the 75 most doubted")


if __name__ == "__main__":
    main()
