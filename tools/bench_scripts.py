"""How well a model keeps simplified and traditional characters apart, on labelled lists.

    python tools/bench_scripts.py LIST [LIST ...] [--checkpoint FILE]

"As written" is `crnn eval --fold` without its conversion to simplified characters.
"""

import argparse

from crnn import Recognizer
from crnn.alphabet import is_han
from crnn.data.sources import open_source
from crnn.evaluation.metrics import Score, fold
from crnn.synth.words import traditional_only


def as_written(text: str) -> str:
    return "".join(char if is_han(char) else fold(char) for char in text)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("lists", nargs="+")
    parser.add_argument("--checkpoint", default="pretrained")
    parser.add_argument("--lm")
    parser.add_argument("--no-second-look", action="store_true")
    args = parser.parse_args()
    recognizer = Recognizer.load(args.checkpoint, lm=args.lm, second_look=not args.no_second_look)
    is_simplified = traditional_only().isdisjoint
    print("| list | folded: exact / NED | as written | simplified lines read with a traditional form |")
    print("| --- " * 4 + "|")
    for name in args.lists:
        source, folded, written, strays = open_source(name), Score(), Score(), []
        rows = range(len(source))
        for row, reading in zip(rows, recognizer.read(map(source.image_bytes, rows)), strict=True):
            label = source.label(row)
            folded.add(fold(label), fold(reading.text))
            written.add(as_written(label), as_written(reading.text))
            strays += [not is_simplified(reading.text)] if is_simplified(label) else []
        scores = " | ".join(f"{100 * each.accuracy:.1f} / {100 * each.ned:.1f}" for each in (folded, written))
        print(f"| {name} | {scores} | {sum(strays)} of {len(strays)} |", flush=True)


if __name__ == "__main__":
    main()
