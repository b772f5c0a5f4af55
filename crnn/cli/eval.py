"""crnn eval"""

import argparse
import json
import logging
from pathlib import Path

from crnn.cli.options import add_checkpoint_options, add_reading_options, add_source_options, open_reader

log = logging.getLogger(__name__)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("data", metavar="DATA", help="an LMDB, a label list or a folder")
    parser.add_argument(
        "--fold", action="store_true", help="ignore width, case, spaces and traditional forms"
    )
    parser.add_argument("--json", action="store_true", help="print the scores as one JSON object")
    parser.add_argument("--report", type=Path, metavar="FILE.html", help="write a page that shows the errors")
    add_source_options(parser)
    add_reading_options(parser)
    add_checkpoint_options(parser)


def run(args: argparse.Namespace) -> int:
    from tqdm import tqdm

    from crnn.data.sources import open_source
    from crnn.evaluation.metrics import Score
    from crnn.evaluation.outcomes import read_source

    source = open_source(args.data, args.format, args.label_table, args.image_folder)
    reader = open_reader(args)
    for skip in source.bad_rows:
        log.warning("%s has no label to score: %s", skip.where, skip.detail)
    score, kept = Score(), []
    outcomes = read_source(reader, source, range(len(source)), args.fold)
    for outcome in tqdm(outcomes, total=len(source), leave=False, unit=" lines", disable=None):
        score.add(outcome.label, outcome.text, readable=outcome.error is None)
        if outcome.error:
            log.warning("%s counts as wrong: %s", source.locate(outcome.row), outcome.error)
        if args.report:
            kept.append(outcome)
    print(json.dumps(score.rates()) if args.json else score)
    if args.report:
        from crnn.evaluation.report import write_report

        write_report(args.report, source, kept, score, model=args.checkpoint, folded=args.fold)
        log.info("wrote %s", args.report)
    return 0
