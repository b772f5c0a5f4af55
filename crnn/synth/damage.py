"""What lenses, sensors and file formats do to a picture."""

import io
from random import Random

import numpy as np
from PIL import Image, ImageFilter

from crnn.synth.styles import Style
from crnn.synth.textures import noise

_SMALLEST_TYPE = 8  # Pixels to the em.
_SHRINKING = (
    Image.Resampling.BICUBIC,
    Image.Resampling.LANCZOS,
    Image.Resampling.BOX,
    Image.Resampling.BILINEAR,
)


def damage(pixels: np.ndarray, contrast: float, em: float, style: Style, rng: Random) -> Image.Image:
    """A low-resolution line stays small, so that preprocessing enlarges it as it would a real one."""
    if rng.random() < style.shaken:
        dy, dx = rng.choice(((0, 1), (0, 1), (1, 0), (1, 1), (1, -1)))
        pixels = (pixels + np.roll(pixels, (dy, dx), (0, 1)) + np.roll(pixels, (-dy, -dx), (0, 1))) / 3
    image = _to_image(pixels)
    scale = rng.uniform(*style.shrunk_to) if rng.random() < style.shrunk else 1
    scale = min(1, max(scale, _SMALLEST_TYPE / em))
    if rng.random() < style.blurred:
        # Less blur on what will be shrunk: both in full leave nothing to read.
        image = image.filter(
            ImageFilter.GaussianBlur(rng.uniform(*style.blur) * scale**0.5 * min(em, image.height, 32) / 32)
        )
    if scale < 1:
        size = (max(2, round(image.width * scale)), round(image.height * scale))
        image = image.resize(size, rng.choice(_SHRINKING))
        if rng.random() < 0.2:
            image = image.filter(ImageFilter.SHARPEN)
    if rng.random() < style.binarised and scale > 0.65:  # As a fax does.
        grey = np.asarray(image.convert("L"))
        level = grey.min() + (np.median(grey) - grey.min()) * rng.uniform(0.55, 0.8)
        if np.median(grey) - grey.min() > 0.6 * contrast:
            image = Image.fromarray(grey > level).convert(image.mode)
    if rng.random() < style.noisy:
        grain = noise(rng, (image.height, image.width, 1)) * (rng.uniform(*style.noise) * contrast * scale)
        image = _to_image(np.asarray(image).reshape(image.height, image.width, -1) + grain)
    if rng.random() < style.compressed:
        file = io.BytesIO()
        image.save(file, "JPEG", quality=rng.randint(25 if scale > 0.6 else 55, 92))
        image = Image.open(file, formats=("JPEG",))
    if scale < 0.7 and rng.random() < 0.3:  # A detector's crop is resampled once more.
        x, y = rng.random() / 2, rng.random() / 2
        box = (x, y, image.width - 0.5 + x, image.height - 0.5 + y)
        image = image.resize(image.size, Image.Resampling.BICUBIC, box)
    return image


def _to_image(pixels: np.ndarray) -> Image.Image:
    levels = pixels.clip(0, 255).astype(np.uint8)
    return Image.fromarray(levels[..., 0] if levels.shape[2] == 1 else levels)
