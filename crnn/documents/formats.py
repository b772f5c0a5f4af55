"""Writing a document's pages as text, JSON, hOCR or a searchable PDF."""

import html
import json
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict
from itertools import chain, groupby
from pathlib import PurePath
from typing import IO, Any
from urllib.parse import quote

from crnn import __version__
from crnn.documents.extras import extra
from crnn.documents.results import Page, PageLine
from crnn.errors import CrnnError
from crnn.files.images import ImageSource

SUFFIXES = {"text": ".txt", "json": ".json", "hocr": ".hocr", "pdf": ".pdf"}
_NOT_IN_XML = re.compile("[\x00-\x1f\ud800-\udfff\ufffe\uffff]")
_HOCR_HEAD = f"""<?xml version="1.0" encoding="UTF-8"?>
<!DOCTYPE html>
<html xmlns="http://www.w3.org/1999/xhtml">
<head>
<title></title>
<meta http-equiv="Content-Type" content="text/html;charset=utf-8"/>
<meta name="ocr-system" content="crnn {__version__}"/>
<meta name="ocr-capabilities" content="ocr_page ocr_par ocr_line ocrx_word ocrp_wconf"/>
</head>
<body>
"""


def write_pages(
    pages: Iterable[Page],
    file: IO[bytes],
    format: str = "text",
    *,
    document: ImageSource = None,
    password: str | None = None,
) -> None:
    """Write one document's pages, as they are read, to a binary file. `format` is text, json, hocr or pdf.

    A PDF is made from the pages' `source`, or from `document` where that was not a path.
    """
    if format not in SUFFIXES:
        raise CrnnError(f"`format` is one of {', '.join(SUFFIXES)}, not {format!r}")
    if format == "pdf":
        extra("crnn.documents.searchable").write_searchable(pages, file, document, password)
        return
    for part in as_strings(pages, format):
        file.write(part.encode("utf-8", "backslashreplace"))


def as_strings(pages: Iterable[Page], format: str) -> Iterator[str]:
    return {"text": _text, "json": _json, "hocr": _hocr}[format](iter(pages))


def _text(pages: Iterator[Page]) -> Iterator[str]:
    """A form feed parts the pages, as in pdftotext's output."""
    for index, page in enumerate(pages):
        yield "\f" * bool(index) + "".join(f"{paragraph.text}\n" for paragraph in page.paragraphs)


def _json(pages: Iterator[Page]) -> Iterator[str]:
    """One object on one line, so that several documents make JSON Lines."""
    first = next(pages, None)
    yield f'{{"source": {json.dumps(first and first.source, ensure_ascii=False)}, "pages": ['
    for index, page in enumerate(chain([first] if first else [], pages)):
        paragraphs = [
            {
                "text": each.text,
                "box": each.box,
                "confidence": round(each.confidence, 5),
                "lines": [*map(_line, each.lines)],
            }
            for each in page.paragraphs
        ]
        keys = ("number", "width", "height", "dpi", "error", "text")
        record = {key: getattr(page, key) for key in keys} | {"paragraphs": paragraphs}
        yield ", " * bool(index) + json.dumps(record, ensure_ascii=False)
    yield "]}\n"


def _line(line: PageLine) -> dict[str, Any]:
    reading = line.reading
    record = {"text": reading.text, "box": line.box, "confidence": round(reading.confidence, 5)}
    record |= {"vertical": reading.vertical, "embedded": line.is_embedded}
    return record | ({"alternatives": [*map(asdict, reading.alternatives)]} if reading.alternatives else {})


def _hocr(pages: Iterator[Page]) -> Iterator[str]:
    yield _HOCR_HEAD
    for index, page in enumerate(pages, start=1):
        name = re.sub(r'[";\\]', lambda found: quote(found[0]), PurePath(page.source or "").name)
        title = f'image "{name}"; bbox 0 0 {page.width} {page.height}; ppageno {page.number - 1}'
        title += f"; scan_res {page.dpi:.0f} {page.dpi:.0f}" if page.dpi else ""
        yield f'<div class="ocr_page" id="page_{index}" title="{_escaped(title)}">\n'
        for paragraph in page.paragraphs:
            yield f'<p class="ocr_par" title="{_bbox(paragraph.box)}">\n'
            for line in paragraph.lines:
                yield f'<span class="ocr_line" title="{_bbox(line.box)}">{" ".join(_words(line))}</span>\n'
            yield "</p>\n"
        yield "</div>\n"
    yield "</body>\n</html>\n"


def _words(line: PageLine) -> Iterator[str]:
    for is_space, group in groupby(line.reading.chars, lambda char: char.char.isspace()):
        if not is_space:
            chars = list(group)
            box = _bbox(
                [corner for char in chars for corner in ((char.left, char.top), (char.right, char.bottom))]
            )
            text, confidence = "".join(char.char for char in chars), min(char.confidence for char in chars)
            title = f"{box}; x_wconf {100 * confidence:.0f}"
            yield f'<span class="ocrx_word" title="{title}">{_escaped(text)}</span>'


def _bbox(points: Sequence[tuple[int, int]]) -> str:
    xs, ys = zip(*points, strict=True)
    return f"bbox {min(xs)} {min(ys)} {max(xs)} {max(ys)}"


def _escaped(text: str) -> str:
    return html.escape(_NOT_IN_XML.sub("\ufffd", text))
