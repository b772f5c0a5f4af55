"""Backgrounds and noise, made once and cropped at random."""

import math
from collections.abc import Sequence
from functools import cache
from random import Random

import numpy as np
from PIL import Image, ImageDraw, ImageFilter

from crnn.errors import CrnnError
from crnn.files.paths import expand

_TEXTURES = 96
_SIDE = 256
_PHOTO_SIDE = 1024
MAX_PHOTOS = 500  # Each worker keeps them all, at up to 4 MB each.


class Backgrounds:
    """The user's photographs, if any, and made-up textures."""

    def __init__(self, sources: Sequence[str]) -> None:
        files = [file for source in sources for file in expand(source)]
        if len(files) > MAX_PHOTOS:
            raise CrnnError(f"synth.backgrounds: {len(files):,} images are over the limit of {MAX_PHOTOS}")
        self._photos = {"RGB": list(map(_read_photo, files))}
        self._photos["L"] = [photo.convert("L") for photo in self._photos["RGB"]]

    def patch(self, rng: Random, size: tuple[int, int], mode: str) -> np.ndarray:
        """(H, W, channels) from 0 to 255."""
        if self._photos[mode] and rng.random() < 0.6:
            return _patch(rng.choice(self._photos[mode]), rng.uniform(0.6, 4), size, rng)
        return texture(rng, size, mode)


def texture(rng: Random, size: tuple[int, int], mode: str) -> np.ndarray:
    """A patch (H, W, channels) of values from 0 to 255: cloud, cloth or clutter."""
    return _patch(_texture(rng.randrange(_TEXTURES), mode), rng.uniform(0.25, 1.6), size, rng)


def _patch(picture: Image.Image, zoom: float, size: tuple[int, int], rng: Random) -> np.ndarray:
    """A line that is longer than the picture sees it mirrored."""
    width, height = size
    zoom = min(zoom, picture.height / height, picture.width)
    shown = min(width, math.floor(picture.width / zoom))
    x, y = rng.random() * (picture.width - shown * zoom), rng.random() * (picture.height - height * zoom)
    box = (max(0, x), max(0, y), min(picture.width, x + shown * zoom), min(picture.height, y + height * zoom))
    patch = np.asarray(picture.resize((shown, height), Image.Resampling.BILINEAR, box), np.float32)
    patch = patch.reshape(height, shown, -1)
    return patch if shown == width else np.pad(patch, ((0, 0), (0, width - shown), (0, 0)), "symmetric")


def _read_photo(file: str) -> Image.Image:
    try:
        with Image.open(file) as photo:
            photo.thumbnail((_PHOTO_SIDE, _PHOTO_SIDE))
            return photo.convert("RGB")
    except (OSError, ValueError, Image.DecompressionBombError) as error:
        raise CrnnError(
            f"synth.backgrounds: {file} is not an image, nor a folder of some ({error})"
        ) from error


def noise(rng: Random, shape: tuple[int, ...]) -> np.ndarray:
    """Standard normal values."""
    count, bank = int(np.prod(shape)), _noise_bank()
    if count >= len(bank):
        return np.resize(bank, shape)
    start = rng.randrange(len(bank) - count)
    return bank[start : start + count].reshape(shape)


@cache
def _noise_bank() -> np.ndarray:
    return np.random.default_rng(0).standard_normal(1 << 20, np.float32)


@cache
def _texture(seed: int, mode: str) -> Image.Image:
    if mode != "RGB":
        return _texture(seed, "RGB").convert(mode)
    rng = np.random.default_rng(seed)

    def colour() -> tuple[int, ...]:
        return tuple(np.clip(rng.uniform(0, 255) + rng.normal(0, 35, 3), 0, 255).astype(int).tolist())

    image = Image.new("RGB", (_SIDE, _SIDE), colour())
    draw = ImageDraw.Draw(image)
    for _ in range(rng.choice((0, 10, 30, 90))):
        corners = rng.uniform(0, _SIDE, 2) + rng.normal(0, rng.choice((8, 25, 70)), (4, 2))
        points = corners.ravel().tolist()
        kind = rng.random()
        if kind < 0.4:
            draw.polygon(points, colour())
        elif kind < 0.75:
            draw.ellipse([*corners.min(0), *corners.max(0)], colour())
        else:
            draw.line(points[:4], colour(), int(rng.integers(1, 7)))
    pixels = np.asarray(
        image.filter(ImageFilter.GaussianBlur(float(rng.choice((0.5, 0.8, 1.5, 4))))), np.float32
    )
    roughness = rng.uniform(0.4, 0.9)
    for octave in range(6):
        cells = (4 << octave, (4 << octave) // int(rng.choice((1, 1, 4))))
        grid = Image.fromarray(rng.normal(0, 32 * roughness**octave, cells).astype(np.float32))
        pixels += np.asarray(grid.resize(image.size, Image.Resampling.BICUBIC))[..., None]
    if rng.random() < 0.2:
        phase = np.add.outer(*(np.arange(_SIDE) * rng.uniform(0, 1.2) for _ in range(2)))
        pixels += (np.sin(phase) * rng.uniform(10, 40))[..., None]
    return Image.fromarray(pixels.clip(0, 255).astype(np.uint8))
