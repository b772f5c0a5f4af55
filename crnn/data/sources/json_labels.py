"""Labels in JSON: MMOCR's documents and JSON lines, and text_renderer's labels.json."""

import json
import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from crnn.data.skips import BAD_ROW, Skip
from crnn.data.sources.listed import ListSource, Row
from crnn.errors import CrnnError

_IMAGE_FIELDS = ("img_path", "filename", "image")


def looks_like_json(path: Path, text: str) -> bool:
    return path.suffix.lower() in (".json", ".jsonl") or bool(re.match(r'[\s\[]*\{\s*"', text[:4096]))


def json_source(path: Path, text: str) -> ListSource:
    if _is_json_lines(text):
        return ListSource(path, "json", _line_rows(path, text))
    try:
        document = _parse(text)
    except json.JSONDecodeError as error:
        raise CrnnError(
            f"{path}, line {error.lineno}, column {error.colno}: not JSON ({error.msg})"
        ) from None
    except CrnnError as error:
        raise CrnnError(f"{path}: {error}") from None
    rows = (
        _row(f"{path}, entry {number}", number, entry)
        for number, entry in enumerate(_entries(path, document), start=1)
    )
    return ListSource(path, "json", rows, unit="entry")


def _is_json_lines(text: str) -> bool:
    """In a document, objects that fill a line of their own are parted by commas."""
    head = [line.rstrip() for line in text[: 2**16].split("\n") if line.strip()][:10]
    whole_objects = sum(line.startswith("{") and line.endswith("}") for line in head)
    return len(head) > 1 and 2 * whole_objects >= len(head)


def _unique_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    fields = dict(pairs)
    if len(fields) < len(pairs):
        [(repeated, _)] = Counter(key for key, _ in pairs).most_common(1)
        raise CrnnError(f"the key {repeated!r} is given twice; remove one")
    return fields


# Numbers stay as they are spelt: a label of 1.50 is not 1.5.
_DECODER = json.JSONDecoder(parse_int=str, parse_float=str, object_pairs_hook=_unique_keys)


def _parse(text: str) -> Any:
    try:
        return _DECODER.decode(text)
    except RecursionError:
        raise CrnnError("it is nested too deeply to be labels") from None


def _line_rows(path: Path, text: str) -> Iterator[Row | Skip]:
    for number, line in enumerate(text.split("\n"), start=1):
        if line.strip():
            where = f"{path}, line {number}"
            try:
                yield _row(where, number, _parse(line.lstrip("\ufeff")))
            except (json.JSONDecodeError, CrnnError) as error:
                yield Skip(where, BAD_ROW, f"not valid JSON ({getattr(error, 'msg', error)})")


def _entries(path: Path, document: Any) -> list[Any]:
    match document:
        case {"data_list": list() as entries} | (list() as entries):
            return entries
        case {"labels": dict() as labels}:
            return [{"filename": f"images/{name}", "text": text} for name, text in labels.items()]
        case {"filename": _} | {"img_path": _} | {"image": _}:
            return [document]
    raise CrnnError(
        f'{path}: expected JSON with "data_list" (MMOCR) or "labels" (text_renderer), '
        'or one {"filename": ..., "text": ...} a line'
    )


def _row(where: str, number: int, entry: Any) -> Row | Skip:
    fields = entry if isinstance(entry, dict) else {}
    image = next((fields[name] for name in _IMAGE_FIELDS if name in fields), None)
    if not isinstance(image, str) or not image.strip():
        return Skip(where, BAD_ROW, 'it has no "img_path", "filename" or "image"')
    match fields:
        case {"box": _}:
            return Skip(where, BAD_ROW, f"{image} is a page; cut its lines out with `crnn cut`")
        case {"instances": [{"text": str() as text}]} | {"text": str() as text}:
            return Row(number, image.strip(), text)
        case {"instances": [_, _, *_]}:
            return Skip(
                where, BAD_ROW, f"{image} has several instances, so it is a page; crop its lines first"
            )
    return Skip(where, BAD_ROW, f'{image} has no "text"')
