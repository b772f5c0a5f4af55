"""One self-contained HTML page about a model's errors."""

from pathlib import Path

import jinja2

from crnn.data.sources import Source
from crnn.evaluation import analysis
from crnn.evaluation.comparison import Comparison, Trial
from crnn.evaluation.label_errors import likely_label_errors
from crnn.evaluation.metrics import percent
from crnn.evaluation.thumbnails import pieces_of
from crnn.files.atomic import replacing

_SHOWN_LINES = 100  # At once; the rest are folded away in groups of as many.
_SHOWN_CHARS = 15
_CURVE_POINTS = 400


def write_report(
    path: Path, source: Source, trial: Trial, comparison: Comparison | None, folded: bool, ignored: str
) -> None:
    outcomes = trial.outcomes
    characters, confusions = analysis.character_errors(outcomes)
    curve = analysis.acceptance_curve(outcomes)
    label_errors = likely_label_errors(outcomes)
    blamed = {line.row for line in label_errors.lines} if label_errors else set()
    environment = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True)
    environment.filters["percent"] = percent
    environment.filters["grouped"] = lambda count: f"{count:,}"
    template = environment.from_string(Path(__file__).with_name("report.html").read_text(encoding="utf-8"))
    page = template.stream(
        source=source,
        trial=trial,
        comparison=comparison,
        ignored=ignored,
        folded=folded,
        score=trial.score,
        lengths=analysis.by_length(outcomes),
        characters=[band for band in characters if band.right < band.total][:_SHOWN_CHARS],
        all_characters=characters,
        confusions=confusions.most_common(_SHOWN_CHARS),
        curve=[*curve[:: len(curve) // _CURVE_POINTS + 1], *curve[-1:]],
        accepted=analysis.acceptances(outcomes),
        lines_needed=analysis.lines_needed,
        forgiven=analysis.forgiven_by_folding(outcomes),
        unreadable=sum(line.error is not None for line in outcomes),
        label_errors=label_errors,
        others=[line for line in analysis.worst_first(outcomes) if line.row not in blamed],
        shown=_SHOWN_LINES,
        marked_label=analysis.marked_label,
        marked_reading=analysis.marked_reading,
        ord=ord,
        pieces=lambda line: pieces_of(source.image_bytes(line.row)),
    )
    with replacing(path) as scratch:
        page.dump(str(scratch), "utf-8", "backslashreplace")
