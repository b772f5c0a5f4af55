"""POST /lines: images of single lines, with a pattern or a list of choices."""

from typing import Any

from crnn import CrnnError, Recognizer
from crnn.files.images import MAX_PIXELS
from crnn.serving.limits import MAX_CHOICES, MAX_LINES, MAX_PATTERN_LENGTH
from crnn.serving.uploads import check_limit, field, from_base64, measure

_OPTIONS = {"allow": str, "pattern": str, "choices": list, "alternatives": int}


def read_lines(body: dict[str, Any], recognizer: Recognizer, decoding: dict[str, Any]) -> dict[str, Any]:
    """An unreadable image gets an error in its place, and the others are still read."""
    texts, options = field(body, "images", list, required=True), _options(body, decoding)
    check_limit(len(texts), MAX_LINES, "images")
    opened = [_opened(text) for text in texts]
    images = [each for each in opened if isinstance(each, tuple)]
    check_limit(sum(pixels for _, pixels in images), MAX_PIXELS, "pixels in all")
    read = iter(list(recognizer.stream([data for data, _ in images], **options)))
    results = (each if isinstance(each, CrnnError) else next(read) for each in opened)
    return {
        "lines": [{"error": str(each)} if isinstance(each, CrnnError) else each.to_json() for each in results]
    }


def _options(body: dict[str, Any], defaults: dict[str, Any]) -> dict[str, Any]:
    if unknown := body.keys() - {"images", "logId", *_OPTIONS}:  # A misspelt pattern must not be ignored.
        raise CrnnError(f"`{min(unknown)[:40]}` is not a field; use images, {', '.join(_OPTIONS)}")
    given = {name: value for name, kind in _OPTIONS.items() if (value := field(body, name, kind)) is not None}
    check_limit(len(given.get("choices", ())), MAX_CHOICES, "choices")
    check_limit(len(given.get("pattern", "")), MAX_PATTERN_LENGTH, "characters in a pattern")
    replaced = dict.fromkeys(("allow", "pattern", "choices")) if given.keys() - {"alternatives"} else {}
    return defaults | replaced | given


def _opened(text: str) -> tuple[bytes, int] | CrnnError:
    """The image's bytes, and how many pixels it has."""
    try:
        kind, _, pixels = measure(data := from_base64(text), max_pages=1)
    except CrnnError as error:
        return error
    return (data, pixels) if kind == "image" else CrnnError("it is a document, not a line; send it to /ocr")
