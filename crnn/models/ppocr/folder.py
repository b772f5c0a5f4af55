"""The files that PaddleOCR, Umi-OCR and RapidOCR want beside a recogniser's graph."""

from collections.abc import Sequence
from pathlib import Path

import yaml

from crnn.files.outputs import replacing
from crnn.models.hub import SETTINGS_FILE
from crnn.models.ppocr.importing import KEYS_FILE, LEAST_WIDTH

# PaddleOCR loads only names that it knows. With its default's, the folder is all that it has to be told.
_MODEL_NAME = "PP-OCRv6_medium_rec"


def write_settings(folder: Path, chars: Sequence[str], height: int) -> None:
    """`chars` have neither the blank nor the last space."""
    steps = [
        {"DecodeImage": {"channel_first": False, "img_mode": "BGR"}},
        {"RecResizeImg": {"image_shape": [3, height, LEAST_WIDTH]}},
    ]
    settings = {
        "Global": {"model_name": _MODEL_NAME},
        "PreProcess": {"transform_ops": steps},
        "PostProcess": {"name": "CTCLabelDecode", "character_dict": list(chars)},
    }
    texts = {
        SETTINGS_FILE: yaml.safe_dump(settings, allow_unicode=True, sort_keys=False),
        KEYS_FILE: "".join(f"{char}\n" for char in chars),
    }
    for name, text in texts.items():
        with replacing(folder / name) as scratch:
            scratch.write_bytes(text.encode())
