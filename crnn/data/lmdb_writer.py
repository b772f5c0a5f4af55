"""Writing a database that appears whole or not at all."""

import contextlib
import os
import pickle
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import lmdb
from tqdm import tqdm

from crnn.data.sources.lmdb import COUNT_KEY, DATA_FILE, IMAGE_KEY, LABEL_KEY
from crnn.errors import CrnnError
from crnn.files.outputs import Output, check_outputs, replacing

_FIRST_MAP_BYTES = 2**20
_BATCH_BYTES = 8 * 2**20
# py-lmdb 3 also bundles LMDB 1.0, whose files other toolkits cannot read.
_FILE_FORMAT: dict[str, Any] = {"lib_version": 0} if hasattr(lmdb.Environment, "lib_version") else {}


def lmdb_output(path: Path, overwrite: bool) -> Output:
    if os.path.exists(path / DATA_FILE):  # noqa: PTH110
        refusal = "already holds a database. Choose another name, or pass `overwrite`."
        return Output(path, lambda _: overwrite, refusal, is_folder=True)
    refusal = "exists and is not a database, so it is left alone. Choose another name."
    return Output(path, lambda folder: all(map(_is_leftover, folder.iterdir())), refusal, is_folder=True)


def _is_leftover(path: Path) -> bool:
    return path.name == "lock.mdb" or ".partial" in path.suffixes


class LmdbWriter:
    """`with LmdbWriter(path) as writer: writer.add(image_bytes, label)`

    No database is at `path`, and an older database there is intact, until the block ends without an error.
    """

    def __init__(self, path: str | os.PathLike[str], overwrite: bool = False) -> None:
        self.path, self._overwrite = Path(path), overwrite
        self._count = self._pending_bytes = 0
        self._pending: list[tuple[bytes, bytes]] = []

    def __len__(self) -> int:
        return self._count

    def __enter__(self) -> "LmdbWriter":
        with self._explaining_errors(), contextlib.ExitStack() as cleanup:
            check_outputs([lmdb_output(self.path, self._overwrite)])
            if not self.path.exists():
                cleanup.callback(_remove_if_empty, self.path)
            scratch = cleanup.enter_context(replacing(self.path / DATA_FILE))
            # Labels sort after all images. Holding them back makes every write an append, with full pages.
            self._label_spool = cleanup.enter_context(tempfile.TemporaryFile(dir=self.path))
            self._environment = lmdb.open(
                str(scratch), _FIRST_MAP_BYTES, subdir=False, lock=False, sync=False, **_FILE_FORMAT
            )
            cleanup.callback(self._environment.close)
            self._cleanup = cleanup.pop_all()
        return self

    def add(self, image_bytes: bytes, label: str) -> None:
        self._count += 1
        with self._explaining_errors():
            self._put(IMAGE_KEY % self._count, image_bytes)
            pickle.dump(label.encode(), self._label_spool)

    def finish(self) -> None:
        """Write everything out without publishing it, so that several databases can appear together."""
        if self._label_spool.closed:
            return
        with self._explaining_errors(), self._label_spool, self._environment:
            self._label_spool.seek(0)
            for number in range(1, self._count + 1):
                self._put(LABEL_KEY % number, pickle.load(self._label_spool))
            self._put(COUNT_KEY, b"%d" % self._count)
            self._flush()
            self._environment.sync(True)

    def __exit__(self, *failure: Any) -> None:
        if failure[0]:
            self._cleanup.__exit__(*failure)
            return
        with self._cleanup:
            self.finish()
            check_outputs([lmdb_output(self.path, self._overwrite)])
            (self.path / "lock.mdb").unlink(missing_ok=True)

    def _put(self, key: bytes, value: bytes) -> None:
        self._pending.append((key, value))
        self._pending_bytes += len(key) + len(value)
        if self._pending_bytes >= _BATCH_BYTES:
            self._flush()

    def _flush(self) -> None:
        while self._pending:
            try:
                with self._environment.begin(write=True) as transaction:
                    transaction.cursor().putmulti(self._pending, append=True)
                self._pending, self._pending_bytes = [], 0
            except lmdb.MapFullError:
                # Grown as needed, since Windows allocates a whole map on disk.
                self._environment.set_mapsize(2 * self._environment.info()["map_size"])

    @contextlib.contextmanager
    def _explaining_errors(self) -> Iterator[None]:
        try:
            yield
        except (OSError, lmdb.Error) as error:
            cause = getattr(error, "strerror", None) or error
            raise CrnnError(
                f"cannot write {self.path}: {cause}. Check the disk's free space and permissions."
            ) from error


def write_lmdb(path: Path, samples: Iterable[tuple[bytes, str]], count: int, overwrite: bool = False) -> None:
    with LmdbWriter(path, overwrite) as writer:
        for image, text in tqdm(samples, f"writing {path}", count, leave=False, unit=" lines", disable=None):
            writer.add(image, text)


def _remove_if_empty(folder: Path) -> None:
    with contextlib.suppress(OSError):
        folder.rmdir()
