"""What a label may be, whichever format it came from."""

import contextlib
import re
from collections.abc import Iterable

from crnn.alphabet import describe_char
from crnn.errors import CrnnError
from crnn.textfile import decode_text

MAX_LABEL_LENGTH = 2000

_NOT_TEXT = re.compile("[\x00-\x1f\x7f-\x9f\ud800-\udfff]")


def clean_label(text: str) -> str:
    """The label without what no image shows: outer white space, zero-width spaces, a space's kind."""
    label = text.replace("\xa0", " ").replace("\u200b", "").replace("\ufeff", "").strip()
    if len(label) > MAX_LABEL_LENGTH:
        raise CrnnError(f"it has {len(label):,} characters, over the limit of {MAX_LABEL_LENGTH:,}")
    if control := _NOT_TEXT.search(label):
        meaning = {"\t": "a tab, or a further column", "\n": "a line break"}.get(control[0])
        raise CrnnError(f"{label[:40]!r} holds {meaning or f'the control code {describe_char(control[0])}'}")
    return label


class LabelDecoder:
    """Decodes labels that are stored one by one.

    A short GB18030 label can be valid UTF-8 by chance (小 reads as Cyrillic С), so the others decide.
    """

    def __init__(self, sample: Iterable[bytes]) -> None:
        is_utf8 = [data.decode("utf-8", "ignore").encode() == data for data in sample if _is_multibyte(data)]
        self._mostly_gb18030 = is_utf8.count(False) >= max(1, is_utf8.count(True))

    def __call__(self, data: bytes) -> str:
        if self._mostly_gb18030 and _is_multibyte(data) and not _is_chinese_utf8(data):
            with contextlib.suppress(UnicodeDecodeError):
                return data.decode("gb18030")
        try:
            return decode_text(data)
        except UnicodeDecodeError:
            raise CrnnError(f"{data[:30]!r} is neither UTF-8 nor GB18030") from None


def _is_multibyte(data: bytes) -> bool:
    return not data.isascii() and not data.startswith((b"\xff\xfe", b"\xfe\xff"))


def _is_chinese_utf8(data: bytes) -> bool:
    text = data.decode("utf-8", "replace")
    return "\ufffd" not in text and all(char.isascii() or char >= "\u2000" for char in text)
