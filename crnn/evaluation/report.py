"""One self-contained HTML page about a model's errors."""

import base64
import io
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import jinja2
import numpy as np
from PIL import Image

from crnn.data.sources import Source
from crnn.evaluation import analysis
from crnn.evaluation.label_errors import likely_label_errors
from crnn.evaluation.metrics import percent
from crnn.evaluation.results import Evaluation
from crnn.files.images import load_image
from crnn.files.outputs import replacing

_SHOWN_LINES = 100  # At once; the rest are folded away in groups of as many.
_SHOWN_CHARS = 15
_CURVE_POINTS = 400
# In CSS pixels.
_THICKNESS = (44, 132)  # Of a line; a squarer picture may hold loose, tilted or several lines, and gets more.
_WINDOW = 340  # What a phone has room for.
_PIECE = _WINDOW // 2
_DENSITY = 1.5  # The most pixels stored for each that is shown.


def write_report(path: Path, source: Source, evaluation: Evaluation, folded: bool, ignored: str) -> None:
    outcomes = evaluation.outcomes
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
        evaluation=evaluation,
        comparison=evaluation.comparison,
        ignored=ignored,
        folded=folded,
        score=evaluation.score,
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


class Piece(NamedTuple):
    url: str
    width: int
    height: int


def pieces_of(file: bytes) -> list[Piece]:
    """A long line comes in pieces, which wrap as words do."""
    image = load_image(file, None)
    short, long = sorted(image.size)
    scale = np.clip(min(short, _WINDOW * short / long), *_THICKNESS) / short
    if scale * _DENSITY < 1:
        image = image.resize(_scaled(image, scale * _DENSITY), Image.Resampling.LANCZOS)
        scale = 1 / _DENSITY
    pieces = (image.crop((left, 0, right, image.height)) for left, right in pairwise(_cuts(image, scale)))
    return [Piece(_data_url(piece), *_scaled(piece, scale)) for piece in pieces]


def _cuts(image: Image.Image, scale: float) -> list[int]:
    """At the plainest columns, so between characters."""
    spread, longest, cuts = np.asarray(image.convert("L")).std(0), round(_PIECE / scale), [0]
    # Averaged, since the slits inside a character such as 门 are plain too, but narrow.
    spread = np.convolve(spread, np.ones(image.height // 16 + 1), "same")
    while image.width - cuts[-1] > longest:
        start = cuts[-1] + longest * 2 // 3
        cuts.append(start + int(spread[start : cuts[-1] + longest].argmin()))
    return [*cuts, image.width]


def _scaled(image: Image.Image, scale: float) -> tuple[int, int]:
    return max(1, round(image.width * scale)), max(1, round(image.height * scale))


def _data_url(image: Image.Image) -> str:
    image.save(file := io.BytesIO(), "JPEG", quality=85, subsampling=0, optimize=True)
    return "data:image/jpeg;base64," + base64.b64encode(file.getvalue()).decode()
