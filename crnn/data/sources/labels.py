"""What a label may be, whichever format it came from."""

import contextlib
import re
from collections import Counter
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
    """Decodes labels that are stored one by one, in the encoding of most: a short one cannot tell its own."""

    def __init__(self, sample: Iterable[bytes]) -> None:
        votes = Counter(encoding_of(data) for data in sample if not data.isascii())
        self._usual = "gb18030" if votes["gb18030"] >= max(1, votes["utf_8"]) else "utf_8"

    def __call__(self, data: bytes) -> str:
        if self._usual == "utf_8" or not holds_utf8(data):
            with contextlib.suppress(UnicodeDecodeError):
                return data.decode(self._usual)
        try:
            return decode_text(data)
        except UnicodeDecodeError:
            raise CrnnError(f"{data[:30]!r} is neither UTF-8 nor GB18030") from None
