"""An image's pages as a PDF, with nothing lost. It is written a page at a time, to keep memory level."""

import io
import os
from collections.abc import Iterator
from typing import IO, Any, NamedTuple

from PIL import ExifTags, Image

from crnn.files.images import ImageSource, load_image, open_image, read_image_file, upright
from crnn.files.pixels import in_mode
from crnn.files.tiff import page_frames, seek

_TAG = ExifTags.Base
_UNSTATED_DPI, _LARGEST_SIDE, _A4 = 200, 14_400, (595, 842)  # PDF allows no larger page.
_SPACES = {"1": "/DeviceGray", "L": "/DeviceGray", "RGB": "/DeviceRGB", "CMYK": "/DeviceCMYK"}
_PROFILE_KINDS = {"L": b"GRAY", "RGB": b"RGB ", "CMYK": b"CMYK"}
_GREY, _RGB, _YCBCR = 1, 2, 6  # TIFF's PhotometricInterpretation.
# For each EXIF orientation, the matrix that shows the stored picture upright in the unit square.
_UPRIGHT = {
    2: "-1 0 0 1 1 0", 3: "-1 0 0 -1 1 1", 4: "1 0 0 -1 0 1", 5: "0 -1 -1 0 1 1",
    6: "0 -1 1 0 0 1", 7: "0 1 1 0 0 0", 8: "0 1 -1 0 1 0",
}  # fmt: skip


class _Strip(NamedTuple):
    """Rows of a picture, as they are compressed."""

    size: tuple[int, int]
    mode: str
    entries: str
    data: bytes


class _Objects:
    def __init__(self, file: IO[bytes]) -> None:
        self._file, self._offsets = file, [0]  # The first is the list of pages, which comes last.
        file.write(b"%PDF-1.5\n%\xe2\xe3\xcf\xd3\n")

    def add(self, entries: str, stream: bytes | None = None, number: int = 0) -> str:
        self._offsets += [0] * (not number)
        number = number or len(self._offsets)
        self._offsets[number - 1] = self._file.tell()
        tail = b">>" if stream is None else b"/Length %d>>\nstream\n%b\nendstream" % (len(stream), stream)
        self._file.write(f"{number} 0 obj\n<<{entries}".encode() + tail + b"\nendobj\n")
        return f"{number} 0 R"

    def finish(self, pages: list[str]) -> None:
        tree = self.add(f"/Type/Pages/Count {len(pages)}/Kids[{' '.join(pages)}]", number=1)
        root = self.add(f"/Type/Catalog/Pages {tree}")
        size, rows = len(self._offsets) + 1, "".join(f"{offset:010} 00000 n \n" for offset in self._offsets)
        trailer = f"trailer\n<</Size {size}/Root {root}>>\nstartxref\n{self._file.tell()}\n%%EOF\n"
        self._file.write(f"xref\n0 {size}\n0000000000 65535 f \n{rows}{trailer}".encode())


def write_pictures(source: ImageSource, file: IO[bytes]) -> None:
    source = read_image_file(source) if isinstance(source, str | os.PathLike) else source
    stored = bytes(source) if isinstance(source, bytes | bytearray | memoryview) else None
    image, objects, pages = open_image(stored or source), _Objects(file), []
    for frame in page_frames(image):
        try:
            seek(image, frame)
            (width, height), entries = _page(image, stored, objects)
        except OSError as error:
            if error.errno:  # The disk, not the picture.
                raise
            (width, height), entries = _A4, "/Resources<<>>"
        except Exception:  # Reading has reported this page. A blank one keeps the others' numbers.
            (width, height), entries = _A4, "/Resources<<>>"
        pages.append(objects.add(f"/Type/Page/Parent 1 0 R/MediaBox[0 0 {width:.3f} {height:.3f}]{entries}"))
    objects.finish(pages)


