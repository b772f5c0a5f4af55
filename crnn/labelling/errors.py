"""Errors that the page can show in the user's language."""

from collections.abc import Iterator
from contextlib import contextmanager

from crnn.errors import CrnnError


class PageError(CrnnError):
    """`code` is a key of static/words.js."""

    def __init__(self, code: str, message: str) -> None:
        super().__init__(message)
        self.code = code


@contextmanager
def reported_as(code: str) -> Iterator[None]:
    try:
        yield
    except PageError:
        raise
    except (CrnnError, OSError) as error:
        raise PageError(code, str(error)) from error
