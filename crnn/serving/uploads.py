"""A request's fields and files. No string of a request is ever taken as a path or a URL."""

import base64
import re
from contextlib import closing, suppress
from typing import Any, NamedTuple

from flask import abort, request
from PIL import Image

from crnn.documents.pages import open_document
from crnn.errors import CrnnError
from crnn.files.images import MAX_PIXELS, explain, open_image, pdf_start
from crnn.files.tiff import page_frames, seek

_FRAMES_A_PAGE = 3  # A TIFF's page may come with a thumbnail and a mask.
_KINDS = {str: "a string", int: "a whole number", float: "a number", bool: "true or false", list: "a list"}


class Measured(NamedTuple):
    """`kind` is image, tiff or pdf. `pixels` are the largest page's; a PDF is drawn to fit the limit."""

    kind: str
    pages: int
    pixels: int


def json_body() -> dict[str, Any]:
    if request.content_type and not request.is_json:
        abort(415, "send JSON, with the header 'Content-Type: application/json'")
    with suppress(RecursionError):
        if isinstance(body := request.get_json(force=True, silent=True, cache=False), dict):
            return body
    abort(400, "the body is not a JSON object in UTF-8")


def field(body: dict[str, Any], name: str, kind: type, required: bool = False) -> Any:
    """None if it is absent. A list must hold strings."""
    value = body.get(name)
    if value is None and required:
        raise CrnnError(f"`{name}` is missing")
    if value is not None and type(value) not in ((int, float) if kind is float else (kind,)):
        raise CrnnError(f"`{name}` must be {_KINDS[kind]}")
    if isinstance(value, list) and not all(isinstance(each, str) for each in value):
        raise CrnnError(f"`{name}` must hold strings")
    return value


def from_base64(text: str) -> bytes:
    """It may be wrapped in lines, URL-safe, unpadded, or a data URL."""
    text = "".join(re.sub(r"\Adata:[^,]*;base64,", "", text).split()).rstrip("=")
    try:
        return base64.b64decode(text + "=" * (-len(text) % 4), b"-_", validate=True)
    except ValueError:
        raise CrnnError(
            "send the file's bytes in base64; the service fetches no URL and opens no path"
        ) from None


def measure(data: bytes, max_pages: int, password: str | None = None) -> Measured:
    """From the headers alone, so that a file past the limits is refused before any of it is read."""
    try:
        if pdf_start(data) is not None:
            with closing(open_document(data, password)) as document:
                return Measured("pdf", document.count, 0)
        with open_image(data) as image:
            if _has_frame(image, _FRAMES_A_PAGE * max_pages):  # Counting them all could take minutes.
                return Measured("tiff", max_pages + 1, 0)
            frames, pixels = page_frames(image), image.width * image.height
            for frame in frames[1:]:
                seek(image, frame)
                pixels = max(pixels, image.width * image.height)
            return Measured("tiff" if len(frames) > 1 else "image", len(frames), pixels)
    except Image.DecompressionBombError:
        return Measured("image", 1, MAX_PIXELS + 1)
    except Exception as error:  # On a damaged file, Pillow raises nearly every built-in error.
        raise CrnnError(explain(error)) from error


def _has_frame(image: Image.Image, frame: int) -> bool:
    if image.format != "TIFF":
        return False
    with suppress(Exception):
        image.seek(frame)
        return True
    image.seek(0)
    return False


def check_limit(count: int, limit: int, what: str) -> None:
    if count > limit:
        abort(413, f"the request is over the limit of {limit:,} {what}")
