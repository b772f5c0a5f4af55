"""From an image to a network's input. Training, validation, demo and export all use this."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from PIL import Image

MIN_WIDTH = 8
_TALL = 1.5  # Height over width from which an image may be a vertical column.
MIN_SPREAD = 2.0  # Grey levels; fainter variation is not amplified further.


@dataclass(frozen=True)
class Preprocess:
    """`width` None keeps the ratio. `mean` None standardises each image and gives it one polarity.

    The width is padded to a multiple of `pad_to` with the last column, or if `zeros_to` is set, with zeros
    and to at least that. `colour` gives three planes, blue first. `straighten` says that the model was
    trained on crops that had passed through `reading.normaliser`.
    """

    height: int
    width: int | None = None
    width_scale: float = 1.0
    resample: str = "bilinear"
    mean: float | None = None
    std: float | None = None
    pad_to: int = 1
    colour: bool = False
    zeros_to: int = 0
    straighten: bool = False

    @property
    def mode(self) -> str:
        return "RGB" if self.colour else "L"

    def padded_widths(self, scaled: Any) -> Any:
        return np.maximum(-(-scaled // self.pad_to) * self.pad_to, self.zeros_to)

    def scaled_widths(self, widths: Any, heights: Any) -> np.ndarray:
        if self.width:
            return np.full(np.shape(widths), self.width)
        scaled = np.rint(np.divide(widths, np.maximum(heights, 1)) * (self.height * self.width_scale))
        return np.maximum(scaled, MIN_WIDTH).astype(np.int64)

    def input_widths(self, widths: Any, heights: Any) -> np.ndarray:
        return self.padded_widths(self.scaled_widths(widths, heights))

    def resize(self, image: Image.Image) -> Image.Image:
        size = (int(self.scaled_widths(*image.size)), self.height)
        return image.resize(size, Image.Resampling[self.resample.upper()])

    def normalise(self, resized: Image.Image) -> np.ndarray:
        pixels: np.ndarray = np.asarray(resized, np.float32)
        pixels = pixels.transpose(2, 0, 1)[::-1] if self.colour else pixels
        if self.mean is None or self.std is None:
            pixels = pixels - pixels.mean()
            squares = pixels * pixels
            spread = max(float(np.sqrt(squares.mean())), MIN_SPREAD)
            # Ink is the rarer shade, so the skew's sign tells light text from dark.
            pixels *= (1 if (squares * pixels).sum() >= 0 else -1) / spread
        else:
            pixels = (pixels / 255 - self.mean) / self.std
        if not (padding := self.padded_widths(resized.width) - resized.width):
            return pixels
        sides = [(0, 0)] * (pixels.ndim - 1) + [(0, padding)]
        return np.pad(pixels, sides) if self.zeros_to else np.pad(pixels, sides, "edge")

    def __call__(self, image: Image.Image) -> np.ndarray:
        """float32 (H, W), or in colour (3, H, W)."""
        return self.normalise(self.resize(image))


def is_tall(widths: Any, heights: Any) -> Any:
    return heights >= _TALL * widths


def on_its_side(column: Image.Image) -> Image.Image:
    """A vertical column as a line: its top becomes the left end."""
    return column.transpose(Image.Transpose.ROTATE_90)


def stack(
    lines: list[np.ndarray], multiple: int = 1, dtype: Any = np.float32
) -> tuple[np.ndarray, np.ndarray]:
    """A batch (N, channels, H, W), padded with zeros to a `multiple`, and the lines' own widths (N,)."""
    widths = np.array([line.shape[-1] for line in lines], np.int64)
    channels, height = (1, *lines[0].shape)[-3:-1]
    batch = np.zeros((len(lines), channels, height, -(-widths.max() // multiple) * multiple), dtype)
    for slot, line in zip(batch, lines, strict=True):
        slot[..., : line.shape[-1]] = line
    return batch, widths
