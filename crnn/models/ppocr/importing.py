"""What a PP-OCR recogniser's ONNX file leaves to be known: its alphabet, its input and its frames."""

import json
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import yaml

from crnn.alphabet import Alphabet
from crnn.errors import CrnnError
from crnn.files.alphabets import load_alphabet
from crnn.files.text import read_text
from crnn.models.description import Decoding, Description, NetworkSpec
from crnn.models.locate import ForeignOptions
from crnn.preprocess import Preprocess

CHARACTERS_KEY, DECODING_KEY, ORIGIN_KEY = "character", "crnn_decoding", "crnn_origin"
KEYS_FILE = "keys.txt"
HEIGHT, LEAST_WIDTH = 48, 320
# For a file that does not state its height: up to v2, a frame takes 4 pixels and a line is 32 high.
_HEIGHT_BY_STRIDE = {4: 32}


def preprocess_for(height: int = HEIGHT) -> Preprocess:
    return Preprocess(height, mean=0.5, std=0.5, pad_to=8, colour=True, zeros_to=LEAST_WIDTH)


def kind_of(session: Any) -> str:
    inputs, outputs = session.get_inputs(), session.get_outputs()
    takes_images = len(inputs) == 1 and len(inputs[0].shape) == 4 and inputs[0].shape[1] == 3
    kinds = {2: "classifier", 3: "recogniser", 4: "detector"}
    is_map = len(outputs[0].shape) != 4 or outputs[0].shape[1] == 1
    return kinds.get(len(outputs[0].shape), "") if takes_images and is_map and len(outputs) == 1 else ""


def describe_onnx(session: Any, options: ForeignOptions, path: Path) -> Description | None:
    if not _is_recogniser(session, path):
        return None
    if replace(options, alphabet=None) != ForeignOptions():
        raise CrnnError(
            f"{path} is a PP-OCR recogniser, whose preprocessing is fixed; give at most `alphabet`"
        )
    stated = session.get_inputs()[0].shape[2]
    stated = stated if isinstance(stated, int) and stated > 0 else None
    listed, published_height = _published(settings := path.with_suffix(".yml"))
    stated = stated or published_height
    frames, classes = _tried(session, path, stated or HEIGHT)
    stride = round(2 * LEAST_WIDTH / frames)
    height = stated or _HEIGHT_BY_STRIDE.get(stride, HEIGHT)
    metadata = session.get_modelmeta().custom_metadata_map
    if options.alphabet is not None:
        alphabet = load_alphabet(options.alphabet, classes=classes)
    else:
        chars = metadata.get(CHARACTERS_KEY, "").splitlines() or listed
        if classes - len(chars) not in (1, 2):
            if chars is listed and listed:
                raise CrnnError(
                    f"{settings} lists {len(listed):,} characters, and {path.name} has {classes - 2:,}; "
                    "take both files from the same model"
                )
            raise CrnnError(
                f"{path} is a PP-OCR recogniser that does not hold its {classes - 2:,} characters; "
                f"put its {settings.name} beside it, or give its dictionary as `alphabet=FILE`"
            )
        alphabet = Alphabet([*chars, " "][: classes - 1])
    decoding = Decoding.from_plain(json.loads(metadata.get(DECODING_KEY, "{}")))
    spec = NetworkSpec("ppocr", height, (), 0, stride=stride)
    return Description(spec, alphabet, preprocess_for(height), decoding, metadata.get(ORIGIN_KEY, ""))


def _published(file: Path) -> tuple[list[str], int | None]:
    """The dictionary and the height in the makers' YAML, if that is there."""
    if not file.is_file():
        return [], None
    try:
        # Every value as text, since 0, = and ~ are characters here. The C parser is ten times as fast.
        stated = yaml.load(read_text(file), getattr(yaml, "CBaseLoader", yaml.BaseLoader))
        steps = {name: step for each in stated["PreProcess"]["transform_ops"] for name, step in each.items()}
        chars = stated["PostProcess"]["character_dict"]
        if not isinstance(chars, list) or not all(isinstance(char, str) and char for char in chars):
            raise TypeError("character_dict is not a list of characters")
        return chars, int(steps["RecResizeImg"]["image_shape"][1])
    except (yaml.YAMLError, LookupError, TypeError, ValueError, AttributeError) as error:
        raise CrnnError(
            f"{file} does not hold a recogniser's settings ({' '.join(str(error).split())}); "
            "download it again"
        ) from error


def _is_recogniser(session: Any, path: Path) -> bool:
    kind = kind_of(session)
    if kind == "detector":
        raise CrnnError(
            f"{path} is a text detector: it finds lines, as `detector`, and a recogniser (rec) reads them"
        )
    if kind == "classifier":
        raise CrnnError(
            f"{path} is a classifier, such as PP-OCR's for a line's direction; give a recogniser (rec)"
        )
    return kind == "recogniser"


def _tried(session: Any, path: Path, height: int) -> tuple[int, int]:
    """The frames and classes that twice the least width gives."""
    images = np.ones((1, 3, height, 2 * LEAST_WIDTH), np.float32)
    try:
        (chances,) = session.run(None, {session.get_inputs()[0].name: images})
    except Exception as error:  # ONNX Runtime's errors share no narrower base.
        cause = " ".join(str(error).split())[:200]
        raise CrnnError(
            f"{path} does not take lines of any width, as a PP-OCR recogniser does ({cause})"
        ) from error
    if chances.shape[0] != 1 or not np.allclose(chances.sum(2), 1, atol=0.01):
        raise CrnnError(
            f"{path} does not give probabilities (lines, frames, classes), as a PP-OCR recogniser does"
        )
    return chances.shape[1:]
