"""Pixels of any depth, colour and transparency as 8-bit shades that show the text."""

from typing import cast

import numpy as np
from PIL import Image

from crnn.errors import CrnnError

_USUAL_RANGES = (1, 255, 1023, 4095, 65535)  # Floats, and 8, 10, 12 and 16 bits.
_LEAST_FILL = 1 / 8  # Values that stay below this share of a usual range are not meant for it.
_FAINT_SPAN = 48  # Grey levels that fainter deep images are stretched to: legible, yet still like grain.
_MASK_LEVELS = 7
_OWN_CONTRAST = 16  # Grey levels of spread among opaque pixels, from which they hold both paper and text.
_DISTINCT_SHADES = 32  # Grey levels between two shades that the eye tells apart at once.
_HALF = 128
_PLAIN_CONTRAST = 72  # Grey levels from which brightness shows the text, whatever the colours.
_COLOUR_LEAD = 2.5  # How many times more the colours must spread, to be used in its place.
_LEAST_COLOUR = 6
_SAMPLED_PIXELS = 4096


def eight_bit(array: np.ndarray) -> np.ndarray:
    """Scale by the smallest usual range that holds the values, or by their own. Pillow would clip at 255."""
    if array.dtype == np.uint8:
        return array
    values = array.astype(np.float32)
    low, high = float(values.min()), float(values.max())
    if not np.isfinite([low, high]).all():
        raise CrnnError("the image holds NaN or infinite values")
    top = next((top for top in _USUAL_RANGES if high <= top), high)
    floor, ceiling = (0, top) if low >= 0 and high >= _LEAST_FILL * top else (min(low, 0), high)
    values = (values - floor) * (255 / ((ceiling - floor) or 1))
    if 0 < (span := np.ptp(values)) < _FAINT_SPAN and top != 255:
        values = (values - values.min()) * (_FAINT_SPAN / span) + min(values.min(), 255 - _FAINT_SPAN)
    return np.rint(values).astype(np.uint8)


def in_mode(image: Image.Image, mode: str | None) -> Image.Image:
    """L, RGB, or for None whichever suits. Colours are kept where there is no transparency to judge."""
    if mode == "L":
        return to_grey(image)
    has_colours = image.mode in ("RGB", "P", "CMYK", "YCbCr") and not image.has_transparency_data
    is_opaque = image.mode == "RGBA" and image.getchannel("A").getextrema() == (255, 255)
    return image.convert("RGB") if has_colours or is_opaque else to_grey(image).convert(mode or "L")


def to_grey(image: Image.Image) -> Image.Image:
    if image.mode.startswith(("I", "F")):
        return Image.fromarray(eight_bit(np.asarray(image)))
    if image.has_transparency_data:
        return _flatten(image)
    if image.mode == "LAB":
        return image.getchannel("L")
    grey = image if image.mode == "L" else _by_best_colour(image)
    darkest, lightest = cast(tuple[int, int], grey.getextrema())
    is_mask = 0 < lightest - darkest <= _MASK_LEVELS and (lightest <= _MASK_LEVELS or grey.getcolors(2))
    if not is_mask:
        return grey
    return Image.fromarray((np.asarray(grey) - np.uint8(darkest)) * np.uint8(255 // (lightest - darkest)))


def _by_best_colour(image: Image.Image) -> Image.Image:
    """Brightness, or where that has no contrast, the first principal colour."""
    grey = image.convert("L")
    # Reduced, so that a speck is no contrast.
    if np.ptp(np.array(grey.reduce(3).getextrema())) >= _PLAIN_CONTRAST:
        return grey
    image = image.convert("RGB")
    step = image.width * image.height // _SAMPLED_PIXELS | 1
    brightness = np.asarray(grey).ravel()[::step].std()
    sample = np.asarray(image).reshape(-1, 3)[::step].astype(np.float32)
    variances, axes = np.linalg.eigh(np.cov(sample.T, bias=True))
    if np.sqrt(max(0, variances[-1]) / 3) <= max(_LEAST_COLOUR, _COLOUR_LEAD * brightness):
        return grey
    axis = axes[:, -1] / np.abs(axes[:, -1]).sum()
    return image.convert("L", (*axis, -255 * axis[axis < 0].sum()))


def _flatten(image: Image.Image) -> Image.Image:
    """Put a transparent image on the background that shows its text."""
    colours = image.convert("RGBA")
    grey, alpha = colours.convert("LA").split()
    levels, weights = np.asarray(grey, np.float32), np.asarray(alpha, np.float32)
    if weights.min() == weights.max():  # An alpha channel of one value, even 0, is an unused one.
        return to_grey(Image.merge("RGB", colours.split()[:3]))
    mean = float(np.average(levels, weights=weights))
    spread = float(np.average((levels - mean) ** 2, weights=weights)) ** 0.5
    hidden = int(np.median(levels[weights == 0])) if np.isin(weights, (0, 255)).all() else mean
    # Mostly opaque with contrast of its own: what shows is paper and text, so continue the paper.
    if weights.mean() > _HALF and spread > _OWN_CONTRAST:
        background = int(np.median(levels[weights > _HALF]))
    # One colour was made transparent, and the text's soft edges still blend into it.
    elif spread > _OWN_CONTRAST and abs(hidden - mean) > _DISTINCT_SHADES:
        background = int(hidden)
    else:
        background = 255 if mean < _HALF else 0
    return Image.composite(grey, Image.new("L", grey.size, background), alpha)
