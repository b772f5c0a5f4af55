"""Lists with an image's path on one row and its label on the next, as Holmeyoung's fork has them."""

from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path

from crnn.data.skips import BAD_ROW, Skip
from crnn.data.sources.listed import Row
from crnn.files.paths import IMAGE_SUFFIXES

_LOOKED_AT = 200


def has_two_rows(lines: list[str]) -> bool:
    paths = [_is_path(line) for line in lines[:_LOOKED_AT] if line.strip()]
    pairs = sum(first and not second for first, second in pairwise(paths))
    # In other lists, a row that is a path alone has lost its label, and the next names an image too.
    others = (line.lower() for line in lines[:_LOOKED_AT] if not _is_path(line))
    naming = sum(any(suffix in line for suffix in IMAGE_SUFFIXES) for line in others)
    return pairs > max(len(paths) / 3, 2 * naming)


def two_rows(path: Path, lines: list[str]) -> Iterator[Row | Skip]:
    """A lost row spoils one sample, not the pairing of all below it."""
    waiting: Row | None = None
    for number, line in enumerate(lines, start=1):
        if _is_path(line):
            if waiting:
                yield Skip(
                    f"{path}, line {waiting.position}", BAD_ROW, f"{waiting.image} has no label below it"
                )
            waiting = Row(number, line.strip().lstrip("\ufeff"), "")
        elif line.strip():
            yield (
                waiting._replace(label=line)
                if waiting
                else Skip(f"{path}, line {number}", BAD_ROW, "no image stands above it")
            )
            waiting = None
    if waiting:
        yield Skip(f"{path}, line {waiting.position}", BAD_ROW, f"{waiting.image} has no label below it")


def _is_path(line: str) -> bool:
    return line.rstrip().lower().endswith(IMAGE_SUFFIXES) and "\t" not in line.strip()
