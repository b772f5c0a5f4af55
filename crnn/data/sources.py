"""Opening labelled lines, whichever way they are stored."""

import logging
import os
from pathlib import Path
from typing import Protocol

from crnn.data.list_source import ListSource, Row
from crnn.data.lmdb_source import DATA_FILE, LmdbSource
from crnn.data.skips import BAD_ROW, Skip
from crnn.errors import CrnnError
from crnn.textfile import read_text

logger = logging.getLogger(__name__)

FORMATS = ("lmdb", "tsv", "csv", "space", "indexed", "cnocr", "json", "sidecar", "filename")


class Source(Protocol):
    format: str
    path: Path
    bad_rows: list[Skip]

    def __len__(self) -> int: ...

    def label(self, i: int) -> str: ...

    def image_bytes(self, i: int) -> bytes: ...

    def locate(self, i: int) -> str: ...

    def fingerprint(self) -> bytes: ...


def open_source(
    path: str | os.PathLike[str], format: str | None = None, label_table: str | os.PathLike[str] | None = None
) -> Source:
    path = Path(path)
    if not path.exists():
        raise CrnnError(f"{path} does not exist. Give an LMDB, a label list or a folder of labelled images.")
    if path.is_dir():
        return LmdbSource(path, [path / DATA_FILE])
    rows: list[Row | Skip] = []
    for number, line in enumerate(read_text(path).split("\n"), start=1):
        image, tab, label = line.partition("\t")
        if line.strip():
            rows.append(Row(number, image, label) if tab else Skip(f"{path}, line {number}", BAD_ROW, "no tab"))
    return ListSource(path, "tsv", rows)
