"""Cropping a typeset line as a detector or a person would: margins, stretch, slant and tilt."""

import math
from random import Random

import numpy as np
from PIL import Image

from crnn.synth.layout import Ink
from crnn.synth.looks import Look

# At 32 pixels high, CTC needs a frame for each character and one between doubles.
_MIN_CHAR_WIDTH = 0.22


def crop(ink: Ink, look: Look, em: int, height: int, rng: Random) -> tuple[Image.Image, np.ndarray]:
    """The coverage at `height`, and each character's centre as a share of the width."""
    left, top, right, bottom = ink.box
    canvas_height, canvas_width = ink.canvas.shape
    loose = rng.random() < look.loose

    def margin(reach: float) -> float:
        return em * (rng.uniform(*look.margin) + (reach * rng.random() if loose else 0))

    slant = rng.uniform(-0.1, 0.33) * (bottom - top) / 2 if rng.random() < look.slanted else 0
    x0, x1 = (
        max(0, left - margin(0.8) - abs(slant) / 2),
        min(canvas_width, right + margin(0.8) + abs(slant) / 2),
    )
    y0, y1 = max(0, top - margin(0.35)), min(canvas_height, bottom + margin(0.35))
    if x1 - x0 < 0.4 * em:
        x0, x1 = max(0, x0 - 0.2 * em), min(canvas_width, x1 + 0.2 * em)
    aspect = (x1 - x0) / (y1 - y0) * math.exp(max(-0.55, min(0.55, rng.gauss(0, look.stretch))))
    size = (round(height * max(aspect, _MIN_CHAR_WIDTH * len(ink.centres), 0.3)), height)

    canvas = Image.fromarray(ink.canvas)
    tilt = look.tilt * (y1 - y0) if rng.random() < look.tilted else 0
    if not tilt and not slant:
        image = canvas.resize(size, Image.Resampling.BICUBIC, (x0, y0, x1, y1))
    else:
        rise = rng.uniform(-tilt, tilt)
        slant += rng.uniform(-tilt, tilt)
        # Corners mostly move outwards, so that a tilt does not cut the text away.
        top_left, top_right = (y0 - abs(rise) * 0.7 - tilt * rng.uniform(-0.2, 1) for _ in range(2))
        low_left, low_right = (y1 + abs(rise) * 0.7 + tilt * rng.uniform(-0.2, 1) for _ in range(2))
        corners = (
            *(x0 - slant, top_left + rise, x0 + slant, low_left + rise),
            *(x1 + slant, low_right - rise, x1 - slant, top_right - rise),
        )
        image = canvas.transform(size, Image.Transform.QUAD, corners, Image.Resampling.BILINEAR)
    return image, np.clip((np.array(ink.centres) - x0) / (x1 - x0), 0, 1)
