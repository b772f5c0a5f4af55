"""What outlasts a restart and is no one else's to see: the readings, and the key of open pages."""

import logging
import os
import secrets
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from crnn.files.atomic import replacing
from crnn.files.paths import cache_folder
from crnn.labelling.lines import digest

log = logging.getLogger(__name__)

_UNUSED_SECONDS = 30 * 24 * 3600


@contextmanager
def private_folder(output: Path) -> Iterator[Path]:
    """This user's folder for this output."""
    folder = cache_folder() / "label" / digest(os.fsencode(output))
    try:
        folder.mkdir(0o700, parents=True, exist_ok=True)
        folder.chmod(0o700)  # Fails on a folder that someone else made.
        folder.touch()
    except OSError as error:
        log.warning("%s, so a restart reads every image again. Set CRNN_CACHE to a writable folder.", error)
        with TemporaryDirectory() as temporary:
            yield Path(temporary)
        return
    for other in folder.parent.iterdir():
        with suppress(OSError):
            if time.time() - other.stat().st_mtime > _UNUSED_SECONDS:
                shutil.rmtree(other)
    yield folder


def page_key(folder: Path) -> str:
    if not (file := folder / "key").exists():
        with replacing(file) as scratch:
            scratch.write_text(secrets.token_hex(24))
    return file.read_text()
