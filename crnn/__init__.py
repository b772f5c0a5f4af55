"""Train, fine-tune and run CRNN recognisers for lines of Chinese text."""

# ruff: noqa: F401
from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from crnn.documents.page_reader import PageReader
    from crnn.documents.results import Page, PageLine, Paragraph
    from crnn.errors import CrnnError
    from crnn.reading.recognizer import Recognizer
    from crnn.reading.results import Alternative, Char, Reading
    from crnn.training.export import export

__version__ = "0.1.0"
_HOMES = {
    "Alternative": "reading.results",
    "Char": "reading.results",
    "CrnnError": "errors",
    "Page": "documents.results",
    "PageLine": "documents.results",
    "PageReader": "documents.page_reader",
    "Paragraph": "documents.results",
    "Reading": "reading.results",
    "Recognizer": "reading.recognizer",
    "export": "training.export",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    # Lazily, so that `crnn --help` and `crnn.ctc` load only what they use.
    if name not in _HOMES:
        raise AttributeError(f"module 'crnn' has no attribute {name!r}")
    return getattr(import_module(f"crnn.{_HOMES[name]}"), name)
