"""The one exception for mistakes that a user can correct."""

from collections.abc import Iterator
from contextlib import contextmanager


class CrnnError(ValueError):
    """Bad input. The message names the file, line or key, and the remedy.

    An option stands as `name` or `name=value`, in backticks; the command line shows it as its flag.
    """


@contextmanager
def needing_whole_install(task: str) -> Iterator[None]:
    """Says what to install where only reading is installed."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise CrnnError(
            f"{task} needs {error.name}, which is not installed; install the whole of crnn, with "
            "'pip install .' in its checkout"
        ) from error
