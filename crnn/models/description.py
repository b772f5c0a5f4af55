"""All of a model but its weights, as plain values: the same in a checkpoint and in an ONNX file."""

from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from crnn.alphabet import Alphabet
from crnn.decoding.language_model import Decoding
from crnn.errors import CrnnError
from crnn.models.spec import LAYOUTS, NetworkSpec
from crnn.preprocess import Preprocess, is_tall

FORMAT_VERSION = 3


@dataclass(frozen=True)
class Description:
    spec: NetworkSpec
    alphabet: Alphabet
    preprocess: Preprocess
    decoding: Decoding = Decoding()  # noqa: RUF009 (frozen)

    def to_plain(self) -> dict[str, Any]:
        return {
            "format": "crnn",
            "version": FORMAT_VERSION,
            "network": asdict(self.spec),
            "alphabet": list(self.alphabet.chars),
            "preprocess": asdict(self.preprocess),
            "decoding": vars(self.decoding).copy(),
        }

    @classmethod
    def from_plain(cls, stored: dict[str, Any], path: Path) -> "Description":
        try:
            if stored["version"] > FORMAT_VERSION:
                raise CrnnError(
                    f"{path} has format version {stored['version']}, and this crnn reads up to "
                    f"{FORMAT_VERSION}; upgrade crnn"
                )
            sizes = stored["network"]
            if sizes["name"] not in LAYOUTS:
                raise CrnnError(f"{path} holds a {sizes['name']} network, unknown here; upgrade crnn")
            spec = NetworkSpec(**sizes | {key: tuple(sizes[key]) for key in ("channels", "blocks")})
            decoding = Decoding(**stored["decoding"]) if stored["version"] > 1 else Decoding()
            slope, offset = decoding.calibration  # JSON makes a list of it.
            decoding = replace(decoding, calibration=(slope, offset))
            return cls(spec, Alphabet(stored["alphabet"]), Preprocess(**stored["preprocess"]), decoding)
        except (KeyError, TypeError, ValueError) as error:
            raise CrnnError(f"{path} is damaged: its description lacks or garbles {error}") from error


def frames_for(
    spec: NetworkSpec, preprocess: Preprocess, widths: np.ndarray, heights: np.ndarray
) -> np.ndarray:
    """The frames that images of these sizes get. A tall one may be turned on its side."""
    tall = is_tall(widths, heights)
    return spec.frames(
        preprocess.input_widths(np.where(tall, heights, widths), np.where(tall, widths, heights))
    )
