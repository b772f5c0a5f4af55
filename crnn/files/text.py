"""Text files as people save them: UTF-8, UTF-16 or GB18030, with any line end."""

import math
import os
import re
from codecs import BOM_UTF16_BE, BOM_UTF16_LE
from pathlib import Path

from charset_normalizer import from_bytes

from crnn.errors import CrnnError

MAX_TEXT_BYTES = 4 * 2**30

_HEAD_BYTES = 2**16
_ENCODINGS = ["utf_8", "gb18030", "utf_16", "utf_32"]  # The last two by their byte order marks.
_ARCHIVE_SIGNATURES = (b"PK\x03\x04", b"\x1f\x8b", b"\xd0\xcf\x11\xe0", b"Rar!\x1a", b"7z\xbc\xaf")
_THREE_BYTES_OR_MORE = re.compile("[\u0800-\ufffc\U00010000-\U0010ffff]")


def read_text(path: str | os.PathLike[str]) -> str:
    """The file's text, without a byte order mark and with every line end as "\\n"."""
    data = _read_bytes(Path(path))
    try:
        text = decode_text(data)
    except UnicodeDecodeError as error:
        line = error.object[: error.start].decode(error.encoding, "replace").count("\n") + 1
        raise CrnnError(
            f"{path}, line {line}: not valid UTF-8, UTF-16 or GB18030, or a mixture of them. "
            "Mend the line, or save the file as UTF-8."
        ) from None
    if "\0" in text:
        line = text.count("\n", 0, text.index("\0")) + 1
        raise CrnnError(f"{path}, line {line}: holds a zero byte, so it is damaged or not a text file")
    # Writing "\r\n" in text mode on Windows gives "\r\r\n".
    return text.replace("\r\r\n", "\n").replace("\r\n", "\n").replace("\r", "\n")


def decode_text(data: bytes) -> str:
    """Raises UnicodeDecodeError rather than return garbled text for a damaged file."""
    return data.decode(encoding_of(data)).lstrip("\ufeff")


def encoding_of(data: bytes) -> str:
    """Of damaged data, the encoding in which to report the damage."""
    # Unmarked UTF-16 shows in the zero half of each ASCII character.
    unmarked = ["utf_16_le", "utf_16_be"] if b"\0" in data[:_HEAD_BYTES] else []
    found = from_bytes(
        data, cp_isolation=_ENCODINGS + unmarked, threshold=math.inf, preemptive_behaviour=False
    )
    if (best := found.best()) is None:
        return "utf_16" if data.startswith((BOM_UTF16_LE, BOM_UTF16_BE)) else "utf_8"
    # The library takes some short or damaged UTF-8 for GB18030.
    is_utf8 = best.encoding == "gb18030" and (
        "utf_8" in (each.encoding for each in found) or holds_utf8(data)
    )
    return "utf_8" if is_utf8 else best.encoding


def _read_bytes(path: Path) -> bytes:
    try:
        if path.is_dir():
            raise CrnnError(f"{path} is a folder; give a text file")
        if path.stat().st_size > MAX_TEXT_BYTES:
            raise CrnnError(f"{path} is over the limit of {MAX_TEXT_BYTES >> 30} GiB for text; split it")
        data = path.read_bytes()
    except OSError as error:
        raise CrnnError(f"cannot read {path}: {error.strerror or error}") from None
    if data.startswith(_ARCHIVE_SIGNATURES):
        raise CrnnError(f"{path} is an archive or a workbook, not text. Unpack it, or save it as CSV.")
    if re.match(rb"\x80[\x02-\x05]", data) or path.suffix.lower() in (".pkl", ".pickle"):
        raise CrnnError(
            f"{path} is a Python pickle, and loading one could run any code. "
            "If you trust it, load it yourself and save its contents as text."
        )
    return data


def holds_utf8(data: bytes) -> bool:
    """GB18030 accepts nearly any bytes, but its text seldom forms UTF-8's longer sequences."""
    text = data.decode("utf-8", "replace")
    return len(_THREE_BYTES_OR_MORE.findall(text)) > text.count("\ufffd")
