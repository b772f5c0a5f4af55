"""What a label may be, whichever format it came from."""

import re

from crnn.alphabet import describe_char
from crnn.errors import CrnnError

MAX_LABEL_LENGTH = 2000

_NOT_TEXT = re.compile("[\x00-\x1f\x7f-\x9f\ud800-\udfff]")


def clean_label(text: str) -> str:
    """The label without the white space around it, which no image shows. All else is kept."""
    label = text.strip()
    if len(label) > MAX_LABEL_LENGTH:
        raise CrnnError(f"it has {len(label):,} characters, over the limit of {MAX_LABEL_LENGTH:,}")
    if control := _NOT_TEXT.search(label):
        raise CrnnError(f"{label[:40]!r} holds the control character {describe_char(control[0])}")
    return label
