"""Which of a TIFF's frames are pages, and how they lie."""

from itertools import count
from typing import Any

from PIL import ExifTags, Image

_TAG = ExifTags.Base
_THUMBNAIL_OR_MASK = 0b101  # Bits of NewSubfileType.
_THUMBNAIL = 2  # A value of the older SubfileType.
_NO_UNIT = 1
_MAX_DAMAGED_IN_A_ROW = 1000


def page_frames(image: Image.Image) -> list[int]:
    """Without thumbnails and masks. A damaged frame counts, so that reading it gives its error."""
    if image.format != "TIFF" or not getattr(image, "is_animated", False):
        return [image.tell()]
    tiff: Any = image
    current, pages, damaged = image.tell(), [], 0
    for frame in count():
        try:
            seek(image, frame)
            kind, older_kind = tiff.tag_v2.get(_TAG.NewSubfileType, 0), tiff.tag_v2.get(_TAG.SubfileType)
            if not (kind & _THUMBNAIL_OR_MASK or older_kind == _THUMBNAIL):
                pages.append(frame)
            damaged = 0
        except EOFError:
            break
        except Exception:  # On a damaged file, Pillow raises nearly every built-in error.
            pages.append(frame)
            damaged += 1
            if damaged == _MAX_DAMAGED_IN_A_ROW:  # Past a break in the chain of frames, every seek fails.
                del pages[1 - damaged :]
                break
    seek(image, current)
    return pages or list(range(frame))


def seek(image: Image.Image, frame: int) -> None:
    """Pillow would keep the last frame's dpi for one whose resolution has no unit."""
    image.seek(frame)
    if getattr(image, "tag_v2", {}).get(_TAG.ResolutionUnit) == _NO_UNIT:
        image.info.pop("dpi", None)


def is_turned(image: Image.Image) -> bool:
    """Pillow turns a TIFF upright as it loads it and drops the orientation, but leaves the other tags."""
    return getattr(image, "tag_v2", {}).get(_TAG.ImageWidth, image.width) != image.width
