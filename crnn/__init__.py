"""Train, fine-tune and run CRNN recognisers for lines of Chinese text."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from crnn.decode import Char, Reading
    from crnn.errors import CrnnError
    from crnn.recognizer import Recognizer

__version__ = "0.1.0"
__all__ = ["Char", "CrnnError", "Reading", "Recognizer"]
_HOMES = {"Char": "decode", "CrnnError": "errors", "Reading": "decode", "Recognizer": "recognizer"}


def __getattr__(name: str) -> Any:
    # Lazily, so that `crnn --help` and `crnn.ctc` load only what they use.
    if name not in _HOMES:
        raise AttributeError(f"module 'crnn' has no attribute {name!r}")
    return getattr(import_module(f"crnn.{_HOMES[name]}"), name)
