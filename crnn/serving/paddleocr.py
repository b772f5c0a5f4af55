"""POST /ocr, as PaddleOCR's service answers it."""

import base64
import io
import re
from collections.abc import Iterable, Sequence
from itertools import repeat
from statistics import fmean
from typing import Any

from PIL import Image, ImageDraw

from crnn import CrnnError, Page, PageLine, PageReader, Reading
from crnn.documents.pages import pages_of
from crnn.files.images import MAX_PIXELS
from crnn.serving.uploads import check_limit, field, from_base64, measure
from crnn.serving.workers import stop_if_abandoned

_PICTURE_SIDE = 2000
_WORD = re.compile(r"[0-9A-Za-z]+(?:[.\-][0-9A-Za-z]+)*|\S")


def read_document(
    body: dict[str, Any], reader: PageReader, decoding: dict[str, Any], max_pages: int
) -> dict[str, Any]:
    """The file's content decides its type. Switches for PaddleOCR's own models are ignored."""
    data, password = from_base64(field(body, "file", str, required=True)), field(body, "password", str)
    threshold, with_words = field(body, "textRecScoreThresh", float) or 0, field(body, "returnWordBox", bool)
    pictures = repeat(None) if field(body, "visualize", bool) is False else pages_of(data, password)
    kind, count, pixels = measure(data, max_pages, password)
    check_limit(count, max_pages, "pages; split the document")
    check_limit(pixels, MAX_PIXELS, "pixels a page; scale the image down")
    results, sizes = [], []
    for page, picture in zip(reader.pages(data, password=password, **decoding), pictures, strict=False):
        if page.error:  # PaddleOCR's clients have no place for it, and would take the page as blank.
            raise CrnnError(page.error)
        lines = [line for line in page.lines if _score(line.reading) >= threshold]
        pruned = _pruned(page, lines) | (_words(lines) if with_words else {})
        shown = _pictures(picture, page, lines) if isinstance(picture, Image.Image) else {}
        results.append({"prunedResult": pruned | {"text_rec_score_thresh": threshold}} | shown)
        sizes.append({"width": page.width, "height": page.height})
        stop_if_abandoned()
    info = sizes[0] if kind == "image" else {"numPages": len(sizes), "pages": sizes}
    return {"ocrResults": results, "dataInfo": info | {"type": kind}}


def _score(reading: Reading) -> float:
    """Clients' thresholds are made for a mean over characters, which does not fall with the line's length."""
    return fmean([char.confidence for char in reading.chars] or [reading.confidence])


def _pruned(page: Page, lines: Sequence[PageLine]) -> dict[str, Any]:
    return {
        "dt_polys": [line.box for line in page.lines],
        "rec_texts": [line.reading.text for line in lines],
        "rec_scores": [round(_score(line.reading), 5) for line in lines],
        "rec_polys": [line.box for line in lines],
        "rec_boxes": [_bounds(line.box) for line in lines],
        "rec_confidences": [round(line.reading.confidence, 5) for line in lines],
        "paragraphs": [paragraph.text for paragraph in page.paragraphs],
    }


def _words(lines: Sequence[PageLine]) -> dict[str, Any]:
    """A word is a Chinese character, a mark, or a run of Latin letters and digits."""
    texts, boxes = [], []
    for line in lines:
        owners = [char for char in line.reading.chars for _ in char.char]
        words = list(_WORD.finditer("".join(char.char for char in line.reading.chars)))
        corners = [((char.left, char.top), (char.right, char.bottom)) for char in owners]
        texts.append([word[0] for word in words])
        boxes.append([_bounds(sum(corners[word.start() : word.end()], ())) for word in words])
    return {"text_word": texts, "text_word_boxes": boxes}


def _bounds(points: Iterable[tuple[int, int]]) -> list[int]:
    xs, ys = zip(*points, strict=True)
    return [min(xs), min(ys), max(xs), max(ys)]


def _pictures(picture: Image.Image, page: Page, lines: Sequence[PageLine]) -> dict[str, str]:
    picture.thumbnail((_PICTURE_SIDE, _PICTURE_SIDE))
    plain, across, down = _jpeg(picture), picture.width / page.width, picture.height / page.height
    pen = ImageDraw.Draw(picture)
    for line in lines:
        pen.line([(x * across, y * down) for x, y in (*line.box, line.box[0])], "#2563c9", 2)
    return {"inputImage": plain, "ocrImage": _jpeg(picture)}


def _jpeg(picture: Image.Image) -> str:
    picture.save(file := io.BytesIO(), "JPEG")
    return base64.b64encode(file.getvalue()).decode()
