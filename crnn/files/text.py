"""Text files as people save them: UTF-8, UTF-16, GB18030 or Big5, with any line end."""

import os
import re
from collections.abc import Iterator
from itertools import chain
from pathlib import Path

import chardet

from crnn.errors import CrnnError
from crnn.files.paths import with_home

MAX_TEXT_BYTES = 4 * 2**30

_SAMPLE_BYTES = 2**17
_ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "gb18030", "big5hkscs")
# Python's Big5 codec gives these signs other characters than Windows and browsers do.
_BIG5_SIGNS = str.maketrans("•､‾∼♁☉¥¢£", "‧﹑¯～⊕⊙￥￠￡")
_COMMON_GB2312 = re.compile(rb"(?:[\x01-\x7f]|[\xa1\xa3\xb0-\xd7][\xa1-\xfe])*")
_ARCHIVE_SIGNATURES = (b"PK\x03\x04", b"\x1f\x8b", b"\xd0\xcf\x11\xe0", b"Rar!\x1a", b"7z\xbc\xaf")
_THREE_BYTES_OR_MORE = re.compile("[\u0800-\ufffc\U00010000-\U0010ffff]")
_SOME_LINES = re.compile(r"(?s).{1,262144}[^\n]*")


def read_text(path: str | os.PathLike[str], max_bytes: int = MAX_TEXT_BYTES) -> str:
    """The file's text, without a byte order mark and with every line end as "\\n"."""
    data = _read_bytes(Path(path), max_bytes)
    try:
        text = decode_text(data)
    except UnicodeDecodeError as error:
        line = error.object[: error.start].decode(error.encoding, "replace").count("\n") + 1
        raise CrnnError(
            f"{path}, line {line}: not valid UTF-8, UTF-16, GB18030 or Big5, or a mixture of them, or too "
            "little text to tell GB18030 from Big5. Correct the line, or save the file as UTF-8."
        ) from None
    if "\0" in text:
        line = text.count("\n", 0, text.index("\0")) + 1
        raise CrnnError(f"{path}, line {line}: holds a zero byte, so it is damaged or not a text file")
    # Writing "\r\n" in text mode on Windows gives "\r\r\n".
    return text.replace("\r\r\n", "\n").replace("\r\n", "\n").replace("\r", "\n")


def decode_text(data: bytes, encoding: str | None = None) -> str:
    """Raises UnicodeDecodeError rather than return garbled text for a damaged or ambiguous file."""
    encoding = encoding or encoding_of(data)
    text = data.decode(encoding).lstrip("\ufeff")
    return text.translate(_BIG5_SIGNS) if encoding == "big5hkscs" else text


def encoding_of(data: bytes) -> str:
    """UTF-8 where there is no telling, so that decoding fails at the ambiguous line."""
    beyond_ascii = re.search(rb"[\x80-\xff]", data)
    start = beyond_ascii.start() // 1024 * 1024 if beyond_ascii else 0
    sample = data[start : start + _SAMPLE_BYTES]
    found = chardet.detect(sample, include_encodings=_ENCODINGS, no_match_encoding=None, compat_names=False)
    encoding = found["encoding"]
    if encoding in ("big5hkscs", None) and _COMMON_GB2312.fullmatch(sample):
        return "gb18030"  # A word or two gives the library too little to go on.
    is_damaged_utf8 = encoding in ("gb18030", "big5hkscs") and holds_utf8(sample)
    return "utf-8" if is_damaged_utf8 or not encoding else encoding


def _read_bytes(path: Path, max_bytes: int) -> bytes:
    try:
        if path.is_dir():
            raise CrnnError(f"{path} is a folder; give a text file")
        if path.stat().st_size > max_bytes:
            raise CrnnError(
                f"{path} is too large: it is over the limit of {max_bytes >> 20:,} MiB for its kind"
            )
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


def lines_of(text: str) -> Iterator[str]:
    """Split a piece at a time: a list of short lines takes 20 times the memory of their text."""
    return chain.from_iterable(piece[0].split("\n") for piece in _SOME_LINES.finditer(text))


def text_or_file(given: str | Path, option: str) -> str:
    """A file's text, or else what was given. A mistyped file name must not pass for text."""
    if isinstance(given, Path) or os.path.isfile(with_home(given)):  # noqa: PTH113
        return read_text(with_home(given))
    if re.fullmatch(r".*\.(txt|csv|tsv|xlsx?|docx?|json)|[\w~.:-]*[/\\][\w./\\-]*[A-Za-z]", given, re.I):
        raise CrnnError(f"{option}: there is no file {given}; give a file, or the text itself")
    return given
