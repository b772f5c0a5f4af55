"""What reading gives."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from PIL import Image

from crnn.decoding.alignment import spans
from crnn.decoding.decoder import Decoded
from crnn.models.description import Description
from crnn.reading.framing import Framed


@dataclass(frozen=True)
class Char:
    """A character and its box, in the original image's pixels."""

    char: str
    confidence: float
    left: int
    right: int
    top: int
    bottom: int


@dataclass(frozen=True)
class Alternative:
    text: str
    confidence: float


@dataclass(frozen=True)
class Reading:
    """`confidence`, from 0 to 1, estimates the chance that the whole text is right.

    The image was turned anticlockwise by `rotation` degrees to be read.
    """

    text: str
    confidence: float
    chars: tuple[Char, ...] = ()
    vertical: bool = False
    several_lines: bool = False
    rotation: float = 0.0
    alternatives: tuple[Alternative, ...] = ()

    def to_json(self, on_page: bool = False) -> dict[str, Any]:
        """What `crnn demo --json` prints, as plain values. Only some lines need `top` and `bottom`."""
        left_out = () if on_page or self.vertical or self.rotation else ("top", "bottom")

        def plain(part: Char | Alternative) -> dict[str, Any]:
            fields = {name: value for name, value in vars(part).items() if name not in left_out}
            return fields | {"confidence": round(part.confidence, 5)}

        record = plain(Alternative(self.text, self.confidence)) | {"chars": list(map(plain, self.chars))}
        extras = {"rotation": self.rotation, "alternatives": list(map(plain, self.alternatives))}
        return record | {name: value for name, value in extras.items() if value}


def placed(view: Framed, decoded: Decoded, model: Description, image: Image.Image) -> Reading:
    """The text of a view, with its characters' boxes in the pixels of `image`."""
    line = view.image
    scale = line.width / int(model.preprocess.scaled_widths(*line.size))
    centres = (decoded.centres * model.spec.stride + model.spec.first_frame_centre) * scale
    narrow = np.array([char.isascii() and not view.vertical for char in decoded.chars], bool)
    corners = view.edges_at(spans(centres, narrow, *line.size) / line.width)  # (2, L, 2, 2)
    corners = np.rint(corners.clip(0, image.size) / image.info.get("stretch", 1)).astype(int)
    boxes = np.stack((corners.min((0, 2)), corners.max((0, 2))), 2).reshape(-1, 4).tolist()
    found = zip(decoded.chars, decoded.probabilities.tolist(), boxes, strict=True)
    return Reading(
        "".join(decoded.chars),
        decoded.confidence,
        tuple(Char(char, probability, *box) for char, probability, box in found),
        view.vertical,
        rotation=round((view.rotation + 45) % 360 - 45, 1),
        alternatives=tuple(Alternative(*each) for each in decoded.alternatives),
    )
