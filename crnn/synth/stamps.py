"""Round seals, pressed over the text."""

import math
from functools import lru_cache
from random import Random

import numpy as np
from PIL import Image, ImageDraw

from crnn.synth.glyphs import Face, glyph

_SEALS, _SIDE = 40, 200
_LEGEND = "某市省区人民政府局委员会科技贸易发展有限责任公司合同财务发票业专用章"


def stamp(pixels: np.ndarray, face: Face, rng: Random) -> np.ndarray:
    """`pixels` (H, W, channels) under a part of a seal. Red ink darkens, and hides nothing."""
    height, width, channels = pixels.shape
    side = round(height * rng.uniform(2.2, 5))
    seal = _seal(face, rng.randrange(_SEALS)).resize((side, side), Image.Resampling.BILINEAR)
    pressed = Image.new("L", (width, height))
    pressed.paste(seal, (rng.randint(0, width) - side // 2, -rng.randint(0, side - height)))
    red = np.array([rng.uniform(190, 255), *[rng.uniform(15, 140)] * 2], np.float32)
    if channels == 1:
        red = red[:1] * 0.3 + red[1] * 0.7
    share = np.asarray(pressed, np.float32)[..., None] / 255
    return pixels * (1 - share * (1 - red / 255))


@lru_cache(_SEALS * 4)
def _seal(face: Face, seed: int) -> Image.Image:
    rng, seal, middle = Random(seed), Image.new("L", (_SIDE, _SIDE)), _SIDE / 2
    draw = ImageDraw.Draw(seal)
    draw.ellipse((1, 1, _SIDE - 2, _SIDE - 2), outline=255, width=rng.randint(3, 7))

    def at(turn: float, radius: float) -> tuple[float, float]:
        return middle + math.sin(turn) * radius, middle - math.cos(turn) * radius

    if rng.random() < 0.8:
        reach = rng.uniform(26, 38)
        draw.polygon([at(point * math.pi / 5, reach * (0.4 if point % 2 else 1)) for point in range(10)], 255)
    for turn in np.linspace(-2.1, 2.1, rng.randint(8, 13)):
        if found := glyph(face, rng.choice(_LEGEND)):
            letter = Image.fromarray(found.mask).resize((24, 32))
            letter = letter.rotate(-math.degrees(turn), Image.Resampling.BILINEAR, expand=True)
            x, y = at(turn, 72)
            seal.paste(255, (round(x - letter.width / 2), round(y - letter.height / 2)), letter)
    return seal.rotate(rng.gauss(0, 25), Image.Resampling.BILINEAR)
