"""The packages that only pages need."""

from importlib import import_module
from typing import Any

from crnn.errors import CrnnError


def extra(module: str) -> Any:
    try:
        return import_module(module)
    except ImportError as error:
        raise CrnnError(
            "pages need more packages: "
            'pip install onnxruntime opencv-python-headless "pypdfium2>=5.8" simplejpeg'
        ) from error
