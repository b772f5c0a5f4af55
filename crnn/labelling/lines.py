"""The lines to be labelled, each identified by its image's content."""

import hashlib
import logging
import os
import re
from collections import defaultdict
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from PIL import Image
from tqdm import tqdm

from crnn.data.sources import Source, open_source
from crnn.data.sources.folders import look_in
from crnn.errors import CrnnError
from crnn.files.images import load_image, read_image_file

log = logging.getLogger(__name__)

_UNLISTABLE = re.compile(r"[\x00-\x1f\\\ud800-\udfff]|^[\s\[]")
_COPY = re.compile(r"-images/[0-9a-f-]{24,25}\.png$")


class PageError(CrnnError):
    """`code` is a key of static/words.js."""

    def __init__(self, code: str, message: str) -> None:
        super().__init__(message)
        self.code = code


@contextmanager
def reported_as(code: str) -> Iterator[None]:
    try:
        yield
    except PageError:
        raise
    except (CrnnError, OSError) as error:
        raise PageError(code, str(error)) from error


class Line(NamedTuple):
    """`paths` start from the output's folder. Identical files are one line, and an LMDB's line has none."""

    position: int
    label: str | None
    paths: tuple[str, ...]


def digest(data: bytes) -> str:
    return hashlib.blake2b(data, digest_size=12).hexdigest()


class Lines:
    """A line's id is the digest of its image, so it outlasts renaming, reordering and repacking."""

    def __init__(self, data: Path, output: Path, **source_options: str | None) -> None:
        self.data, self.output = data, output
        self.source, self.files = _opened(data, output, source_options)
        self.ids: list[str] = []  # For each position in the data.
        self.by_id: dict[str, Line] = {}
        self._id_at: dict[str, str] = {}
        self._folders: dict[str, str] = {}
        for position in tqdm(range(len(self.files)), "indexing", leave=False, delay=2, disable=None):
            self._add(position)
        if repeats := len(self.ids) - len(self.by_id):
            log.info("%s images are identical to another, and share its label", f"{repeats:,}")

    def id_at(self, path: str) -> str | None:
        """The line that is now at a path, which is spelt as `canonical` gives it."""
        stem = path.rpartition("/")[2].removesuffix(".png")  # A copy is named after its id.
        return self._id_at.get(os.path.normcase(path), stem if stem in self.by_id else None)

    def canonical(self, listed: str) -> str:
        """One spelling for all the ways in which the output can name a file."""
        return self.relative(os.path.join(self.output.parent, listed.replace("\\", "/")))  # noqa: PTH118

    def relative(self, file: str) -> str:
        folder, name = os.path.split(file)
        if folder not in self._folders:
            self._folders[folder] = Path(os.path.realpath(folder)).as_posix() + "/"
            with suppress(ValueError):  # On another drive.
                relative = Path(os.path.relpath(self._folders[folder], self.output.parent)).as_posix()
                self._folders[folder] = "" if relative == "." else f"{relative}/"
        return self._folders[folder] + name

    def title(self, line: str) -> str:
        position, _, paths = self.by_id[line]
        return paths[0] if paths else self.locate(position)

    def locate(self, position: int) -> str:
        return self.source.locate(position) if self.source else str(self.files[position])

    def file_bytes(self, line: str) -> bytes:
        with reported_as("unreadable"):
            data = self._bytes_at(self.by_id[line].position)
        if digest(data) != line:
            raise PageError("imageChanged", f"{self.title(line)} has changed; start `crnn label` again")
        return data

    def image(self, line: str) -> Image.Image:
        with reported_as("unreadable"):
            return load_image(self.file_bytes(line), "RGB")

    def _add(self, position: int) -> None:
        try:
            line = digest(self._bytes_at(position))
            is_readable = True
        except (CrnnError, OSError):
            line, is_readable = digest(ascii(self.locate(position)).encode()), False
        label = None
        with suppress(CrnnError):
            label = self.source.label(position) if self.source else None
        self.ids.append(line)
        known = self.by_id.setdefault(line, Line(position, label, ()))
        file = self.files[position]
        if file is None or _UNLISTABLE.search(path := self.relative(file)) or path in known.paths:
            return
        self.by_id[line] = known._replace(paths=(*known.paths, path))
        if is_readable:  # A file that is out of reach for now has not changed, and keeps its row.
            self._id_at[os.path.normcase(path)] = line

    def _bytes_at(self, position: int) -> bytes:
        return self.source.image_bytes(position) if self.source else read_image_file(self.locate(position))


