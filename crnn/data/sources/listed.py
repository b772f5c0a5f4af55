"""Labels in memory and images in files: what every format but LMDB becomes."""

import hashlib
import itertools
import logging
import os
import sys
from array import array
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from crnn.data.skips import BAD_IMAGE, BAD_LABEL, MISSING_IMAGE, BadSample, Skip, Skips
from crnn.data.sources.labels import clean_label
from crnn.errors import CrnnError
from crnn.files.images import read_image_file
from crnn.files.paths import IMAGE_SUFFIXES

logger = logging.getLogger(__name__)

_PROBED_ROWS = 20
_PROBED_FOLDERS = 200
_READ_AHEAD_BYTES = 2**17


class Row(NamedTuple):
    """`position` is a line number, an entry's number in a JSON document, or 0 for a folder's file."""

    position: int
    image: str
    label: str


class ListSource:
    def __init__(self, path: Path, format: str, rows: Iterable[Row | Skip], unit: str = "line") -> None:
        self.path = path
        self.format = format
        self.bad_rows: list[Skip] = []
        self._unit = unit
        self._positions = array("I")
        self._images = _Strings()
        self._labels = _Strings()
        for row in rows:
            if isinstance(row, Skip):
                self.bad_rows.append(row)
            else:
                self._positions.append(row.position)
                # A name read from a folder is exact; one from a list may have been written on Windows.
                self._images.append(row.image.replace("\\", "/") if row.position else row.image)
                self._labels.append(row.label)
        if not len(self):
            why = Skips(self.bad_rows).explain() or "Give each image a row with its path and its text."
            raise CrnnError(f"{path} has no samples in the {format} format.\n{why}")
        self._root = str(self._find_image_folder().absolute())

    def __len__(self) -> int:
        return len(self._positions)

    def label(self, i: int) -> str:
        try:
            return clean_label(self._labels[i])
        except CrnnError as error:
            raise BadSample(Skip(self.locate(i), BAD_LABEL, str(error))) from None

    def image_bytes(self, i: int) -> bytes:
        file = self._image_file(self._root, i)
        try:
            return read_image_file(file)
        except FileNotFoundError:
            raise BadSample(Skip(self.locate(i), MISSING_IMAGE, f"there is no file {file}")) from None
        except (OSError, ValueError) as error:
            cause = getattr(error, "strerror", None) or str(error)
            raise BadSample(Skip(self.locate(i), BAD_IMAGE, cause)) from None

    def prefetch(self, rows: range) -> None:
        for i in rows:
            _read_ahead(self._image_file(self._root, i))

    def locate(self, i: int) -> str:
        if not self._positions[i]:
            return str(self.path / self._images[i])
        return f"{self.path}, {self._unit} {self._positions[i]} ({self._images[i][:200]})"

    def fingerprint(self) -> bytes:
        digest = hashlib.blake2b(repr((self._root, len(self))).encode())
        for strings in (self._images, self._labels):
            digest.update(strings.data)
            digest.update(strings.offsets)
        for i in range(len(self)):
            try:
                status = os.stat(self._image_file(self._root, i))  # noqa: PTH116
                digest.update(b"%d %d %d," % (status.st_size, status.st_mtime_ns, status.st_ctime_ns))
            except (OSError, ValueError):
                digest.update(b"absent,")
        return digest.digest()

    def _image_file(self, root: str, i: int) -> str:
        # Plain strings: pathlib would cost more than reading the image does.
        file = os.path.join(root, self._images[i])  # noqa: PTH118
        if file.lower().endswith(IMAGE_SUFFIXES):
            return file
        # Some tools list an id and leave the suffix out.
        return next(filter(os.path.isfile, (file + suffix for suffix in ("", *IMAGE_SUFFIXES))), file)

    def _find_image_folder(self) -> Path:
        """Paths start from the list's folder, unless none of them is found there."""
        if self.path.is_dir():
            return self.path
        home = self.path.parent
        probed = range(0, len(self), max(1, len(self) // _PROBED_ROWS))

        def found(folder: Path) -> int:
            return sum(os.path.isfile(self._image_file(str(folder), i)) for i in probed)  # noqa: PTH113

        if found(home):
            return home
        for candidates in _other_image_folders(self.path):
            hits = {folder: found(folder) for folder in candidates}
            best = [folder for folder, count in hits.items() if count and count == max(hits.values())]
            if len(best) > 1:
                raise CrnnError(
                    f"{self.path}: its images could be those in {best[0]} or in {best[1]}. "
                    "Move the list into the right folder, or write the folder in its paths."
                )
            if best:
                logger.info("%s: images are in %s", self.path, best[0])
                return best[0]
        return home


def _read_ahead(path: str) -> None:
    """Start a read into the page cache: a disk serves many at once faster than one by one."""
    if sys.platform != "linux":
        return
    try:
        descriptor = os.open(path, os.O_RDONLY | os.O_NONBLOCK)
        try:
            os.posix_fadvise(descriptor, 0, _READ_AHEAD_BYTES, os.POSIX_FADV_WILLNEED)
        finally:
            os.close(descriptor)
    except (OSError, ValueError):  # The read itself reports it.
        return


def _other_image_folders(path: Path) -> Iterator[list[Path]]:
    """Where tools put the images, from the most to the least usual."""
    home = path.parent
    yield [home / "images"]
    yield [home / path.stem]
    yield [home.resolve().parent]
    yield [Path.cwd()]
    with os.scandir(home) as entries:
        folders = (Path(entry) for entry in entries if entry.is_dir())
        yield sorted(itertools.islice(folders, _PROBED_FOLDERS))


class _Strings:
    """Many strings in two buffers, which forked workers share and which pickle at the speed of a copy."""

    def __init__(self) -> None:
        self.data = bytearray()
        self.offsets = array("Q", [0])

    def append(self, text: str) -> None:
        self.data += text.encode("utf-8", "surrogatepass")
        self.offsets.append(len(self.data))

    def __getitem__(self, i: int) -> str:
        return self.data[self.offsets[i] : self.offsets[i + 1]].decode("utf-8", "surrogatepass")
