"""One self-contained HTML page about a model's errors."""

import base64
import io
from collections.abc import Sequence
from pathlib import Path

import jinja2

from crnn.data.sources import Source
from crnn.evaluation import analysis
from crnn.evaluation.metrics import Score
from crnn.evaluation.outcomes import Outcome
from crnn.files.atomic import replacing
from crnn.files.images import load_image

_SHOWN_LINES = 100
_SHOWN_CHARS = 15
_CURVE_POINTS = 400
_THUMBNAIL = (1600, 96)


def write_report(
    path: Path, source: Source, outcomes: Sequence[Outcome], score: Score, model: str, folded: bool
) -> None:
    characters, confusions = analysis.character_errors(outcomes)
    curve = analysis.acceptance_curve(outcomes)
    suspects, others = analysis.wrong_lines(outcomes)
    environment = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True)
    environment.filters["percent"] = lambda rate: f"{rate:.1%}"
    environment.filters["grouped"] = lambda count: f"{count:,}"
    template = environment.from_string(Path(__file__).with_name("report.html").read_text(encoding="utf-8"))
    page = template.render(
        source=source,
        model=model,
        folded=folded,
        score=score,
        lengths=analysis.by_length(outcomes),
        characters=[band for band in characters if band.right < band.total][:_SHOWN_CHARS],
        all_characters=characters,
        confusions=confusions.most_common(_SHOWN_CHARS),
        curve=[*curve[:: len(curve) // _CURVE_POINTS + 1], *curve[-1:]],
        accepted={goal: analysis.widest_acceptance(curve, goal) for goal in (0.999, 0.99, 0.95)},
        suspects=suspects,
        others=others,
        shown=_SHOWN_LINES,
        sure=analysis.SURE,
        marked=analysis.marked,
        ord=ord,
        thumbnail=lambda line: _thumbnail(source, line.row),
    )
    with replacing(path) as scratch:
        scratch.write_text(page, encoding="utf-8", errors="backslashreplace")


def _thumbnail(source: Source, row: int) -> str:
    """The line in grey, as the model saw it."""
    image, file = load_image(source.image_bytes(row)), io.BytesIO()
    image.thumbnail(_THUMBNAIL)
    image.save(file, "JPEG", quality=90)
    return "data:image/jpeg;base64," + base64.b64encode(file.getvalue()).decode()