def copies_folder(output: Path) -> Path:
    """For images that are no files of their own, or whose names a list cannot hold."""
    return output.with_name(f"{output.stem}-images")


def _opened(
    data: Path, output: Path, options: dict[str, str | None]
) -> tuple[Source | None, list[str | None]]:
    present = 0
    if data.is_dir() and not any(options.values()):
        folder = look_in(data)
        lists = [file for file in folder.lists() if file.resolve() != output]
        if not (lists or folder.data_files or folder.has_sidecars()):
            copies = str(copies_folder(output)) + os.sep
            root = data.resolve()
            files = [f"{root}{os.sep}{name}" for name in folder.images]
            if not (files := [file for file in files if not file.startswith(copies)]):
                raise CrnnError(f"{data} holds no images; give a folder of lines, a label list or an LMDB")
            return None, list(files)
        if len(lists) == 1 and not folder.data_files:
            data = lists[0]
        elif not lists and not folder.data_files:
            options = {"format": "sidecar"}
        present = len(folder.images)
    source = open_source(data, **options)
    for skip in source.bad_rows:
        log.warning("%s is left out: %s", skip.where, skip.detail)
    if present > len(source):
        log.warning(
            "%s labels %d of the folder's %d images, and only those are shown. To label them all, name "
            "that list as the output, or move it away",
            *(source.path, len(source), present),
        )
    if output.exists() and output.samefile(source.path):
        raise CrnnError(
            f"{output} is the data itself, which is never changed; choose another name for the output"
        )
    return source, [source.image_path(index) for index in range(len(source))]


def match_copies(lines: Lines, listed: Collection[str], set_aside: Collection[str]) -> dict[str, str]:
    """The lines of copies that are not named after their ids, as a release wrote them, found by their pixels.

    A line that was set aside has no copy. Its position stands in, unless the copies show that lines moved.
    """
    if not any(map(_COPY.search, (*listed, *set_aside))):
        return {}
    by_position = {_positional_path(lines, position): line for position, line in enumerate(lines.ids)}
    wanted: dict[str, list[str]] = defaultdict(list)
    for path in filter(_COPY.search, listed):
        with suppress(CrnnError):
            wanted[_pixel_digest(load_image(lines.output.parent / path, "RGB"))].append(path)
    found: dict[str, str] = {}
    likeliest_first = dict.fromkeys([*filter(None, map(by_position.get, listed)), *lines.by_id])
    for line in tqdm(likeliest_first, "matching copies", leave=False, delay=2, disable=None):
        if not wanted:
            break
        with suppress(CrnnError):
            found |= dict.fromkeys(wanted.pop(_pixel_digest(lines.image(line)), ()), line)
    if all(found.get(path) == by_position[path] for path in listed if path in by_position):
        found |= {path: by_position[path] for path in set_aside if path in by_position}
    return found


def _pixel_digest(image: Image.Image) -> str:
    return digest(repr(image.size).encode() + image.tobytes())


def _positional_path(lines: Lines, position: int) -> str:
    where = lines.locate(position)
    where = where.removeprefix(str(lines.source.path)) if lines.source else lines.relative(where)
    origin, name = (
        hashlib.blake2b(os.fsencode(text), digest_size=size).hexdigest()
        for text, size in ((lines.relative(str(lines.data)), 4), (where, 8))
    )
    return f"{copies_folder(lines.output).name}/{origin}-{name}.png"
