"""Splitting the lines of a label list into images and labels."""

import csv
import logging
import re
from collections.abc import Iterator
from itertools import chain, pairwise
from pathlib import Path

from crnn.data.skips import BAD_ROW, Skip
from crnn.data.sources.list_layout import IMAGE_SUFFIX, Layout, is_blank, sample_of
from crnn.data.sources.listed import Row
from crnn.files.paths import IMAGE_SUFFIXES

logger = logging.getLogger(__name__)

Rows = Iterator[Row | Skip]

_NAME_END = re.compile(IMAGE_SUFFIX + r"(?=\s|$)")
_ID_END = re.compile(r"(?=\s)")
_ROW_START = re.compile(IMAGE_SUFFIX + r'"?[\t,;|]')
_SEPARATOR_NAMES = {"\t": "a tab", ",": "a comma", ";": "a semicolon", "|": "a bar", " ": "a space"}
_LOOKED_AT = 200


def plain_rows(path: Path, lines: list[str], layout: Layout) -> Rows:
    """Every character is taken as it stands, quotes included."""
    if layout.separator == " ":
        return _spaced_rows(path, lines, layout)
    return (_row(path, number, line.split(layout.separator), layout) for number, line in _body(lines, layout))


def spreadsheet_rows(path: Path, lines: list[str], layout: Layout) -> Rows:
    """Quotes are CSV's if the whole file obeys CSV's rules; EasyOCR's files need not."""
    if not obeys_csv(lines, layout):
        if any('"' in line for line in lines):
            logger.warning("%s does not follow CSV's quoting, so its quotes are taken as text", path)
        yield from plain_rows(path, lines, layout)
        return
    for number, fields in _records(lines, layout):
        line = lines[number - 1]
        if line != layout.header and not is_blank(line):
            yield _row(path, number, fields, layout)


def obeys_csv(lines: list[str], layout: Layout) -> bool:
    has_quoted_separator = has_bare_separator = False
    try:
        for _, fields in _records(lines, layout):
            if any(_ROW_START.search(field.partition("\n")[2]) for field in fields if "\n" in field):
                return False  # An opening quote in one label has swallowed the rows below.
            has_bare_separator |= len(fields) > layout.columns
            has_quoted_separator |= any(layout.separator in field for field in fields)
    except csv.Error:
        return False
    return has_quoted_separator or not has_bare_separator


def _records(lines: list[str], layout: Layout) -> Iterator[tuple[int, list[str]]]:
    """Each record's first line number, and its fields."""
    body = (_tidy(line, layout.separator) + "\n" for line in lines[layout.first_line :])
    reader = csv.reader(body, delimiter=layout.separator, strict=True)
    number = layout.first_line + 1
    for fields in reader:
        yield number, fields
        number = layout.first_line + reader.line_num + 1


def _tidy(line: str, separator: str) -> str:
    """Remove the spaces that people type around a quoted label, which the csv module takes as text."""
    line = line.lstrip("\ufeff ").rstrip(" ")
    image, _, label = line.partition(separator)
    return image.rstrip(" ") + separator + label.lstrip(" ") if label else line


def _body(lines: list[str], layout: Layout) -> Iterator[tuple[int, str]]:
    for number, line in enumerate(lines, start=1):
        # Joining files repeats their headers and byte order marks.
        line = line.lstrip("\ufeff")
        if number > layout.first_line and line != layout.header and not is_blank(line):
            yield number, line


def _row(path: Path, number: int, fields: list[str], layout: Layout) -> Row | Skip:
    image_at, label_at = layout.image_column, layout.label_column
    if len(fields) <= max(image_at, label_at):
        return _unsplit(path, number, layout.separator.join(fields), layout)
    if not (image := fields[image_at].strip()):
        return Skip(f"{path}, line {number}", BAD_ROW, "it names no image")
    if layout.label_is_last:
        if len(fields) <= layout.columns:
            while len(fields) > label_at + 1 and not fields[-1]:
                fields.pop()
        return Row(number, image, layout.separator.join(fields[label_at:]))
    if any(fields[layout.columns :]):
        detail = f"it has {len(fields)} columns, not {layout.columns}; put its label in quotes"
        return Skip(f"{path}, line {number}", BAD_ROW, detail)
    return Row(number, image, fields[label_at])


def _spaced_rows(path: Path, lines: list[str], layout: Layout) -> Rows:
    """A name with a suffix may hold spaces. An id without one ends at the first."""
    sample = sample_of(lines[layout.first_line :])
    has_suffixes = 2 * sum(bool(_NAME_END.search(line)) for line in sample) > len(sample)
    for number, line in _body(lines, layout):
        line = line.lstrip()
        name_end = (_NAME_END if has_suffixes else _ID_END).search(line)
        if name_end and name_end.end() < len(line):
            yield Row(number, line[: name_end.end()], line[name_end.end() :])
        else:
            yield _unsplit(path, number, line, layout)


def _unsplit(path: Path, number: int, line: str, layout: Layout) -> Skip:
    detail = f"expected an image, {_SEPARATOR_NAMES[layout.separator]} and a label, but found {line[:60]!r}"
    return Skip(f"{path}, line {number}", BAD_ROW, detail)


def has_two_rows(lines: list[str]) -> bool:
    paths = [_is_path(line) for line in lines[:_LOOKED_AT] if line.strip()]
    pairs = sum(first and not second for first, second in pairwise(paths))
    # In other lists, a row that is a path alone has lost its label, and the next names an image too.
    others = (line.lower() for line in lines[:_LOOKED_AT] if not _is_path(line))
    naming = sum(any(suffix in line for suffix in IMAGE_SUFFIXES) for line in others)
    return pairs > max(len(paths) / 3, 2 * naming)


def two_rows(path: Path, lines: list[str]) -> Iterator[Row | Skip]:
    """A lost row spoils one sample, not the pairing of all below it."""
    filled = ((number, line) for number, line in enumerate(lines, start=1) if line.strip())
    for (number, line), (below_number, below) in pairwise(chain([(0, "")], filled, [(0, "")])):
        if _is_path(line):
            image = line.strip().lstrip("\ufeff")
            if below and not _is_path(below):
                yield Row(number, image, below)
            else:
                yield Skip(f"{path}, line {number}", BAD_ROW, f"{image} has no label below it")
        elif below and not _is_path(below):
            yield Skip(f"{path}, line {below_number}", BAD_ROW, "no image stands above it")


def _is_path(line: str) -> bool:
    return line.rstrip().lower().endswith(IMAGE_SUFFIXES) and "\t" not in line.strip()
