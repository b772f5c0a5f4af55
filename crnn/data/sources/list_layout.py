"""Finding how a label list is laid out: its separator, header and columns."""

import logging
import re
from collections import Counter
from dataclasses import dataclass, replace
from pathlib import Path

from crnn.errors import CrnnError
from crnn.files.paths import IMAGE_SUFFIXES

logger = logging.getLogger(__name__)

IMAGE_SUFFIX = "(?i:" + "|".join(map(re.escape, IMAGE_SUFFIXES)) + ")"
SEPARATORS = "\t,;| "

_AFTER_IMAGE = re.compile(IMAGE_SUFFIX + r'"?(?: *(\t)|([,;|])|\s|$)')
_IMAGE_HEADING = re.compile(
    r"(?:(?:image|img|file|pic|picture)s?)?(?:file)?(?:name|path|id)?|(?:图片|图像|文件)?(?:名|名称|路径)?"
)
_LABEL_HEADING = re.compile(
    r"(?:label|word|text|transcription|content)s?|gt|groundtruth|标签|文本|文字|内容|标注"
)
_HEADER_WITHIN = 20
_SAMPLED_LINES = 1000
_LOOKED_AT = 4096  # characters of a line


@dataclass(frozen=True)
class Layout:
    separator: str
    header: str | None = None
    first_line: int = 0  # index of the first line below the header
    columns: int = 2
    image_column: int = 0
    label_column: int = 1
    label_is_last: bool = True  # of the named columns, so it may hold the separator


def sample_of(lines: list[str]) -> list[str]:
    """Lines from all over the file, cut short, so that looking costs the same for any size."""
    step = max(1, len(lines) // _SAMPLED_LINES)
    filled = [line for line in lines[::step] if not is_blank(line)]
    # A step can land on every one of a double-spaced file's blank lines.
    return [line[:_LOOKED_AT] for line in filled or lines[:_SAMPLED_LINES] if not is_blank(line)]


def is_blank(line: str) -> bool:
    """Spreadsheets write an empty row as its separators."""
    return not line.strip(SEPARATORS + '"\ufeff\u3000\xa0\x1a')


def find_layout(path: Path, lines: list[str], separators: str) -> Layout:
    """`separators` are those that the caller allows."""
    for number, line in enumerate(lines[:_HEADER_WITHIN], start=1):
        if len(line) > _LOOKED_AT or _AFTER_IMAGE.search(line):
            break
        for separator in separators:
            if layout := _layout_of_header(path, number, line, separator):
                if any(not is_blank(title) for title in lines[: number - 1]):
                    logger.info("%s: the header is line %d; the lines above it are not samples", path, number)
                return replace(layout, header=line, first_line=number)
    sample = sample_of(lines)
    votes = Counter(_separator_of(line) for line in sample)
    separator = max(separators, key=lambda separator: votes[separator])
    if separator != " " and sample and all(_is_label_then_image(line, separator) for line in sample):
        return Layout(separator, image_column=1, label_column=0, label_is_last=False)
    return Layout(separator)


def _is_label_then_image(line: str, separator: str) -> bool:
    first, _, rest = line.partition(separator)
    return not _AFTER_IMAGE.search(first) and rest.rstrip(' "').lower().endswith(IMAGE_SUFFIXES)


def _separator_of(line: str) -> str | None:
    if (match := _AFTER_IMAGE.search(line)) and match.end() < len(line.rstrip()):
        return match[1] or match[2] or " "
    if "\t" in line:
        return "\t"
    after_id = re.search("[,;| ]", line.strip())
    return after_id[0] if after_id else None


def _layout_of_header(path: Path, number: int, line: str, separator: str) -> Layout | None:
    fields = line.split() if separator == " " else line.split(separator)
    names = [re.sub(r"[\W_]", "", field).lower() for field in fields]
    images = [i for i, name in enumerate(names) if name and _IMAGE_HEADING.fullmatch(name)]
    labels = [i for i, name in enumerate(names) if _LABEL_HEADING.fullmatch(name)]
    if not images or not labels:
        return None
    # Beside a file name, an id is only a row number.
    images = [i for i in images if not names[i].endswith("id")] or images
    for kind, columns in (("image", images), ("text", labels)):
        if len(columns) > 1:
            raise CrnnError(
                f"{path}, line {number}: the {kind} could be in column {fields[columns[0]]!r} or "
                f"{fields[columns[1]]!r}. Remove or rename one of them."
            )
    return Layout(
        separator,
        columns=len(names),
        image_column=images[0],
        label_column=labels[0],
        label_is_last=not any(names[labels[0] + 1 :]),
    )
