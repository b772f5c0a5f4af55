"""Saying what to install where only reading is installed."""

from collections.abc import Iterator
from contextlib import contextmanager

from crnn.errors import CrnnError


@contextmanager
def needing_whole_install(task: str) -> Iterator[None]:
    try:
        yield
    except ModuleNotFoundError as error:
        raise CrnnError(
            f"{task} needs {error.name}, which is not installed; install the whole of crnn, with "
            "'pip install .' in its checkout"
        ) from error
