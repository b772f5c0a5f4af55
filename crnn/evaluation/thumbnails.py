"""A line's picture for the report: in colour, and large enough to judge its label by."""

import base64
import io
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from PIL import Image

from crnn.files.images import load_image

# In CSS pixels.
_THICKNESS = (44, 132)  # Of a line; a squarer picture may hold loose, tilted or several lines, and gets more.
_WINDOW = 340  # What a phone has room for.
_PIECE = _WINDOW // 2
_DENSITY = 1.5  # The most pixels stored for each that is shown.


class Piece(NamedTuple):
    url: str
    width: int
    height: int


def pieces_of(file: bytes) -> list[Piece]:
    """A long line comes in pieces, which wrap as words do."""
    image = load_image(file, None)
    short, long = sorted(image.size)
    scale = np.clip(min(short, _WINDOW * short / long), *_THICKNESS) / short
    if scale * _DENSITY < 1:
        image = image.resize(_scaled(image, scale * _DENSITY), Image.Resampling.LANCZOS)
        scale = 1 / _DENSITY
    pieces = (image.crop((left, 0, right, image.height)) for left, right in pairwise(_cuts(image, scale)))
    return [Piece(_data_url(piece), *_scaled(piece, scale)) for piece in pieces]


def _cuts(image: Image.Image, scale: float) -> list[int]:
    """At the plainest columns, so between characters."""
    spread, longest, cuts = np.asarray(image.convert("L")).std(0), round(_PIECE / scale), [0]
    while image.width - cuts[-1] > longest:
        start = cuts[-1] + longest * 2 // 3
        cuts.append(start + int(spread[start : cuts[-1] + longest].argmin()))
    return [*cuts, image.width]


def _scaled(image: Image.Image, scale: float) -> tuple[int, int]:
    return max(1, round(image.width * scale)), max(1, round(image.height * scale))


def _data_url(image: Image.Image) -> str:
    image.save(file := io.BytesIO(), "JPEG", quality=85, subsampling=0, optimize=True)
    return "data:image/jpeg;base64," + base64.b64encode(file.getvalue()).decode()
