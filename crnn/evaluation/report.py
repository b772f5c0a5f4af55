"""One self-contained HTML page about a model's errors."""

import base64
import io
from pathlib import Path

import jinja2

from crnn.data.sources import Source
from crnn.evaluation import analysis
from crnn.evaluation.comparison import Comparison, Trial
from crnn.files.atomic import replacing
from crnn.files.images import load_image

_SHOWN_LINES = 100  # At once; the rest are folded away in groups of as many.
_SHOWN_CHARS = 15
_CURVE_POINTS = 400
_THUMBNAIL = (1600, 96)


def write_report(
    path: Path, source: Source, trial: Trial, comparison: Comparison | None, folded: bool, ignored: str
) -> None:
    outcomes = trial.outcomes
    characters, confusions = analysis.character_errors(outcomes)
    curve = analysis.acceptance_curve(outcomes)
    suspects, others = analysis.wrong_lines(outcomes)
    environment = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True)
    environment.filters["percent"] = lambda rate: f"{rate:.1%}"
    environment.filters["grouped"] = lambda count: f"{count:,}"
    template = environment.from_string(Path(__file__).with_name("report.html").read_text(encoding="utf-8"))
    page = template.stream(
        source=source,
        model=trial.model,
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
        suspects=suspects,
        others=others,
        shown=_SHOWN_LINES,
        marked=analysis.marked,
        ord=ord,
        thumbnail=lambda line: _thumbnail(source, line.row),
    )
    with replacing(path) as scratch:
        page.dump(str(scratch), "utf-8", "backslashreplace")


def _thumbnail(source: Source, row: int) -> str:
    """The line in grey, as the model saw it."""
    image, file = load_image(source.image_bytes(row)), io.BytesIO()
    image.thumbnail(_THUMBNAIL)
    image.save(file, "JPEG", quality=90)
    return "data:image/jpeg;base64," + base64.b64encode(file.getvalue()).decode()
