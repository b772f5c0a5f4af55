"""Scoring a model on labelled lines."""

import json
import logging
import os
import time
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

from tqdm import tqdm

from crnn.data.sources import Source, open_source
from crnn.errors import CrnnError
from crnn.evaluation.label_errors import LabelDoubt
from crnn.evaluation.metrics import Score, normaliser
from crnn.evaluation.outcomes import Outcome, read_source
from crnn.evaluation.report import write_report
from crnn.evaluation.results import Comparison, Evaluation
from crnn.files.outputs import Output, check_outputs, head_of, replacing
from crnn.models.locate import PRETRAINED
from crnn.reading.recognizer import Recognizer

log = logging.getLogger(__name__)

Model = Recognizer | str | os.PathLike[str]


def evaluate(
    data: str | os.PathLike[str],
    model: Model = PRETRAINED,
    *,
    against: Model | None = None,
    fold: bool = False,
    ignore: str = "",
    report: str | os.PathLike[str] | None = None,
    predictions: str | os.PathLike[str] | None = None,
    format: str | None = None,
    label_table: str | Path | None = None,
    image_folder: str | Path | None = None,
    **decoding: Any,
) -> Evaluation:
    """Read every line of `data` and score it, as `crnn eval` does. A model is a Recognizer or a checkpoint.

    `decoding` takes the options of `Recognizer.read`.
    """
    source = open_source(os.fspath(data), format, label_table, image_folder)
    models = [
        each if isinstance(each, Recognizer) else Recognizer.load(each) for each in (model, against) if each
    ]
    wanted = (report, _is_report), (predictions, _is_predictions)
    inputs = [decoding.get("choices"), *(value for each in models for value in each.loaded_with.values())]
    check_outputs(
        [Output(Path(path), is_earlier) for path, is_earlier in wanted if path],
        [source.path, *(os.fspath(each) for each in inputs if isinstance(each, str | os.PathLike))],
    )
    for skip in source.bad_rows:
        log.warning("%s has no label to score: %s", skip.where, skip.detail)
    evaluation, *others = (
        _scored(each, decoding, source, fold, ignore, bool(report or predictions)) for each in models
    )
    if all(outcome.error for outcome in evaluation.outcomes):
        raise CrnnError(f"no line of {source.path} can be read: {evaluation.outcomes[0].error}")
    for outcome in evaluation.outcomes:
        if outcome.error:
            where = source.locate(outcome.row)
            log.warning("%s counts as wrong: %s", where, outcome.error.removeprefix(f"{where}: "))
    if others:
        evaluation = replace(evaluation, comparison=Comparison(evaluation, others[0]))
    if predictions:
        _write_predictions(Path(predictions), source, evaluation.outcomes)
        log.info("wrote %s", predictions)
    if report:
        write_report(Path(report), source, evaluation, fold, ignore)
        log.info("wrote %s", report)
    return evaluation


def _scored(
    model: Recognizer, decoding: dict[str, Any], source: Source, fold: bool, ignore: str, checks_labels: bool
) -> Evaluation:
    reader = model._reader(**decoding)
    label_doubt = LabelDoubt(reader.engine.description.alphabet, ignore) if checks_labels else None
    start, score, outcomes = time.perf_counter(), Score(), []
    read = read_source(reader, source, range(len(source)), normaliser(fold, ignore), label_doubt)
    for outcome in tqdm(read, total=len(source), leave=False, unit=" lines", disable=None):
        score.add(outcome.label, outcome.text, readable=outcome.error is None)
        if label_doubt and outcome.probed is None:
            outcome = outcome._replace(probed=0.0 if outcome.error else label_doubt.of_blank(outcome.label))
        outcomes.append(outcome)
    loaded, seconds = model.loaded_with, time.perf_counter() - start
    own_lm = "the checkpoint's own" if reader.engine.description.decoding.weight else "none"
    options = [f"language model: {loaded['lm'] or own_lm}"]
    for name in ("allow", "pattern", "choices"):
        if value := decoding.get(name):
            options.append(f"--{name} {value if isinstance(value, str | os.PathLike) else '(a list)'}")
    options += [] if loaded["second_look"] else ["--no-second-look"]
    return Evaluation(os.fspath(loaded["checkpoint"]), outcomes, score, seconds, options)


def _is_report(file: Path) -> bool:
    return b"<title>Evaluation of " in head_of(file) and b"default-src 'none'" in head_of(file)


def _is_predictions(file: Path) -> bool:
    return head_of(file).startswith(b'{"image": ') and b'"label_doubt": ' in head_of(file)


def _write_predictions(path: Path, source: Source, outcomes: Iterable[Outcome]) -> None:
    """Of outcomes that were probed for `label_doubt`."""
    with replacing(path) as scratch, scratch.open("w", encoding="utf-8", errors="backslashreplace") as file:
        for line in outcomes:
            record = {
                "image": source.image_path(line.row) or source.locate(line.row),
                "label": line.written[0],
                "text": line.written[1],
                "confidence": round(line.confidence, 5),
                "label_doubt": round(line.probed, 3),
            } | ({"error": line.error} if line.error else {})
            print(json.dumps(record, ensure_ascii=False), file=file)
