"""Turning coverage into a picture: ink, ground and lettering effects."""

from random import Random

import numpy as np
from PIL import Image, ImageFilter

from crnn.synth.looks import Look
from crnn.synth.textures import noise, texture

_LUMA = np.array([0.299, 0.587, 0.114], np.float32)


def paint(coverage: Image.Image, look: Look, mode: str, rng: Random) -> tuple[np.ndarray, float]:
    """Pixels (H, W, channels) from 0 to 255 in `mode` L or RGB, and the text's contrast."""
    size, coloured = coverage.size, rng.random() < look.coloured

    def colour(grey: float) -> np.ndarray:
        tint = (rng.gauss(0, 60), rng.gauss(0, 60), rng.gauss(0, 60))
        if mode == "L":
            return np.array([grey], np.float32)
        shift = np.array(tint, np.float32) * coloured
        shift -= shift @ _LUMA
        return grey + shift * min(1, (min(grey, 255 - grey) + 20) / (np.abs(shift).max() + 1))

    contrast = rng.uniform(45, 230) if coloured else rng.uniform(120, 255)
    ground_grey = 255 - (255 - contrast) * rng.random() ** 2
    ink_grey = ground_grey - contrast
    if rng.random() < look.inverted:
        ground_grey, ink_grey = ink_grey, ground_grey
    ground, ink = colour(ground_grey), colour(ink_grey)
    mask = np.asarray(coverage, np.float32)[..., None] / 255
    if rng.random() < look.photocopied:
        mask = _photocopy(mask, rng)

    has_effect, faint = rng.random() < look.effects, rng.random() < look.faint
    if rng.random() < look.textured:
        patch = texture(rng, size, mode)
        strength = rng.random() ** 2 * (1.3 if has_effect else 0.9) * contrast / 150
        ground = ground + (patch - patch.mean()) * (strength if coloured else strength * 0.4)
    pixels = ground
    if has_effect:
        pixels, ink = _apply_effect(mask, ground, ink, colour(_contrasting(ink_grey, rng)), rng)
    pixels = pixels + (ink - pixels) * mask
    if faint:  # A watermark.
        opacity = rng.uniform(0.3, 0.7)
        pixels, contrast = ground + (pixels - ground) * opacity, contrast * opacity
    if rng.random() < look.uneven_light:
        pixels = pixels * _smooth_field(rng, size, 0.55, 1.15)
    return pixels, contrast


def _contrasting(grey: float, rng: Random) -> float:
    return rng.uniform(0, max(0, grey - 90)) if grey > 128 else rng.uniform(min(255, grey + 90), 255)


def _apply_effect(
    mask: np.ndarray, ground: np.ndarray, ink: np.ndarray, edge: np.ndarray, rng: Random
) -> tuple[np.ndarray, np.ndarray]:
    """What lies under the letters, and their fill."""
    height, width, _ = mask.shape
    kind = rng.choices(
        ("outline", "hollow", "glow", "shadow", "graded", "two-tone"), (32, 12, 12, 24, 12, 8)
    )[0]
    if kind == "graded":
        ramp = np.linspace(0, rng.uniform(0.3, 0.7), height, dtype=np.float32)[:: rng.choice((1, -1))]
        return ground, ink + (edge - ink) * ramp[:, None, None]
    if kind == "two-tone":  # Part of the line swaps its colours, as on a banner.
        swapped = (np.arange(width) > rng.uniform(0.2, 0.8) * width)[None, :, None]
        return np.where(swapped, ink, ground), np.where(swapped, ground, ink)
    if kind == "shadow":
        under = np.roll(mask, (rng.choice((-1, 1, 1, 2)), rng.choice((-1, 1, 1, 2))), (0, 1))
        under = _blurred(under, rng.uniform(0.5, 1.5)) if rng.random() < 0.5 else under
    elif kind == "glow":
        under = np.minimum(1, _blurred(_grown(mask, 1), rng.uniform(1, 2.5)) * 1.5)
    else:
        under = _grown(mask, 1 if kind == "hollow" else rng.choice((1, 1, 2, 2, 3)))
    if kind == "hollow":
        return ground + (ink - ground) * under, ground
    if rng.random() < 0.35:  # Letters near the ground's shade, which only their edge sets off.
        edge, ink = ink, edge
    return ground + (edge - ground) * under, ink


def _grown(mask: np.ndarray, radius: int) -> np.ndarray:
    grown = mask.copy()
    for _ in range(radius):
        for view in (grown, grown.swapaxes(0, 1)):
            source = view.copy(order="K")
            np.maximum(view[1:], source[:-1], out=view[1:])
            np.maximum(view[:-1], source[1:], out=view[:-1])
    return grown


def _blurred(mask: np.ndarray, radius: float) -> np.ndarray:
    image = Image.fromarray((mask[..., 0] * 255).astype(np.uint8)).filter(ImageFilter.BoxBlur(radius))
    return np.asarray(image, np.float32)[..., None] / 255


def _photocopy(mask: np.ndarray, rng: Random) -> np.ndarray:
    """Harden the edges at a random threshold, which fattens strokes or breaks the thin ones."""
    grain = noise(rng, mask.shape) * rng.uniform(0, 0.25)
    return np.clip((mask * (1 + grain) - rng.uniform(0, 0.25)) * rng.uniform(1.1, 2.4), 0, 1)


def _smooth_field(rng: Random, size: tuple[int, int], low: float, high: float) -> np.ndarray:
    knots = np.array([[rng.uniform(low, high) for _ in range(4)] for _ in range(2)], np.float32)
    return np.asarray(Image.fromarray(knots).resize(size, Image.Resampling.BILINEAR))[..., None]
