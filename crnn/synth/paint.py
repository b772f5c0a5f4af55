"""Turning coverage into a picture: ink, background and lettering effects."""

from random import Random

import numpy as np
from PIL import Image, ImageDraw, ImageFilter

from crnn.synth.styles import Style
from crnn.synth.textures import Backgrounds, noise

_LUMA = np.array([0.299, 0.587, 0.114], np.float32)
_EFFECTS = {
    "outline": 36, "hollow": 11, "glow": 12, "shadow": 20,
    "embossed": 7, "graded": 8, "patterned": 4, "two-tone": 7, "extruded": 6, "chequered": 5,
}  # fmt: skip


def paint(
    coverage: Image.Image, style: Style, backgrounds: Backgrounds, mode: str, rng: Random
) -> tuple[np.ndarray, float]:
    """Pixels (H, W, channels) from 0 to 255 in `mode` L or RGB, and the text's contrast."""
    size, coloured = coverage.size, rng.random() < style.coloured

    def colour(grey: float) -> np.ndarray:
        tint = (rng.gauss(0, 60), rng.gauss(0, 60), rng.gauss(0, 60))
        if mode == "L":
            return np.array([grey], np.float32)
        shift = np.array(tint, np.float32) * coloured
        shift -= shift @ _LUMA
        return grey + shift * min(1, (min(grey, 255 - grey) + 20) / (np.abs(shift).max() + 1))

    contrast = rng.uniform(22, 230) if coloured else rng.uniform(120, 255)
    background_grey = 255 - (255 - contrast) * rng.random() ** 2
    ink_grey = background_grey - contrast
    if rng.random() < style.inverted:
        background_grey, ink_grey = ink_grey, background_grey
    background, ink = colour(background_grey), colour(ink_grey)
    mask = np.asarray(coverage, np.float32)[..., None] / 255
    if rng.random() < style.photocopied:
        mask = _photocopy(mask, rng)

    has_effect, faint = rng.random() < style.effects, rng.random() < style.faint
    opacity = rng.uniform(0.5 if has_effect else 0.3, 0.8) if faint else 1
    # Thin or faint strokes are lost in less clutter.
    presence = opacity * min(1, float(np.sqrt((mask * mask).mean())) / 0.42 or 1)
    if rng.random() < style.over_picture:
        background, ink_grey = _picture(backgrounds.patch(rng, size, mode), has_effect, presence, rng)
        ink, contrast = colour(ink_grey), 120
    elif rng.random() < style.textured:
        patch = backgrounds.patch(rng, size, mode)
        strength = rng.random() ** 2 * (1.3 if has_effect else 0.9) * contrast / 150 * presence**0.5
        background = background + (patch - patch.mean()) * (strength if coloured else strength * 0.4)
    pixels = background
    if has_effect:
        pixels, ink = _apply_effect(mask, background, ink, colour(_contrasting(ink_grey, rng)), rng)
    pixels = pixels + (ink - pixels) * mask
    if faint:  # A watermark.
        pixels, contrast = background + (pixels - background) * opacity, contrast * opacity
    if rng.random() < style.watermarked:
        pixels = pixels + (ink - pixels) * _other_text(coverage, rng)
    if rng.random() < style.scratched:
        pixels = pixels + (colour(rng.uniform(0, 255)) - pixels) * _scratches(size, rng)
    if rng.random() < style.uneven_light:
        pixels = pixels * _smooth_field(rng, size, 0.55, 1.15)
    return pixels, contrast


def _picture(patch: np.ndarray, has_edge: bool, presence: float, rng: Random) -> tuple[np.ndarray, float]:
    """A background as busy as leaves the text legible, and the shade of text that shows on it."""
    # Fine grain hides strokes better than broad shapes do.
    mean, spread = float(patch.mean()), float(patch.std() + 2 * np.abs(np.diff(patch, axis=0)).mean()) + 1
    # An object's outline, with the text darker than one side and lighter than the other.
    if rng.random() < 0.2:
        side = np.clip(_smooth_field(rng, patch.shape[1::-1], -1, 1) * rng.uniform(4, 30), -1, 1)
        grey = rng.uniform(90, 180)
        return grey + side * rng.uniform(50, 90) + (patch - mean) * min(1, 18 * presence / spread), grey
    if has_edge:
        grey = rng.uniform(200, 255) if rng.random() < 0.7 else rng.uniform(0, 255)
        return mean + (patch - mean) * min(1.5, 80 * presence / spread), grey
    grey = rng.uniform(0, 40) if mean > rng.uniform(120, 200) else rng.uniform(235, 255)
    gain = abs(grey - mean) * presence * rng.uniform(0.2, 0.75) / spread
    return mean + (patch - mean) * min(1.5, gain), grey


def _other_text(coverage: Image.Image, rng: Random) -> np.ndarray:
    """The line's own mirror image, large and askew like a watermark, or as it shows through paper."""
    zoom, slope = rng.choice(((1, 0), (rng.uniform(0.35, 0.8), rng.uniform(-0.3, 0.3))))
    start, rise = rng.uniform(0.7, 1) * coverage.width, rng.uniform(-0.4, 0.4) * coverage.height
    mapping = (-zoom, slope * zoom, start, slope * zoom, zoom, rise - slope * zoom * start * rng.random())
    other = coverage.transform(coverage.size, Image.Transform.AFFINE, mapping, Image.Resampling.BILINEAR)
    return np.asarray(other, np.float32)[..., None] * (rng.uniform(0.08, 0.35) / 255)


