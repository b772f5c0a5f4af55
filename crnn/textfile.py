"""Text files as people save them: UTF-8, UTF-16 or GB18030, with any line end."""

import codecs
import os
import re
from pathlib import Path

from crnn.errors import CrnnError

MAX_TEXT_BYTES = 4 * 2**30

_HEAD_BYTES = 2**16
# UTF-32's little-endian mark begins with UTF-16's, so it comes first.
_BYTE_ORDER_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
    (codecs.BOM_UTF8, "utf-8"),
)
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
    """Raises UnicodeDecodeError rather than return garbled text for damaged UTF-8."""
    encoding = _unicode_encoding(data[:_HEAD_BYTES])
    try:
        text = data.decode(encoding or "utf-8")
    except UnicodeDecodeError as error:
        around = data[max(0, error.start - _HEAD_BYTES) : error.start + _HEAD_BYTES]
        if encoding or _holds_utf8(around):
            raise
        text = data.decode("gb18030")
    return text.lstrip("\ufeff")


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
    return data


def _unicode_encoding(head: bytes) -> str | None:
    for mark, encoding in _BYTE_ORDER_MARKS:
        if head.startswith(mark):
            return encoding
    # Without a mark, UTF-16 shows in the zero half of each ASCII character.
    even, odd = head[0::2].count(0), head[1::2].count(0)
    if abs(even - odd) > len(head) / 20 and b"\0\0\0" not in head:
        return "utf-16-le" if odd > even else "utf-16-be"
    return None


def _holds_utf8(data: bytes) -> bool:
    """GB18030 accepts nearly any bytes, but its text seldom forms UTF-8's longer sequences."""
    text = data.decode("utf-8", "replace")
    return len(_THREE_BYTES_OR_MORE.findall(text)) > text.count("\ufffd")
