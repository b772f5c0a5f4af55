"""The grey that shows a line best, where its brightness is lost in a picture or under a seal."""

from itertools import permutations

import numpy as np
from PIL import Image

from crnn.files.pixels import to_grey

_LUMA = np.array([0.299, 0.587, 0.114])
_DIFFERENCES = [one - share * other for one, other in permutations(np.eye(3), 2) for share in (0.5, 1)]
_MIXES = np.array([_LUMA, *np.eye(3), *_DIFFERENCES], np.float32)
_MIXES /= np.abs(_MIXES).sum(1, keepdims=True)
_ROWS = 8  # At this height, strokes differ from their neighbours and a background's shapes do not.
_NOISE = 20  # Grey levels of spread, so that a faint mix does not pass for a clean one.
_LEAST_GAIN, _MOST_LOSS = 0.1, 0.7  # In log contrast: over the line, and in any one column.
_PLAIN_SHARE, _SAME_COLOUR = 0.4, 12
_PAPER_TINT = 60  # Between its channels. On a stronger colour, ink may be as bright as its background.
_WORKING_SIDE = 48  # The shorter side at which the colours are sampled.
_GRAIN = 20.0  # The variance that noise gives any shade. It keeps a plain border from weighing too much.
_ONE_INK = 0.95  # The correlation above which two mixes show the same thing.


def clearest_grey(image: Image.Image) -> Image.Image:
    """Brightness, or the mix of R, G and B with clearly more contrast between neighbours for its spread.

    Plain paper keeps its brightness, since another mix could only hide a mark of another colour.
    """
    if image.mode == "L" or _is_plain(image, _PAPER_TINT):
        return to_grey(image)
    size = [_ROWS * round(side / min(image.size)) for side in image.size]
    small = np.asarray(image.resize(size, Image.Resampling.BILINEAR), np.float32)
    shades = np.tensordot(_MIXES, small if size[0] >= size[1] else small.swapaxes(0, 1), (1, 2))
    steps = np.abs(np.diff(shades, axis=1)).mean(1) + np.abs(shades - np.roll(shades, 1, 2)).mean(1)
    columns = (steps + 1) / (shades.std((1, 2))[:, None] + _NOISE)
    squares = columns.reshape(len(_MIXES), -1, _ROWS).sum(2)
    gains = np.log(squares / squares[0]).mean(1) * (np.log((columns / columns[0]).min(1)) > -_MOST_LOSS)
    if gains.max() < _LEAST_GAIN:
        return to_grey(image)
    mix = _MIXES[gains.argmax()]
    return image.convert("L", (*mix.tolist(), -255 * float(mix[mix < 0].sum())))


def without_seal(image: Image.Image) -> Image.Image | None:
    """None unless ink of another colour runs out of a plain crop."""
    if image.mode == "L" or _is_grey(image) or not _is_plain(image):
        return None
    faded = against_border(image)
    shades = [np.asarray(grey).ravel() for grey in (_small(faded), to_grey(_small(image)))]
    (one, both), (_, other) = np.cov(shades, bias=True)
    return faded if both**2 < _ONE_INK**2 * one * other else None


def border_of(pixels: np.ndarray) -> np.ndarray:
    return np.concatenate((pixels[0], pixels[-1], pixels[:, 0], pixels[:, -1]))


def against_border(image: Image.Image) -> Image.Image:
    """The mix of R, G and B in which the image differs most from its border, and the border least.

    What runs out of the crop, such as a photograph or a seal, fades.
    """
    pixels = np.asarray(_small(image), np.float64)
    border = border_of(pixels)
    offsets = pixels.reshape(-1, 3) - border.mean(0)
    whitening = np.linalg.inv(np.linalg.cholesky(np.cov(border.T, bias=True) + _GRAIN * np.eye(3)))
    whitened = offsets @ whitening.T
    mix = np.linalg.eigh(whitened.T @ whitened)[1][:, -1] @ whitening
    shades = offsets @ mix
    # Dark text stays dark, since some models read no other.
    mix *= np.copysign(255 / (np.ptp(shades) or 1), shades @ (offsets @ _LUMA))
    return image.convert("L", (*mix, -(pixels @ mix).min()))


def _small(image: Image.Image) -> Image.Image:
    return image.reduce(max(1, min(image.size) // _WORKING_SIDE))


def _is_grey(image: Image.Image) -> bool:
    red, green, blue = (np.asarray(channel, np.int16) for channel in _small(image).split())
    return bool(max(np.abs(red - green).max(), np.abs(blue - green).max()) < _SAME_COLOUR)


def _is_plain(image: Image.Image, most_tint: int = 255) -> bool:
    sample = np.asarray(image.resize((24, 12), Image.Resampling.NEAREST), np.int16).reshape(-1, 3).T.copy()
    usual = np.sort(sample)[:, [sample.shape[1] // 2]]
    return bool(
        np.ptp(usual) <= most_tint and (np.abs(sample - usual).max(0) < _SAME_COLOUR).mean() > _PLAIN_SHARE
    )
