"""Random changes to a stored line, at the network's height. Rendered lines have their own."""

from random import Random

import numpy as np
from PIL import Image, ImageFilter
from torchvision.transforms import InterpolationMode
from torchvision.transforms.v2 import functional

from crnn.synth.textures import noise, texture
from crnn.training.config import Effects

_ALL = Effects()


def augment(image: Image.Image, rng: Random, keep_width: bool, effects: Effects = _ALL) -> Image.Image:
    """Draws from `rng` alone, so that a sample does not depend on which worker loads it."""
    if rng.random() < 0.25 and effects.strokes:
        spread = image.filter(rng.choice((ImageFilter.MinFilter, ImageFilter.MaxFilter))(3))
        image = Image.blend(image, spread, rng.uniform(0.2, 0.6))  # Bolder or thinner strokes.
    if rng.random() < 0.85 and effects.recrop:
        width = image.width if keep_width else max(8, round(image.width * rng.uniform(0.85, 1.2)))
        image = _recrop(image, width, rng)
    if rng.random() < 0.25 and effects.shrink:
        scale, size = rng.uniform(0.45, 0.9), [image.height, image.width]
        small = functional.resize(image, [max(2, round(side * scale)) for side in size])
        if rng.random() < 0.5:
            small = functional.jpeg(small, rng.randint(40, 90))
        image = functional.resize(small, size, InterpolationMode.BICUBIC)
    elif rng.random() < 0.2 and effects.blur:
        image = image.filter(ImageFilter.GaussianBlur(rng.uniform(0.4, 1.1)))
    if rng.random() < 0.4 and effects.tone:
        image = functional.adjust_gamma(image, rng.uniform(0.6, 1.6))
        image = functional.adjust_contrast(image, rng.uniform(0.6, 1.2))
    return _soil(image, rng) if rng.random() < 0.6 and effects.soil else image


def _recrop(image: Image.Image, width: int, rng: Random) -> Image.Image:
    """New margins, slant and bends. The frame moves outwards only, so that no text is lost."""
    height = image.height
    slant = rng.uniform(-0.12, 0.12) * height if rng.random() < 0.4 else 0

    def margin(most: float) -> float:
        return most * height * rng.random() ** 2

    strips = max(1, min(width, image.width) // (2 * height))
    xs = np.linspace(-margin(0.25) - abs(slant), image.width + margin(0.25) + abs(slant), strips + 1)
    xs[1:-1] += [rng.uniform(-0.15, 0.15) * height for _ in range(strips - 1)]
    tops, bottoms = (
        np.linspace(margin(0.17), margin(0.17), strips + 1) + [margin(0.04) for _ in xs] for _ in range(2)
    )
    # Each cut between strips: its top and bottom ends, in the padded image.
    border = height // 2
    cuts = np.stack((xs + slant, -tops, xs - slant, height + bottoms), 1) + border
    edges = np.linspace(0, width, strips + 1).round().astype(int).tolist()
    mesh = [
        ((edges[i], 0, edges[i + 1], height), (*cuts[i], *cuts[i + 1, 2:], *cuts[i + 1, :2]))
        for i in range(strips)
    ]
    pixels = np.asarray(image)
    padded = Image.fromarray(np.pad(pixels, [(border, border)] * 2 + [(0, 0)] * (pixels.ndim - 2), "edge"))
    return padded.transform((width, height), Image.Transform.MESH, mesh, Image.Resampling.BICUBIC)


def _soil(image: Image.Image, rng: Random) -> Image.Image:
    """Stains, clutter and grain, in proportion to the line's own contrast."""
    pixels = np.asarray(image, np.float32)
    if rng.random() < 0.5:
        dirt = texture(rng, image.size, "L")[..., 0]
    else:
        knots = noise(rng, (rng.randint(2, 4), 2 + round(image.width / image.height * rng.uniform(0.5, 2.5))))
        dirt = np.asarray(Image.fromarray(knots).resize(image.size, Image.Resampling.BICUBIC))
    dirt = (dirt - dirt.mean()) * (rng.uniform(0.1, 0.7) / (dirt.std() + 1e-3))
    dirt += noise(rng, dirt.shape) * 0.25 * rng.random() ** 2
    dirt = dirt if pixels.ndim == 2 else dirt[..., None]
    return Image.fromarray((pixels + dirt * pixels.std()).round().clip(0, 255).astype(np.uint8))
