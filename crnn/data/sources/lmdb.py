"""Reading the LMDB layout that text recognition toolkits share, and their variants of it."""

import bisect
import itertools
import logging
import os
import threading
import weakref
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import lmdb
import numpy as np

from crnn.data.skips import BAD_LABEL, MISSING_IMAGE, BadSample, Skip
from crnn.data.sources.labels import LabelDecoder, clean_label
from crnn.errors import CrnnError

logger = logging.getLogger(__name__)

DATA_FILE = "data.mdb"
COUNT_KEY = b"num-samples"
IMAGE_KEY = b"image-%09d"
LABEL_KEY = b"label-%09d"

_ALLOW_SHORT = "CRNN_ALLOW_SHORT_LMDB"
_ENCODING_SAMPLE = 200


class LmdbSource:
    """One database, or several taken as one set."""

    format = "lmdb"

    def __init__(self, path: Path, data_files: Sequence[Path]) -> None:
        self.path, self.data_files = path, data_files
        self.bad_rows: list[Skip] = []
        self._databases = [_Database(file) for file in data_files]
        self._starts = [0, *itertools.accumulate(len(database.numbers) for database in self._databases)]
        if not len(self):
            raise CrnnError(
                f"{path} is an empty LMDB: it has no keys like image-000000001 and label-000000001. "
                "Make one with `crnn pack`."
            )

    def __len__(self) -> int:
        return self._starts[-1]

    def label(self, i: int) -> str:
        database, number = self._find(i)
        data = database.get(LABEL_KEY % number)
        try:
            if data is None:
                raise CrnnError(f"there is no key {(LABEL_KEY % number).decode()}")
            return clean_label(database.decode(data))
        except CrnnError as error:
            raise BadSample(Skip(self.locate(i), BAD_LABEL, str(error))) from None

    def image_bytes(self, i: int) -> bytes:
        database, number = self._find(i)
        data = database.get(IMAGE_KEY % number)
        if data is None:
            raise BadSample(Skip(self.locate(i), MISSING_IMAGE, "only its label is there"))
        return data

    def image_path(self, i: int) -> None:
        return None

    def prefetch(self, rows: range) -> None:
        """Nothing: only LMDB knows which pages hold them."""

    def locate(self, i: int) -> str:
        database, number = self._find(i)
        return f"{database.name}, key {(IMAGE_KEY % number).decode()}"

    def fingerprint(self) -> bytes:
        return b"".join(database.fingerprint() for database in self._databases)

    def _find(self, i: int) -> tuple["_Database", int]:
        if not 0 <= i < self._starts[-1]:
            raise IndexError(f"sample {i} of {len(self)}")
        part = bisect.bisect_right(self._starts, i) - 1
        database = self._databases[part]
        return database, database.numbers[i - self._starts[part]]


