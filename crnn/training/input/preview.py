"""Stored lines as the network will see them."""

import io
from collections.abc import Iterator

import numpy as np
from PIL import Image

from crnn.training.input.feeds import StoredFeed


def previews(feed: StoredFeed, count: int) -> Iterator[tuple[bytes, str]]:
    """PNG files and labels."""
    preprocess = feed.model.preprocess
    for position in range(count):
        pixels, classes, _ = feed.sample(position, [])
        pixels = pixels[::-1].transpose(1, 2, 0) if preprocess.colour else pixels
        if preprocess.mean is None or preprocess.std is None:  # Ink is high, and is shown dark.
            levels = (pixels.max() - pixels) / (np.ptp(pixels) + 1e-6)
        else:
            levels = pixels * preprocess.std + preprocess.mean
        file = io.BytesIO()
        Image.fromarray(np.rint(levels * 255).clip(0, 255).astype(np.uint8)).save(file, "PNG")
        yield file.getvalue(), feed.model.alphabet.decode(classes)
