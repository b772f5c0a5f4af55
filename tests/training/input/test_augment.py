from random import Random

import numpy as np
import pytest
from PIL import Image

from crnn.training.input.augment import augment


@pytest.mark.parametrize("keep_width", [False, True])
def test_any_line_keeps_its_height_and_follows_the_seed(keep_width):
    for seed in range(150):
        rng = np.random.default_rng(seed)
        size = int(rng.choice((8, 9, 31, 100, 700))), int(rng.choice((32, 48, 64)))
        image = Image.fromarray(rng.integers(0, rng.choice((1, 256)), size[::-1], np.uint8))
        changed = augment(image, Random(seed), keep_width)
        assert (changed.mode, changed.height) == ("L", image.height)
        assert changed.width == image.width if keep_width else changed.width >= 8
        assert changed.tobytes() == augment(image, Random(seed), keep_width).tobytes()


@pytest.mark.parametrize("corner", [(1, 1), (1, 25), (193, 1), (193, 25)])
def test_ink_in_a_corner_is_never_cut_away(corner):
    image = Image.new("L", (200, 32), 220)
    image.paste(20, (*corner, corner[0] + 6, corner[1] + 6))
    for seed in range(100):
        pixels = np.asarray(augment(image, Random(seed), keep_width=True), np.float32)
        assert np.median(pixels) - pixels.min() > 30