def _page(image: Image.Image, stored: bytes | None, objects: _Objects) -> tuple[tuple[float, float], str]:
    turn = _UPRIGHT.get(image.getexif().get(_TAG.Orientation, 1))
    strips = list(_jpeg_strips(image, stored)) if stored else []
    rows = getattr(image, "tag_v2", {}).get(_TAG.ImageLength, image.height)
    shown = load_image(image)
    if not strips:
        strips, turn = [_lossless(upright(image))], None
        rows = strips[0].size[1]
    dpi = (shown.info["horizontal_dpi"] or _UNSTATED_DPI) * shown.info["stretch"][0]
    scale = min(72 / dpi, _LARGEST_SIDE / max(shown.size))
    width, height = shown.width * scale, shown.height * scale
    space, profile, mode = _SPACES[strips[0].mode], image.info.get("icc_profile") or b"", strips[0].mode
    if profile[16:20] == _PROFILE_KINDS.get(mode):
        space = f"[/ICCBased {objects.add(f'/N {len(mode)}', profile)}]"
    content, names, top = f"q {width:.3f} 0 0 {height:.3f} 0 0 cm {turn + ' cm' if turn else ''}\n", "", 0
    for index, strip in enumerate(strips):
        entries = (
            f"/Type/XObject/Subtype/Image/Width {strip.size[0]}/Height {strip.size[1]}/ColorSpace{space}"
        )
        entries += f"/BitsPerComponent {_bits(mode)}{strip.entries}"
        names += f"/Im{index} {objects.add(entries, strip.data)}"
        top += strip.size[1]
        content += f"q 1 0 0 {strip.size[1] / rows:.8f} 0 {1 - top / rows:.8f} cm /Im{index} Do Q\n"
    contents = objects.add("", f"{content}Q".encode())
    return (width, height), f"/Resources<</XObject<<{names}>>>>/Contents {contents}"


def _jpeg_strips(image: Any, stored: bytes) -> Iterator[_Strip]:
    """A JPEG file is one strip. A TIFF's strips share their tables."""
    if image.format in ("JPEG", "MPO"):
        is_inverted = image.mode == "CMYK" and "adobe" in image.info
        yield _Strip(
            image.size, image.mode, "/Filter/DCTDecode" + "/Decode[1 0 1 0 1 0 1 0]" * is_inverted, stored
        )
    elif (
        image.format == "TIFF"
        and image.info.get("compression") == "jpeg"
        and _TAG.StripOffsets in image.tag_v2
    ):
        tags, kind = image.tag_v2, image.tag_v2.get(_TAG.PhotometricInterpretation)
        if (
            kind in (_GREY, _RGB, _YCBCR)
            and tags.get(_TAG.PlanarConfiguration, 1) == 1
            and tags.get(_TAG.SamplesPerPixel, 1) in (1, 3)
        ):
            for offset, count in zip(tags[_TAG.StripOffsets], tags[_TAG.StripByteCounts], strict=True):
                data = (
                    tags.get(_TAG.JPEGTables, b"\xff\xd8\xff\xd9")[:-2] + stored[offset + 2 : offset + count]
                )
                strip = Image.open(io.BytesIO(data), formats=["JPEG"])
                entries = f"/Filter/DCTDecode/DecodeParms<</ColorTransform {int(kind == _YCBCR)}>>"
                yield _Strip(strip.size, strip.mode, entries, data)


def _lossless(image: Image.Image) -> _Strip:
    """A PNG's pixel data is a PDF's too."""
    image = image if image.mode == "1" else in_mode(image, None)
    image.save(file := io.BytesIO(), "PNG", compress_level=4)
    png, chunks, at = file.getvalue(), [], 8
    while at < len(png):
        length = int.from_bytes(png[at : at + 4], "big")
        chunks += [png[at + 8 : at + 8 + length]] * (png[at + 4 : at + 8] == b"IDAT")
        at += length + 12
    layout = (
        f"/Predictor 15/Colors {len(image.mode)}/Columns {image.width}/BitsPerComponent {_bits(image.mode)}"
    )
    return _Strip(image.size, image.mode, f"/Filter/FlateDecode/DecodeParms<<{layout}>>", b"".join(chunks))


def _bits(mode: str) -> int:
    return 1 if mode == "1" else 8
