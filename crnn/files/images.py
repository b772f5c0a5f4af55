"""Any picture of a line, from wherever it is held, as an upright image."""

import io
import os
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageOps, UnidentifiedImageError

from crnn.errors import CrnnError
from crnn.files.pixels import eight_bit, in_mode
from crnn.files.tiff import is_turned, page_frames, seek

ImageSource = Any  # A path, encoded bytes, a binary file, a PIL image, an array or a tensor.

MAX_PIXELS = 50_000_000
MAX_ASPECT = 1000
MAX_IMAGE_BYTES = 256 * 2**20
PDF_HEADER_WITHIN = 2**16  # Servers and mailers leave their own bytes before it.

_USUAL_FORMATS = ("JPEG", "PNG", "BMP")  # Pillow knows these without loading all its plug-ins.
_NEVER = {"EPS", "WMF", "BUFR", "GRIB", "HDF5", "MPEG"}  # EPS starts Ghostscript; the rest have no decoder.
_IMAGE_SIGNATURES = (b"\xff\xd8\xff", b"\x89PNG", b"II*\0", b"MM\0*", b"GIF8", b"RIFF", b"BM")
_EXIF_ORIENTATION = 0x0112
_OBLONG_PIXELS = (1.2, 4.2)  # A fax's are 2.08 or 0.52 times as high as wide. Other ratios are noise.


def load_image(source: ImageSource, mode: str | None = "L") -> Image.Image:
    """Of `mode` L or RGB, or for None, in colour if it has any.

    Its `info` gives the file's "pages", the "stretch" that made its pixels square, and its
    "horizontal_dpi" before that, or None.
    Arrays are (H, W), (H, W, C) or (C, H, W), with colour in RGB order.
    """
    if isinstance(source, str | os.PathLike) and os.path.isdir(source):  # noqa: PTH112 (never raises)
        raise CrnnError(f"the folder {source} holds no image")
    try:
        image = open_image(source)
        frames = [0] if image is source else page_frames(image)
        if frames[0]:
            seek(image, frames[0])
        across, down = _resolution(image)  # Before loading, which drops a TIFF's orientation.
        dpi = across if "dpi" in image.info and across > 1 else None
        shown = in_mode(upright(image), mode)
        shown = shown.copy() if shown is source else shown
        stretch = _stretch(across, down)
        if stretch != (1, 1):
            shown = shown.resize(
                _checked_size(round(shown.width * stretch[0]), round(shown.height * stretch[1]))
            )
        shown.info = {"pages": len(frames), "stretch": stretch, "horizontal_dpi": dpi}
        return shown
    except Exception as error:  # On a damaged file, Pillow raises nearly every built-in error.
        prefix = f"{source}: " if isinstance(source, str | os.PathLike) else ""
        raise CrnnError(prefix + explain(error)) from error


def is_one_image(source: object) -> bool:
    """As against a collection of images."""
    if isinstance(source, str | os.PathLike | bytes | bytearray | memoryview) or hasattr(source, "read"):
        return True
    if not _is_array(source):
        is_collection = hasattr(source, "__iter__") or hasattr(source, "__getitem__")
        return isinstance(source, Image.Image) or not is_collection
    array: Any = source
    if array.ndim != 3:
        holds_images_or_paths = str(array.dtype).startswith(("object", "<U"))
        return array.ndim <= 2 and not holds_images_or_paths
    # Four planes are four grey images, unless the last is an opaque alpha channel.
    return array.shape[2] <= 4 or len(array) == 3 or (len(array) == 4 and array[3].min() == array[3].max())


def read_image_file(path: str | os.PathLike[str]) -> bytes:
    """The file's bytes. Raises OSError, or CrnnError past the size limit."""
    with open(path, "rb", buffering=0) as file:  # noqa: PTH123 - a Path costs as much as a small read
        size = os.fstat(file.fileno()).st_size
        _check_bytes(size)
        return file.read(size) if size else file.readall()


def open_image(source: ImageSource) -> Image.Image:
    if isinstance(source, Image.Image):
        return _still_open(source)
    if _is_array(source):
        return _from_array(source)
    if isinstance(source, str | os.PathLike):
        source = read_image_file(Path(source))
    elif hasattr(source, "read"):
        source = file_bytes(source)
    if source is None:
        raise CrnnError("the image is None; cv2.imread gives that for a file that it cannot find or read")
    if not isinstance(source, bytes | bytearray | memoryview):
        raise CrnnError(
            f"an image is a path, bytes, a file, a PIL image or an array, not {type(source).__name__}"
        )
    if not source:
        raise CrnnError("the image is empty (0 bytes)")
    try:
        return Image.open(io.BytesIO(source), formats=_USUAL_FORMATS)
    except UnidentifiedImageError:
        if pdf_start(source) is not None:
            raise CrnnError("it is a PDF; `crnn ocr` reads pages") from None
        return Image.open(io.BytesIO(source), formats=_all_formats())


def pdf_start(data: bytes | bytearray | memoryview) -> int | None:
    """Where a PDF's header stands. An image may quote one in its metadata."""
    head = bytes(data[:PDF_HEADER_WITHIN])
    return head.index(b"%PDF-") if b"%PDF-" in head and not head.startswith(_IMAGE_SIGNATURES) else None


