"""A grey picture of a line that its colours make clearer than its brightness does."""

import numpy as np
from PIL import Image

_WORKING_SIDE = 48  # The shorter side at which the colours are sampled.
_GRAIN = 20.0  # The variance that noise gives any shade. It keeps a plain border from weighing too much.
_LUMA = np.array([0.299, 0.587, 0.114])


def border_of(pixels: np.ndarray) -> np.ndarray:
    return np.concatenate((pixels[0], pixels[-1], pixels[:, 0], pixels[:, -1]))


def against_border(image: Image.Image) -> Image.Image:
    """The mix of R, G and B in which the image differs most from its border, and the border least.

    What runs out of the crop, such as a photograph or a seal, fades.
    """
    pixels = np.asarray(image.reduce(max(1, min(image.size) // _WORKING_SIDE)), np.float64)
    border = border_of(pixels)
    offsets = pixels.reshape(-1, 3) - border.mean(0)
    whitening = np.linalg.inv(np.linalg.cholesky(np.cov(border.T, bias=True) + _GRAIN * np.eye(3)))
    whitened = offsets @ whitening.T
    mix = np.linalg.eigh(whitened.T @ whitened)[1][:, -1] @ whitening
    shades = offsets @ mix
    # Dark text stays dark, since some models read no other.
    mix *= np.copysign(255 / (np.ptp(shades) or 1), shades @ (offsets @ _LUMA))
    return image.convert("L", (*mix, -(pixels @ mix).min()))
