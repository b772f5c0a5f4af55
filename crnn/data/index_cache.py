"""Keeping the index of a large source between runs."""

import contextlib
import hashlib
import logging
import zipfile
from collections.abc import Iterator
from pathlib import Path

import filelock
import numpy as np
import PIL

from crnn import __version__
from crnn.errors import CrnnError
from crnn.files.atomic import replacing
from crnn.files.paths import cache_folder, remove_unused

logger = logging.getLogger(__name__)

Arrays = dict[str, np.ndarray]

# Raise this when the arrays or the rules that fill them change.
_LAYOUT = 3


def cache_file(fingerprint: bytes) -> Path:
    key = hashlib.blake2b(repr((_LAYOUT, __version__, PIL.__version__, fingerprint)).encode(), digest_size=16)
    return cache_folder() / "index" / f"{key.hexdigest()}.npz"


def load(file: Path) -> Arrays | None:
    """None if it is absent or damaged; the archive's checksums tell."""
    try:
        with file.open("rb") as opened, np.load(opened) as archive:
            arrays = dict(archive)
    except (OSError, ValueError, EOFError, zipfile.BadZipFile):
        return None
    with contextlib.suppress(OSError):
        file.touch()
    return arrays


def save(file: Path, arrays: Arrays) -> None:
    try:
        with replacing(file) as scratch:
            scratch.touch(0o600)  # It holds every label.
            np.savez(scratch, **arrays)  # type: ignore[arg-type]
    except CrnnError as error:
        logger.warning(
            "%s, so the next run reads every image again. Set CRNN_CACHE to a writable folder.", error
        )
        return
    remove_unused(file.parent)


@contextlib.contextmanager
def building(file: Path) -> Iterator[None]:
    """Let one rank build while the others wait. Without a lock they all build, which is only slower."""
    with contextlib.ExitStack() as held:
        with contextlib.suppress(OSError, NotImplementedError):
            file.parent.mkdir(parents=True, exist_ok=True)
            held.enter_context(filelock.FileLock(file.with_suffix(".lock")))
        yield
