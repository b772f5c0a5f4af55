"""Opening labelled lines, whichever way they are stored."""

import logging
import os
from pathlib import Path
from typing import Protocol

from crnn.data.skips import Skip
from crnn.data.sources.folders import Folder, filename_rows, look_in, sidecar_rows
from crnn.data.sources.listed import ListSource
from crnn.data.sources.lists import list_source
from crnn.data.sources.lmdb import DATA_FILE, LmdbSource
from crnn.errors import CrnnError
from crnn.files.paths import IMAGE_SUFFIXES, with_home

logger = logging.getLogger(__name__)

_FOLDER_FORMATS = {"sidecar": sidecar_rows, "filename": filename_rows}
_LIST_FORMATS = ("tsv", "csv", "space", "scored", "two-row", "indexed", "cnocr", "json", "ppocrlabel")
FORMATS = ("lmdb", *_LIST_FORMATS, *_FOLDER_FORMATS)
_WHAT_TO_GIVE = "Give an LMDB, a label list or a folder of labelled images."


class Source(Protocol):
    """Samples counted from 0. It can be pickled, and used in forked and spawned processes."""

    format: str
    path: Path
    bad_rows: list[Skip]  # rows that could not be parsed, and so are not among the samples

    def __len__(self) -> int: ...

    def label(self, i: int) -> str:
        """Raises BadSample."""

    def image_bytes(self, i: int) -> bytes:
        """The encoded file, as it is stored. Raises BadSample."""

    def image_path(self, i: int) -> str | None:
        """Where the image is a file of its own."""

    def prefetch(self, rows: range) -> None:
        """A hint that these images are about to be read."""

    def locate(self, i: int) -> str:
        """The file and line, or the key, for a message."""

    def fingerprint(self) -> bytes:
        """Changes whenever any sample does."""


def open_source(
    path: str | os.PathLike[str],
    format: str | None = None,
    label_table: str | os.PathLike[str] | None = None,
    image_folder: str | os.PathLike[str] | None = None,
) -> Source:
    """Detects the format unless one of FORMATS is given, and raises if two readings are possible."""
    if format is not None and format not in FORMATS:
        raise CrnnError(f"unknown format {format!r}; choose from {', '.join(FORMATS)}")
    if label_table is not None and format not in (None, "indexed"):
        raise CrnnError(f"`label_table` belongs to the indexed format, not to {format}; drop one of them")
    table = None if label_table is None else Path(label_table)
    try:
        source = _open(Path(path), "indexed" if table else format, table)
        if isinstance(source, ListSource) and source.path.is_file():
            source.find_images(None if image_folder is None else with_home(Path(image_folder)))
        elif image_folder is not None:
            raise CrnnError(f"`image_folder` belongs to a label list, and {path} is not one")
    except OSError as error:
        raise CrnnError(f"cannot read {error.filename or path}: {error.strerror}") from None
    logger.info("%s: %s lines, format %s", source.path, f"{len(source):,}", source.format)
    return source


def _open(path: Path, format: str | None, table: Path | None) -> Source:
    if not path.exists():
        raise CrnnError(f"{path} does not exist. {_WHAT_TO_GIVE}")
    if path.is_dir():
        if format in (None, "lmdb") and (path / DATA_FILE).is_file():
            return LmdbSource(path, [path / DATA_FILE])
        return _open_folder(look_in(path), format, table)
    if format == "lmdb" or (format is None and path.suffix.lower() in (".mdb", ".lmdb")):
        return LmdbSource(path, [path])
    if format in _FOLDER_FORMATS:
        raise CrnnError(f"{path} is a file, and the {format} format reads a folder of images")
    if path.suffix.lower() in IMAGE_SUFFIXES:
        raise CrnnError(f"{path} is a single image. {_WHAT_TO_GIVE}")
    return list_source(path, format, table)


def _open_folder(folder: Folder, format: str | None, table: Path | None) -> Source:
    format = format or _detect_in_folder(folder)
    if format == "lmdb":
        if not folder.data_files:
            raise CrnnError(
                f"{folder.path} is not an LMDB: it has no {DATA_FILE}. Make one with `crnn pack`."
            )
        logger.info("%s: reading as one set: %s", folder.path, _names(folder.data_files, folder.path))
        return LmdbSource(folder.path, folder.data_files)
    if format in _FOLDER_FORMATS:
        return ListSource(folder.path, format, _FOLDER_FORMATS[format](folder))
    lists = folder.lists()
    if len(lists) != 1:
        found = f"several label lists ({_names(lists, folder.path)})" if lists else "no label list"
        raise CrnnError(f"{folder.path} holds {found}. Give the path of the list itself.")
    return list_source(lists[0], format, table)


def _detect_in_folder(folder: Folder) -> str | None:
    """None stands for a label list, whose own format is found by reading it."""
    readings: dict[str | None, str] = {}
    if lists := folder.lists():
        readings[None] = f"a label list (give its path: {_names(lists, folder.path)})"
    if folder.data_files:
        readings["lmdb"] = f"{_names(folder.data_files, folder.path)} (pass `format=lmdb`)"
    if folder.has_sidecars():
        readings["sidecar"] = "a text file beside each image (pass `format=sidecar`)"
    if len(readings) > 1:
        raise CrnnError(f"{folder.path} holds {' and '.join(readings.values())}. Choose one.")
    if readings:
        return next(iter(readings))
    # Last, since names lose punctuation.
    if folder.has_labels_in_names():
        return "filename"
    if not folder.images:
        raise CrnnError(f"{folder.path} holds no {DATA_FILE}, label list or images. {_WHAT_TO_GIVE}")
    raise CrnnError(
        f"{folder.path} holds images, such as {folder.images[0]}, but no labels that can be recognised. "
        "Give the label list's path, or pass `format=filename` if the names are TEXT_NUMBER."
    )


def _names(paths: list[Path], folder: Path, shown: int = 5) -> str:
    more = f" and {len(paths) - shown} more" if len(paths) > shown else ""
    return ", ".join(str(path.relative_to(folder)) for path in paths[:shown]) + more
