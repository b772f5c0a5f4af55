"""What a PP-OCR recogniser's ONNX file leaves to be known: its alphabet, its input and its frames."""

import json
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from crnn.alphabet import Alphabet
from crnn.decoding.language_model import Decoding
from crnn.errors import CrnnError
from crnn.files.alphabets import load_alphabet
from crnn.models.description import Description
from crnn.models.locate import ForeignOptions
from crnn.models.spec import NetworkSpec
from crnn.preprocess import Preprocess

CHARACTERS_KEY, DECODING_KEY = "character", "crnn_decoding"
HEIGHT, LEAST_WIDTH = 48, 320
_LSTM_HEIGHT = 32  # Up to v2. Those files may not state their height.
_LSTM_NODE = b'"\x04LSTM'


def preprocess_for(height: int = HEIGHT) -> Preprocess:
    return Preprocess(height, mean=0.5, std=0.5, pad_to=8, colour=True, zeros_to=LEAST_WIDTH)


def kind_of(session: Any) -> str:
    inputs, outputs = session.get_inputs(), session.get_outputs()
    takes_images = len(inputs) == 1 and len(inputs[0].shape) == 4 and inputs[0].shape[1] == 3
    kinds = {2: "classifier", 3: "recogniser", 4: "detector"}
    is_map = len(outputs[0].shape) != 4 or outputs[0].shape[1] == 1
    return kinds.get(len(outputs[0].shape), "") if takes_images and is_map and len(outputs) == 1 else ""


def describe_ppocr(session: Any, path: Path, options: ForeignOptions) -> Description:
    _require_recogniser(session, path)
    if replace(options, alphabet=None) != ForeignOptions():
        raise CrnnError(
            f"{path} is a PP-OCR recogniser, whose preprocessing is fixed; give at most `alphabet`"
        )
    height = session.get_inputs()[0].shape[2]
    if not isinstance(height, int) or height < 1:
        height = _LSTM_HEIGHT if _LSTM_NODE in path.read_bytes() else HEIGHT
    frames, classes = _tried(session, path, height)
    metadata = session.get_modelmeta().custom_metadata_map
    if options.alphabet is not None:
        alphabet = load_alphabet(options.alphabet, classes=classes)
    else:
        chars = metadata.get(CHARACTERS_KEY, "").splitlines()
        if classes - len(chars) not in (1, 2):
            raise CrnnError(
                f"{path} is a PP-OCR recogniser that does not hold its {classes - 2:,} characters; "
                "give its dictionary, such as ppocr_keys_v1.txt, as `alphabet=FILE`"
            )
        alphabet = Alphabet([*chars, " "][: classes - 1])
    spec = NetworkSpec("ppocr", height, (), 0, stride=round(2 * LEAST_WIDTH / frames))
    return Description(
        spec, alphabet, preprocess_for(height), Decoding(**json.loads(metadata.get(DECODING_KEY, "{}")))
    )


def _require_recogniser(session: Any, path: Path) -> None:
    kind = kind_of(session)
    if kind == "detector":
        raise CrnnError(
            f"{path} is a text detector: it finds lines, as `detector`, and a recogniser (rec) reads them"
        )
    if kind == "classifier":
        raise CrnnError(
            f"{path} is a classifier, such as PP-OCR's for a line's direction; give a recogniser (rec)"
        )
    if not kind:
        shapes = [
            ", ".join(f"{each.name} {each.shape}" for each in side)
            for side in (session.get_inputs(), session.get_outputs())
        ]
        raise CrnnError(
            f"{path} is neither crnn's export nor a PP-OCR recogniser: it takes {shapes[0]} and gives "
            f"{shapes[1]}"
        )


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
