"""Random changes to a stored line, at the network's height. Rendered lines have their own."""

from random import Random

from PIL import Image
from torchvision.transforms import InterpolationMode
from torchvision.transforms.v2 import functional


def augment(image: Image.Image, rng: Random, keep_width: bool) -> Image.Image:
    """Draws from `rng` alone, so that a sample does not depend on which worker loads it."""
    height = image.height
    if rng.random() < 0.7:
        pads = [rng.randint(0, height // 4), rng.randint(0, height // 8)]
        pads += [rng.randint(0, height // 4), rng.randint(0, height // 8)]
        width = image.width if keep_width else round(image.width * rng.uniform(0.85, 1.2))
        warped = _warp(functional.pad(image, pads, padding_mode="edge"), rng)
        image = functional.resize(warped, [height, max(8, width)], InterpolationMode.BICUBIC)
    if rng.random() < 0.3:
        scale, size = rng.uniform(0.4, 0.9), [height, image.width]
        small = functional.resize(image, [max(2, round(side * scale)) for side in size])
        if rng.random() < 0.5:
            small = functional.jpeg(small, rng.randint(40, 90))
        image = functional.resize(small, size, InterpolationMode.BICUBIC)
    elif rng.random() < 0.15:
        image = functional.gaussian_blur(image, [5, 5], [rng.uniform(0.4, 1.1)] * 2)
    if rng.random() < 0.4:
        image = functional.adjust_gamma(image, rng.uniform(0.6, 1.6))
        image = functional.adjust_contrast(image, rng.uniform(0.6, 1.2))
    return image


def _warp(image: Image.Image, rng: Random) -> Image.Image:
    if rng.random() < 0.5:
        return image
    width, height = image.size
    reach = max(1, min(width, height) // 10)
    corners = [[0, 0], [width, 0], [width, height], [0, height]]
    # Corners move inwards only, so that no text is lost.
    moved = [[abs(x - rng.randint(0, reach)), abs(y - rng.randint(0, reach))] for x, y in corners]
    return functional.perspective(image, corners, moved, fill=image.getpixel((0, 0)))
