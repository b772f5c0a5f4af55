"""Writing so that a crash or a full disk leaves the old file whole."""

import glob
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from crnn.errors import CrnnError


@contextmanager
def replacing(path: Path, sweep: bool = True) -> Iterator[Path]:
    """Yield a scratch path, which takes the place of `path` if the block succeeds.

    A file that is replaced keeps its mode.
    `sweep` first removes what a killed writer left, which takes long in a folder of many files.
    """
    scratch = path.with_name(f".{path.stem}.{os.getpid()}.partial{path.suffix}")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        leftovers = f".{glob.escape(path.stem)}.*partial{glob.escape(path.suffix)}"
        for leftover in path.parent.glob(leftovers) if sweep else ():
            leftover.unlink(missing_ok=True)
        if replaces := path.is_file():
            scratch.touch(0o600)  # What was private is at no moment readable by others.
        yield scratch
        with scratch.open("rb+") as written:
            os.fsync(written.fileno())
        if replaces:
            shutil.copymode(path, scratch)
        scratch.replace(path)
    except OSError as error:
        raise CrnnError(f"cannot write {path}: {error.strerror or error}") from error
    finally:
        if scratch.is_file():
            scratch.unlink()