def upright(image: Image.Image) -> Image.Image:
    """Decoded, if it is within the limits, and turned as its metadata says."""
    _checked_size(*image.size)
    image.load()
    return (ImageOps.exif_transpose(image) or image) if _orientation(image) != 1 else image


def explain(error: Exception) -> str:
    if isinstance(error, CrnnError):
        return str(error)
    if isinstance(error, UnidentifiedImageError):
        return "not a JPEG, a PNG or any other image that Pillow reads; convert it to one"
    if isinstance(error, Image.DecompressionBombError | Image.DecompressionBombWarning):
        return f"the image is over the limit of {MAX_PIXELS:,} pixels; crop it or scale it down"
    if isinstance(error, OSError) and error.strerror:
        return error.strerror
    return f"the image is damaged ({error})"


@cache
def _all_formats() -> list[str]:
    Image.init()
    return [name for name in Image.ID if name not in _NEVER]


def _is_array(source: object) -> bool:
    return hasattr(source, "ndim") and hasattr(source, "__array__")


def _from_array(source: Any) -> Image.Image:
    if hasattr(source, "detach"):  # A tensor, perhaps on a GPU or in bfloat16.
        source = (source.float() if source.is_floating_point() else source).detach().cpu()
    array = np.asarray(source).copy()  # The caller may reuse its buffer.
    if array.ndim == 3 and array.shape[2] > 4 and len(array) in (1, 3, 4):
        array = array.transpose(1, 2, 0)
    if array.ndim == 3 and array.shape[2] == 1:
        array = array[:, :, 0]
    if not (array.ndim == 2 or (array.ndim == 3 and array.shape[2] <= 4)) or array.size == 0:
        raise CrnnError(f"an image array has a height, a width and up to 4 channels, not {array.shape}")
    if array.dtype.kind not in "buif":
        raise CrnnError(f"an image array holds numbers, not {array.dtype}")
    return Image.fromarray(eight_bit(array))


def file_bytes(file: Any) -> bytes:
    if getattr(file, "closed", False) or isinstance(file, io.TextIOBase):
        raise CrnnError("the image's file is closed, or open as text; give its path, or open it with 'rb'")
    if getattr(file, "seekable", bool)():
        file.seek(0)  # A buffer that was just written stands at its end.
    data = file.read(MAX_IMAGE_BYTES + 1)
    _check_bytes(len(data))
    return data


def _still_open(image: Image.Image) -> Image.Image:
    is_unread = bool(getattr(image, "tile", None))
    try:
        if not is_unread:
            image.load()
        elif image.fp is not None and not image.fp.closed:  # type: ignore[attr-defined]
            return image
    except ValueError:
        is_unread = True
    if is_unread:
        raise CrnnError("the PIL image is closed; read it inside its `with` block, or pass image.copy()")
    return image


def _check_bytes(size: int) -> None:
    if size > MAX_IMAGE_BYTES:
        raise CrnnError(f"the file is over the limit of {MAX_IMAGE_BYTES >> 20} MiB for an image")


def _checked_size(width: int, height: int) -> tuple[int, int]:
    if width * height == 0:
        raise CrnnError(f"the image has no pixels ({width}x{height})")
    if width * height > MAX_PIXELS:
        raise CrnnError(
            f"the image is {width}x{height}, over the limit of {MAX_PIXELS:,} pixels; crop it to one line "
            "of text"
        )
    if max(width, height) > MAX_ASPECT * min(width, height):
        raise CrnnError(
            f"the image is {width}x{height}, over the limit of {MAX_ASPECT} times "
            "as long as thick; cut it into shorter lines"
        )
    return width, height


def _resolution(image: Image.Image) -> tuple[float, float]:
    """Across and down the upright image. A TIFF may state only their ratio."""
    across, down = map(float, image.info.get("dpi") or image.info.get("resolution", (1, 1)))
    if across != down and (_orientation(image) > 4 or is_turned(image)):
        return down, across
    return across, down


def _stretch(across: float, down: float) -> tuple[float, float]:
    coarsest, finest = sorted((across, down))
    if not (coarsest > 0 and _OBLONG_PIXELS[0] < finest / coarsest < _OBLONG_PIXELS[1]):
        return 1, 1
    return finest / across, finest / down


def _orientation(image: Image.Image) -> int:
    if not image.info and image.format is None:
        return 1
    try:
        return image.getexif().get(_EXIF_ORIENTATION, 1)
    except (SyntaxError, ValueError, OSError):  # Damaged metadata leaves the pixels readable.
        return 1


def straightened(page: Image.Image, corners: np.ndarray) -> Image.Image:
    """`corners` (4, 2) run clockwise from the one that becomes the top left."""
    sides = np.linalg.norm(corners - np.roll(corners, -1, 0), axis=1)
    size = (max(1, round(sides[::2].max())), max(1, round(sides[1::2].max())))
    inside = corners.clip(0, page.size)[[0, 3, 2, 1]].ravel().tolist()
    return page.transform(size, Image.Transform.QUAD, inside, Image.Resampling.BICUBIC)


def from_top_left(corners: np.ndarray) -> np.ndarray:
    """Four corners in any order, clockwise from the one whose side runs most nearly to the right."""
    x, y = (corners - corners.mean(0)).T
    corners = corners[np.argsort(np.arctan2(y, x))]
    sides = np.roll(corners, -1, 0) - corners
    return np.roll(corners, -int(np.argmax(sides[:, 0] / (np.hypot(*sides.T) + 1e-9))), 0)