class _Database:
    def __init__(self, file: Path) -> None:
        self.name = file.parent if file.name == DATA_FILE else file
        self._file = file.resolve()
        self._stamp = _stamp(self._file)
        self._handle: _Handle | None = None
        try:
            self.numbers = self._sample_numbers()
        except lmdb.Error as error:
            raise self._damaged(error) from None
        sample = self.numbers[:: max(1, len(self.numbers) // _ENCODING_SAMPLE)]
        self.decode = LabelDecoder(self.get(LABEL_KEY % number) or b"" for number in sample)

    def __getstate__(self) -> dict[str, Any]:
        return {**self.__dict__, "_handle": None}

    def get(self, key: bytes) -> bytes | None:
        try:
            with self._environment().begin() as transaction:
                return transaction.get(key)
        except lmdb.Error as error:
            raise self._damaged(error) from None

    def fingerprint(self) -> bytes:
        # The transaction number catches a write that a coarse clock would hide.
        return repr((str(self._file), self._stamp, self._environment().info()["last_txnid"])).encode()

    def _environment(self) -> Any:
        if self._handle is None or not self._handle.is_usable():
            if _stamp(self._file) != self._stamp:
                raise CrnnError(f"{self.name} changed while it was being read; start again")
            self._handle = _shared_handle(self._file, self._stamp)
        return self._handle.environment

    def _damaged(self, error: Exception) -> CrnnError:
        return CrnnError(f"{self.name} is a damaged LMDB ({error}). Copy or pack it again.")

    def _sample_numbers(self) -> range | np.ndarray:
        stated = (self.get(COUNT_KEY) or b"").strip()
        count = int(stated) if stated.isdigit() and len(stated) < 19 else None
        if count and self._is_plain(count):
            return range(1, count + 1)
        numbers = self._numbers_after(b"label-")
        if len(numbers) != count:
            numbers = np.union1d(numbers, self._numbers_after(b"image-"))
        if not len(numbers):
            return range(0)
        if count is None:
            logger.warning("%s has no valid num-samples; its writer may have been interrupted", self.name)
        elif count > len(numbers):
            logger.warning("%s: num-samples is %d, but it holds only %d", self.name, count, len(numbers))
        elif count < len(numbers):
            # Packing a shorter list over an old database leaves the old tail behind.
            kept = max(count, int(np.searchsorted(numbers, count, side="right")))
            logger.warning(
                "%s: num-samples is %d, but it holds %d; reading the first %d",
                *(self.name, count, len(numbers), kept),
            )
            numbers = numbers[:kept]
        is_unbroken = len(numbers) and numbers[-1] - numbers[0] + 1 == len(numbers)
        return range(numbers[0], numbers[-1] + 1) if is_unbroken else numbers

    def _is_plain(self, count: int) -> bool:
        """Whether it holds samples 1 to `count` and nothing else, told without visiting them."""
        with self._environment().begin() as transaction:
            cursor = transaction.cursor()
            return (
                self._environment().stat()["entries"] == 2 * count + 1
                and cursor.first()
                and cursor.key() == IMAGE_KEY % 1
                and cursor.set_key(IMAGE_KEY % count)
                and cursor.next()
                and cursor.key() == LABEL_KEY % 1
                and cursor.set_key(LABEL_KEY % count)
                and cursor.next()
                and cursor.key() == COUNT_KEY
                and not cursor.next()
            )

    def _numbers_after(self, prefix: bytes) -> np.ndarray:
        with self._environment().begin() as transaction:
            cursor = transaction.cursor()
            keys = cursor.iternext(values=False) if cursor.set_range(prefix) else ()
            tails = (
                key[len(prefix) :] for key in itertools.takewhile(lambda key: key.startswith(prefix), keys)
            )
            return np.fromiter((int(tail) for tail in tails if len(tail) == 9 and tail.isdigit()), np.int64)


_Stamp = tuple[int, int, int]


def _stamp(file: Path) -> _Stamp:
    try:
        status = file.stat()
    except OSError as error:
        raise CrnnError(f"cannot read {file}: {error.strerror}") from None
    return status.st_ino, status.st_size, status.st_mtime_ns


class _Handle:
    """py-lmdb refuses a second open of one file in a process, so its readers share one of these."""

    def __init__(self, file: Path, stamp: _Stamp) -> None:
        self.environment = _open_whole(file)
        self.stamp = stamp
        self._owner: int | None = os.getpid()

    def is_usable(self) -> bool:
        return self._owner == os.getpid()

    def close(self) -> None:
        self._owner = None
        self.environment.close()


# Weak, so that a database closes with its last reader and can then be replaced or opened by others.
_handles: weakref.WeakValueDictionary[object, _Handle] = weakref.WeakValueDictionary()
_opening = threading.Lock()


def _shared_handle(file: Path, stamp: _Stamp) -> _Handle:
    status = file.stat()
    identity = (status.st_dev, status.st_ino) if status.st_ino else file
    with _opening:
        handle = _handles.get(identity)
        if handle is None or not handle.is_usable() or handle.stamp != stamp:
            if handle is not None:
                handle.close()
            handle = _handles[identity] = _Handle(file, stamp)
        return handle


def _open_whole(file: Path) -> Any:
    """Refuse a truncated file now: reading past the end of a memory map kills the process."""
    size = file.stat().st_size
    if size == 0:
        raise CrnnError(f"{file} is empty (0 bytes). Copy or pack it again.")
    try:
        environment = lmdb.open(str(file), subdir=False, readonly=True, lock=False, readahead=False)
    except lmdb.Error as error:
        cause = str(error).removeprefix(f"{file}: ")
        if "already open" in cause:
            raise CrnnError(f"{file} is open elsewhere in this process; close that handle first") from None
        raise CrnnError(f"cannot open {file} ({cause}). If it is truncated, copy or pack it again.") from None
    needed = (environment.info()["last_pgno"] + 1) * environment.stat()["psize"]
    if size < needed and os.environ.get(_ALLOW_SHORT) != "1":
        environment.close()
        raise CrnnError(
            f"{file} is truncated: it has {size:,} bytes of {needed:,}. Copy or pack it again. "
            f"A sound database that had deletions can be short too; to read one, set {_ALLOW_SHORT}=1."
        )
    return environment
