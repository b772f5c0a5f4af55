"""What a label may be, whichever format it came from."""

import contextlib
import re
from codecs import BOM_UTF16_BE, BOM_UTF16_LE
from collections.abc import Iterable

from crnn.alphabet import describe_char
from crnn.errors import CrnnError
from crnn.files.text import decode_text, encoding_of, holds_utf8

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
    """Decodes labels that are stored one by one. A short one cannot tell its encoding; many together can."""

    def __init__(self, sample: Iterable[bytes]) -> None:
        labels = [data for data in sample if not data.isascii()]
        legacy = [
            data for data in labels if "\ufffd" in data.decode("utf-8", "replace") and not _is_unicode(data)
        ]
        self._legacy = encoding_of(b"\n".join(legacy)) if legacy else None
        self._is_mostly_legacy = 2 * len(legacy) >= max(1, len(labels))

    def __call__(self, data: bytes) -> str:
        if not self._is_mostly_legacy and b"\0" not in data:
            with contextlib.suppress(UnicodeDecodeError):
                return data.decode("utf-8")
        try:
            return decode_text(data, None if _is_unicode(data) else self._legacy)
        except UnicodeDecodeError:
            raise CrnnError(f"{data[:30]!r} is not UTF-8, nor clearly GB18030 or Big5") from None


def _is_unicode(data: bytes) -> bool:
    return data.startswith((BOM_UTF16_LE, BOM_UTF16_BE)) or b"\0" in data or holds_utf8(data)
