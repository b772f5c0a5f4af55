"""Train, fine-tune and run CRNN recognisers for lines of Chinese text."""

# ruff: noqa: F401
from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from crnn.data.packing import pack
    from crnn.documents.formats import write_pages
    from crnn.documents.page_reader import PageReader
    from crnn.documents.results import Page, PageLine, Paragraph
    from crnn.errors import CrnnError
    from crnn.evaluation.evaluate import evaluate
    from crnn.evaluation.results import Evaluation
    from crnn.reading.info import info
    from crnn.reading.recognizer import Recognizer
    from crnn.reading.results import Alternative, Char, Reading
    from crnn.training.check import check
    from crnn.training.export import export
    from crnn.training.synthesize import synthesize
    from crnn.training.train import TrainingStopped, train

__version__ = "0.1.0"
_NAMES = {
    "data.packing": ["pack"],
    "documents.formats": ["write_pages"],
    "documents.page_reader": ["PageReader"],
    "documents.results": ["Page", "PageLine", "Paragraph"],
    "errors": ["CrnnError"],
    "evaluation.evaluate": ["evaluate"],
    "evaluation.results": ["Evaluation"],
    "reading.info": ["info"],
    "reading.recognizer": ["Recognizer"],
    "reading.results": ["Alternative", "Char", "Reading"],
    "training.check": ["check"],
    "training.export": ["export"],
    "training.synthesize": ["synthesize"],
    "training.train": ["TrainingStopped", "train"],
}
_HOMES = {name: module for module, names in _NAMES.items() for name in names}
# Without the names that need torch, so that `from crnn import *` works where only reading is installed.
__all__ = [name for name, module in _HOMES.items() if not module.startswith("training")]


def __getattr__(name: str) -> Any:
    # Lazily, so that `crnn --help` and `crnn.ctc` load only what they use.
    if name not in _HOMES:
        raise AttributeError(f"module 'crnn' has no attribute {name!r}")
    return getattr(import_module(f"crnn.{_HOMES[name]}"), name)
