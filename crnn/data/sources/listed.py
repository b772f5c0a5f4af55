"""Labels in memory and images in files: what every format but LMDB becomes."""

import hashlib
import os
import sys
from array import array
from collections.abc import Iterable
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import NamedTuple

from crnn.data.skips import BAD_IMAGE, BAD_LABEL, MISSING_IMAGE, BadSample, Skip, Skips
from crnn.data.sources.image_folder import find_images, image_file
from crnn.data.sources.labels import clean_label
from crnn.errors import CrnnError
from crnn.files.images import read_image_file

_PROBED_ROWS = 50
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
        self._root, self._stale_prefix = str((path if path.is_dir() else path.parent).absolute()), ""

    def __len__(self) -> int:
        return len(self._positions)

    def label(self, i: int) -> str:
        try:
            return clean_label(self._labels[i])
        except CrnnError as error:
            raise BadSample(Skip(self.locate(i), BAD_LABEL, str(error))) from None

    def image_bytes(self, i: int) -> bytes:
        file = self._image_file(i)
        try:
            return read_image_file(file)
        except FileNotFoundError:
            raise BadSample(Skip(self.locate(i), MISSING_IMAGE, f"there is no file {file}")) from None
        except (OSError, ValueError) as error:
            cause = getattr(error, "strerror", None) or str(error)
            raise BadSample(Skip(self.locate(i), BAD_IMAGE, cause)) from None

    def image_path(self, i: int) -> str | None:
        return self._image_file(i)

    def prefetch(self, rows: range) -> None:
        """Start reads into the page cache: a disk serves many at once faster than one by one."""
        if sys.platform == "linux":
            for i in rows:
                with suppress(OSError, ValueError), ExitStack() as opened:  # The read itself reports a fault.
                    file = os.open(self._image_file(i), os.O_RDONLY | os.O_NONBLOCK)
                    opened.callback(os.close, file)
                    os.posix_fadvise(file, 0, _READ_AHEAD_BYTES, os.POSIX_FADV_WILLNEED)

    def locate(self, i: int) -> str:
        if not self._positions[i]:
            return str(self.path / self._images[i])
        return f"{self.path}, {self._unit} {self._positions[i]} ({self._images[i][:200]})"

    def fingerprint(self) -> bytes:
        digest = hashlib.blake2b(repr((self._root, self._stale_prefix, len(self))).encode())
        for strings in (self._images, self._labels):
            digest.update(strings.data)
            digest.update(strings.offsets)
        for i in range(len(self)):
            try:
                status = os.stat(self._image_file(i))  # noqa: PTH116
                digest.update(b"%d %d %d," % (status.st_size, status.st_mtime_ns, status.st_ctime_ns))
            except (OSError, ValueError):
                digest.update(b"absent,")
        return digest.digest()

    def _image_file(self, i: int) -> str:
        return image_file(self._root, self._images[i], self._stale_prefix)

    def find_images(self, folder: Path | None) -> None:
        """Paths start from `folder`, or else from the list's own."""
        names = [self._images[i] for i in range(0, len(self), max(1, len(self) // _PROBED_ROWS))]
        root, self._stale_prefix = find_images(self.path, names, folder, self.format == "ppocrlabel")
        self._root = str(root.absolute())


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
