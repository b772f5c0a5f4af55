"""crnn eval"""

import argparse
import json
import logging
import time
from pathlib import Path
from typing import TYPE_CHECKING

from crnn.cli.options import (
    add_checkpoint_options,
    add_reading_options,
    add_source_options,
    decoding_options,
    open_reader,
)
from crnn.errors import CrnnError
from crnn.files.outputs import Output, check_outputs, head_of

if TYPE_CHECKING:
    from crnn.data.sources import Source
    from crnn.evaluation.comparison import Trial
    from crnn.reading.reader import Reader

log = logging.getLogger(__name__)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("data", metavar="DATA", help="an LMDB, a label list or a folder")
    parser.add_argument(
        "--fold", action="store_true", help="ignore width, case, spaces and traditional forms"
    )
    parser.add_argument(
        "--ignore", default="", metavar="CHARS", help="leave these characters out of the scoring"
    )
    parser.add_argument("--json", action="store_true", help="print the scores as one JSON object")
    parser.add_argument("--report", type=Path, metavar="FILE.html", help="write a page that shows the errors")
    parser.add_argument("--predictions", type=Path, metavar="FILE.jsonl", help="write every line's reading")
    parser.add_argument("--against", metavar="CHECKPOINT", help="compare with this model on the same lines")
    add_source_options(parser)
    add_reading_options(parser)
    add_checkpoint_options(parser)


def run(args: argparse.Namespace) -> int:
    from crnn.data.sources import open_source
    from crnn.evaluation.analysis import acceptances
    from crnn.evaluation.comparison import Comparison
    from crnn.evaluation.outcomes import write_predictions

    source = open_source(args.data, args.format, args.label_table, args.image_folder)
    outputs = [Output(args.report, _is_report), Output(args.predictions, _is_predictions)]
    inputs = [source.path, args.checkpoint, args.against, args.alphabet, args.choices, args.lm]
    check_outputs([output for output in outputs if output.path], inputs)
    names = [args.checkpoint, args.against] if args.against else [args.checkpoint]
    readers = [_reader_of_two(args, name) for name in names] if args.against else [open_reader(args)]
    for skip in source.bad_rows:
        log.warning("%s has no label to score: %s", skip.where, skip.detail)
    trial, *others = (_trial(name, reader, source, args) for name, reader in zip(names, readers, strict=True))
    if all(outcome.error for outcome in trial.outcomes):
        raise CrnnError(f"no line of {source.path} can be read: {trial.outcomes[0].error}")
    for outcome in trial.outcomes:
        if outcome.error:
            log.warning("%s counts as wrong: %s", source.locate(outcome.row), outcome.error)
    comparison = Comparison(trial, others[0]) if others else None

    if args.json:
        accept = {str(goal): point and point._asdict() for goal, point in acceptances(trial.outcomes).items()}
        print(
            json.dumps(
                trial.score.rates() | {"accept": accept} | (comparison.figures() if comparison else {})
            )
        )
    else:
        print(*((trial, *others, comparison.verdict()) if comparison else (trial.score,)), sep="\n")
    if args.predictions:
        write_predictions(args.predictions, source, trial.outcomes)
        log.info("wrote %s", args.predictions)
    if args.report:
        from crnn.evaluation.report import write_report

        write_report(args.report, source, trial, comparison, args.fold, args.ignore)
        log.info("wrote %s", args.report)
    return 0


def _is_report(file: Path) -> bool:
    return b"<title>Evaluation of " in head_of(file) and b"default-src 'none'" in head_of(file)


def _is_predictions(file: Path) -> bool:
    return head_of(file).startswith(b'{"image": ') and b'"label_doubt": ' in head_of(file)


def _reader_of_two(args: argparse.Namespace, checkpoint: str) -> "Reader":
    """--alphabet and its kin describe whichever of the two cannot do without them."""
    try:
        return open_reader(args, checkpoint, described=False)
    except CrnnError:
        return open_reader(args, checkpoint)


def _trial(name: str, reader: "Reader", source: "Source", args: argparse.Namespace) -> "Trial":
    from tqdm import tqdm

    from crnn.evaluation.comparison import Trial
    from crnn.evaluation.doubt import LabelDoubt
    from crnn.evaluation.metrics import Score, normaliser
    from crnn.evaluation.outcomes import read_source

    doubts = args.report or args.predictions
    doubt = LabelDoubt(reader.engine.description.alphabet, args.ignore) if doubts else None
    start, score, outcomes = time.perf_counter(), Score(), []
    read = read_source(reader, source, range(len(source)), normaliser(args.fold, args.ignore), doubt)
    for outcome in tqdm(read, total=len(source), leave=False, unit=" lines", disable=None):
        score.add(outcome.label, outcome.text, readable=outcome.error is None)
        if doubt and outcome.probed is None:
            outcome = outcome._replace(probed=0.0 if outcome.error else doubt.of_blank(outcome.label))
        outcomes.append(outcome)
    return Trial(name, outcomes, score, time.perf_counter() - start, decoding_options(args, reader))
