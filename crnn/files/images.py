"""Any picture of a line as 8-bit grey."""

import io
import os
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps, UnidentifiedImageError

from crnn.errors import CrnnError

ImageSource = str | os.PathLike[str] | bytes | bytearray | memoryview | Image.Image | np.ndarray

MAX_PIXELS = 50_000_000
MAX_ASPECT = 1000
MAX_IMAGE_BYTES = 256 * 2**20

# Named, so that no file reaches Pillow's rarer decoders, one of which starts Ghostscript.
_FORMATS = ("JPEG", "PNG", "BMP", "GIF", "PPM", "TIFF", "WEBP")
_EXIF_ORIENTATION = 0x0112
_USUAL_RANGES = (1, 255, 1023, 4095, 65535)  # Floats, and 8, 10, 12 and 16 bits.
_OWN_CONTRAST = 16  # Grey levels of spread among opaque pixels, from which they hold both paper and text.
_DISTINCT_SHADES = 32  # Grey levels between two shades that the eye tells apart at once.
_HALF = 128


def load_image(source: ImageSource) -> Image.Image:
    """An upright image of mode "L". Arrays are (H, W) or (H, W, C), with colour in RGB order."""
    if isinstance(source, str | os.PathLike) and os.path.isdir(source):  # noqa: PTH112 (never raises)
        raise CrnnError(f"the folder {source} holds no image")
    try:
        image = _open(source)
        _check_pixels(image)
        return _upright_grey(image)
    except Exception as error:  # On a damaged file, Pillow raises nearly every built-in error.
        prefix = f"{source}: " if isinstance(source, str | os.PathLike) else ""
        raise CrnnError(prefix + _explain(error)) from error


def read_image_file(path: str | os.PathLike[str]) -> bytes:
    """The file's bytes. Raises OSError, or CrnnError past the size limit."""
    with open(path, "rb", buffering=0) as file:  # noqa: PTH123 - a Path costs as much as a small read
        size = os.fstat(file.fileno()).st_size
        if size > MAX_IMAGE_BYTES:
            raise CrnnError(f"the file is over the limit of {MAX_IMAGE_BYTES >> 20} MiB for an image")
        return file.read(size) if size else file.readall()


def _open(source: ImageSource) -> Image.Image:
    if isinstance(source, Image.Image):
        return source
    if isinstance(source, np.ndarray):
        return _from_array(source)
    if isinstance(source, str | os.PathLike):
        source = read_image_file(Path(source))
    if not isinstance(source, bytes | bytearray | memoryview):
        raise CrnnError(f"an image is a path, bytes, a PIL image or an array, not {type(source).__name__}")
    if not source:
        raise CrnnError("the image is empty (0 bytes)")
    return Image.open(io.BytesIO(source), formats=_FORMATS)


def _explain(error: Exception) -> str:
    if isinstance(error, CrnnError):
        return str(error)
    if isinstance(error, UnidentifiedImageError):
        return "not a JPEG, PNG, BMP, TIFF, WebP, GIF or PNM image"
    if isinstance(error, Image.DecompressionBombError | Image.DecompressionBombWarning):
        return f"the image is over the limit of {MAX_PIXELS:,} pixels; crop it to one line of text"
    if isinstance(error, OSError) and error.strerror:
        return error.strerror
    return f"the image is damaged ({error})"


def _from_array(array: np.ndarray) -> Image.Image:
    if array.ndim == 3 and array.shape[2] == 1:
        array = array[:, :, 0]
    if not (array.ndim == 2 or (array.ndim == 3 and array.shape[2] <= 4)) or array.size == 0:
        raise CrnnError(f"an image array is (height, width) or (height, width, channels), not {array.shape}")
    if array.dtype.kind not in "buif":
        raise CrnnError(f"an image array holds numbers, not {array.dtype}")
    return Image.fromarray(_eight_bit(array))


def _check_pixels(image: Image.Image) -> None:
    width, height = image.size
    if width * height == 0:
        raise CrnnError(f"the image has no pixels ({width}x{height})")
    if width * height > MAX_PIXELS:
        raise CrnnError(
            f"the image is {width}x{height}, over the limit of {MAX_PIXELS:,} pixels; "
            "crop it to one line of text"
        )


def _upright_grey(image: Image.Image) -> Image.Image:
    image.load()
    if _orientation(image) != 1:
        image = ImageOps.exif_transpose(image) or image
    if image.width > MAX_ASPECT * image.height:
        raise CrnnError(
            f"the image is {image.width}x{image.height}, over the limit of {MAX_ASPECT} times "
            "as wide as high; cut it into shorter lines"
        )
    if image.mode.startswith(("I", "F")):
        return Image.fromarray(_eight_bit(np.asarray(image)))
    if image.has_transparency_data:
        return _flatten(image)
    if image.mode == "LAB":
        return image.getchannel("L")
    return image if image.mode == "L" else image.convert("L")


def _orientation(image: Image.Image) -> int:
    if not image.info and image.format is None:
        return 1
    try:
        return image.getexif().get(_EXIF_ORIENTATION, 1)
    except (SyntaxError, ValueError, OSError):  # Damaged metadata leaves the pixels readable.
        return 1


def _eight_bit(array: np.ndarray) -> np.ndarray:
    """Scale by the smallest usual range that holds the values. Pillow would clip them at 255."""
    if array.dtype == np.uint8:
        return array
    values = array.astype(np.float32)
    low, high = float(values.min()), float(values.max())
    if not np.isfinite([low, high]).all():
        raise CrnnError("the image holds NaN or infinite values")
    usual = [top for top in _USUAL_RANGES if low >= 0 and high <= top]
    low, high = (0, usual[0]) if usual else (low, high)
    return np.rint((values - low) * (255 / ((high - low) or 1))).astype(np.uint8)


def _flatten(image: Image.Image) -> Image.Image:
    """Put a transparent image on the background that shows its text."""
    grey, alpha = image.convert("RGBA").convert("LA").split()
    levels, weights = np.asarray(grey, np.float32), np.asarray(alpha, np.float32)
    if weights.min() == 255 or weights.max() == 0:  # An all-zero alpha channel is an unused one.
        return grey
    mean = float(np.average(levels, weights=weights))
    spread = float(np.average((levels - mean) ** 2, weights=weights)) ** 0.5
    # Mostly opaque with contrast of its own: what shows is paper and text, so continue the paper.
    if weights.mean() > _HALF and spread > _OWN_CONTRAST:
        background = int(np.median(levels[weights > _HALF]))
    elif (
        spread > _OWN_CONTRAST
        and np.isin(weights, (0, 255)).all()
        and abs(_hidden(levels, weights) - mean) > _DISTINCT_SHADES
    ):
        # One colour was made transparent, and the text's soft edges still blend into it.
        background = _hidden(levels, weights)
    else:
        background = 255 if mean < _HALF else 0
    return Image.composite(grey, Image.new("L", grey.size, background), alpha)


def _hidden(levels: np.ndarray, weights: np.ndarray) -> int:
    return int(np.median(levels[weights == 0]))
