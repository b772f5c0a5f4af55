"""Writing so that a crash or a full disk leaves the old file whole."""

import glob
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from crnn.errors import CrnnError


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a scratch path, which takes the place of `path` if the block succeeds."""
    scratch = path.with_name(f".{path.stem}.{os.getpid()}.partial{path.suffix}")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        for leftover in path.parent.glob(f".{glob.escape(path.stem)}.*partial{glob.escape(path.suffix)}"):
            leftover.unlink(missing_ok=True)  # Of a writer that was killed.
        yield scratch
        with scratch.open("rb+") as written:
            os.fsync(written.fileno())
        scratch.replace(path)
    except OSError as error:
        raise CrnnError(f"cannot write {path}: {error.strerror or error}") from error
    finally:
        if scratch.is_file():
            scratch.unlink()
