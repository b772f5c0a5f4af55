"""Measure how precise the report's "likely label errors" are, and how `label_doubt` ranks wrong labels.

Each set is scored twice: as it is, and with one label in twenty spoilt. A listed line that was not spoilt is
counted as wrongly blamed, so the precision is exact on rendered lines and a lower bound on real ones, whose
own labels have errors. With --judge, such a line counts as confirmed where a second model reads it alike.
"""

import argparse
from random import Random

from crnn.cli.options import add_checkpoint_options, add_reading_options, decoding_options, load_recognizer
from crnn.data.sources import Source, open_source
from crnn.decoding.decoder import Decoded
from crnn.decoding.scores import Scores
from crnn.evaluation.label_errors import LabelDoubt, likely_label_errors
from crnn.evaluation.metrics import fold
from crnn.evaluation.outcomes import Outcome
from crnn.reading.reader import Reader
from crnn.reading.results import Reading

SPOILT_SHARE = 0.05


def spoilt(label: str, labels: list[str], rng: Random) -> str:
    """A wrong, dropped or added character, or another line's label."""
    while True:
        place, other = rng.randrange(len(label) or 1), rng.choice(labels)
        before, after, char = label[:place], label[place + 1 :], rng.choice(other or "一")
        wrong = rng.choice([before + char + after, before + after, before + char + label[place:], other])
        if fold(wrong) not in ("", fold(label)):
            return wrong


def scored(reader: Reader, source: Source, rows: list[int], *labellings: list[str]) -> list[list[Outcome]]:
    """The outcomes under each labelling, from one reading."""
    doubt, trials = LabelDoubt(reader.engine.description.alphabet), [[] for _ in labellings]

    def doubts(place: int, scores: Scores, decoded: Decoded) -> list[float]:
        return [doubt(labels[place], scores, decoded) for labels in labellings]

    for place, (reading, probed) in enumerate(reader.probe(map(source.image_bytes, rows), doubts)):
        if not isinstance(reading, Reading):
            raise SystemExit(f"{source.locate(rows[place])}: {reading}")
        probed = probed or [doubt.of_blank(labels[place]) for labels in labellings]
        for trial, labels, each in zip(trials, labellings, probed, strict=True):
            trial.append(Outcome(rows[place], labels[place], reading.text, reading.confidence, probed=each))
    return trials


def describe(outcomes: list[Outcome], planted: set[int], source: Source, judge: Reader | None) -> str:
    if not (found := likely_label_errors(outcomes)):
        return "none listed, as the model is not shown reliable"
    rest = [line for line in found.lines if line.row not in planted]
    right = len(found.lines) - len(rest)
    words = f"{len(found.lines)} listed from confidence {found.threshold:.3f}"
    words += f", {right} spoilt" if planted else ""
    if judge:
        readings = judge.stream(source.image_bytes(line.row) for line in rest)
        confirmed = sum(fold(one.text) == fold(line.text) for one, line in zip(readings, rest, strict=True))
        words, right = f"{words}, {confirmed} confirmed", right + confirmed
    return words + (f"; precision {right / len(found.lines):.0%}" if found.lines else "")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", nargs="+")
    parser.add_argument("--lines", type=int, default=1000, help="the most to take from each set")
    parser.add_argument("--judge", metavar="CHECKPOINT", help="a second model, trained on other data")
    add_reading_options(parser)
    add_checkpoint_options(parser)
    args = parser.parse_args()
    reader = load_recognizer(args)._reader(**decoding_options(args))
    judge = args.judge and load_recognizer(args, args.judge, described=False)._reader(
        **decoding_options(args)
    )
    for data in args.data:
        source, rng = open_source(data), Random(0)
        rows = rng.sample(range(len(source)), min(args.lines, len(source)))
        labels, count = [source.label(row) for row in rows], round(SPOILT_SHARE * len(rows))
        changed = [spoilt(label, labels, rng) for label in labels[:count]] + labels[count:]
        as_is, with_errors = scored(reader, source, rows, labels, changed)
        planted, top = set(rows[:count]), count * 3 // 2
        ranked = sum(line.row in planted for line in sorted(with_errors, key=lambda line: -line.probed)[:top])
        print(f"{data}, {len(rows):,} lines")
        print(f"  as it is: {describe(as_is, set(), source, judge)}")
        print(f"  {count} spoilt: {describe(with_errors, planted, source, judge)}")
        print(f"  {ranked} of the {count} are among the {top} with the highest label_doubt", flush=True)


if __name__ == "__main__":
    main()