def _scratches(size: tuple[int, int], rng: Random) -> np.ndarray:
    marks = Image.new("L", size)
    for _ in range(rng.randint(1, 3)):
        points = [(rng.uniform(0, size[0]), rng.uniform(-0.5, 1.5) * size[1]) for _ in range(2)]
        ImageDraw.Draw(marks).line(points, rng.randint(120, 255), rng.choice((1, 1, 2)))
    return np.asarray(marks, np.float32)[..., None] / 255


def _contrasting(grey: float, rng: Random) -> float:
    return rng.uniform(0, max(0, grey - 90)) if grey > 128 else rng.uniform(min(255, grey + 90), 255)


def _apply_effect(
    mask: np.ndarray, background: np.ndarray, ink: np.ndarray, edge: np.ndarray, rng: Random
) -> tuple[np.ndarray, np.ndarray]:
    """What lies under the letters, and their fill."""
    height, width, _ = mask.shape
    kind = rng.choices(list(_EFFECTS), list(_EFFECTS.values()))[0]
    if kind == "embossed":
        lit = np.roll(mask, (rng.choice((-1, 1)), rng.choice((-1, 1))), (0, 1))
        return background + (edge - background) * lit, ink + (background - ink) * rng.uniform(0, 0.7)
    if kind == "patterned":
        return background, ink + (edge - ink) * _smooth_field(rng, (width, height), 0, 0.65, width // 8 + 2)
    if kind == "graded":
        ramp = np.linspace(0, rng.uniform(0.3, 0.7), height, dtype=np.float32)[:: rng.choice((1, -1))]
        return background, ink + (edge - ink) * ramp[:, None, None]
    if kind == "two-tone":  # Part of the line swaps its colours, as on a banner.
        swapped = (np.arange(width) > rng.uniform(0.2, 0.8) * width)[None, :, None]
        if rng.random() < 0.2:
            swapped = (np.arange(height) > rng.uniform(0.3, 0.7) * height)[:, None, None]
        return np.where(swapped, ink, background), np.where(swapped, background, ink)
    if kind == "chequered":  # Every character or so has shades of its own.
        shades = np.array(
            [rng.choice((0, rng.uniform(0, 0.6), 1.0)) for _ in range(width // 16 + 1)], np.float32
        )
        shade = shades[(np.arange(width) / max(16, height * rng.uniform(0.8, 2))).astype(int)][None, :, None]
        return background + (ink - background) * (shade == 1), ink + (background - ink) * shade
    if kind == "extruded":
        step = np.array(rng.choice(((1, 1), (1, 1), (1, -1), (1, 0), (0, 1))))
        under = np.maximum.reduce([np.roll(mask, step * depth, (0, 1)) for depth in range(rng.randint(3, 5))])
        under = _grown(under, rng.randrange(2))
    elif kind == "shadow":
        under = np.roll(mask, (rng.choice((-1, 1, 1, 2)), rng.choice((-1, 1, 1, 2))), (0, 1))
        under = _blurred(under, rng.uniform(0.5, 1.5)) if rng.random() < 0.5 else under
    elif kind == "glow":
        under = np.minimum(1, _blurred(_grown(mask, 1), rng.uniform(1, 2.5)) * 1.5)
    else:
        under = _grown(mask, 1 if kind == "hollow" else rng.choice((1, 1, 2, 2, 3)))
        if rng.random() < 0.35:  # A hairline, drawn at a higher resolution.
            under = mask + (under - mask) * rng.uniform(0.35, 0.8)
    if kind == "hollow":
        return background + (ink - background) * under, background
    if kind == "outline" and rng.random() < 0.15:  # A second outline, around the first.
        background = background + (ink - background) * _grown(under, 1)
    if rng.random() < 0.3:  # Letters near the background's shade, which only their edge sets off.
        edge, ink = ink, edge
    return background + (edge - background) * under, ink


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
    grain = noise(rng, mask.shape) * rng.uniform(0, 0.3)
    if rng.random() < 0.3:  # Worn type or a dry ribbon: strokes fade in patches.
        patches = noise(rng, (len(mask) // 3, mask.shape[1] // 3 + 1))
        grain = grain + 0.22 * np.asarray(Image.fromarray(patches).resize(mask.shape[1::-1]))[..., None]
    return np.clip((mask * (1 + grain) - rng.uniform(0, 0.25)) * rng.uniform(1.1, 2.4), 0, 1)


def _smooth_field(rng: Random, size: tuple[int, int], low: float, high: float, cells: int = 4) -> np.ndarray:
    knots = np.array([[rng.uniform(low, high) for _ in range(cells)] for _ in range(2)], np.float32)
    return np.asarray(Image.fromarray(knots).resize(size, Image.Resampling.BILINEAR))[..., None]
