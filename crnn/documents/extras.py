"""The packages that only documents need."""

from importlib import import_module
from typing import Any

from crnn.errors import CrnnError


def extra(module: str) -> Any:
    try:
        return import_module(module)
    except ModuleNotFoundError as error:
        raise CrnnError(
            f"reading documents needs {error.name}, which is not installed; in crnn's checkout, run "
            'pip install ".[ocr]", or for reading alone, pip install "./tools/runtime[ocr]"'
        ) from error
