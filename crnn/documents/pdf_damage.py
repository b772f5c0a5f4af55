"""Finding a PDF page's damaged pictures, which PDFium leaves out or draws in part without a word."""

import re
import zlib

import pypdfium2 as pdfium  # type: ignore[import-untyped]
import simplejpeg  # type: ignore[import-untyped]

_START_OF_SCAN, _END_OF_JPEG = b"\xff\xda", b"\xff\xd9"
_SPARE_BYTES = 16  # Some cameras and scanners leave a few at a sound JPEG's end.
_HOLE = bytes(256)  # So many zeros in a row are a lost sector, not compressed pixels.
# The code lengths of JPEG's usual Huffman table. With one fitted to the picture, zeros may be blank paper.
_STANDARD_TABLE = bytes((0, 2, 1, 3, 3, 2, 4, 3, 5, 5, 4, 4, 0, 0, 1, 125))
_CHUNK = 2**14


def damage_of(page: pdfium.PdfPage) -> str | None:
    for picture in page.get_objects([pdfium.raw.FPDF_PAGEOBJ_IMAGE]):
        try:
            _check(picture)
        except (ValueError, zlib.error) as error:
            return f"a picture on it is damaged, so text may be missing or wrong ({error})"
    return None


def _check(picture: pdfium.PdfImage) -> None:
    filters = picture.get_filters()
    if filters[-1:] == ["DCTDecode"] and _is_sound_jpeg(bytes(picture.get_data(decode_simple=True))):
        return  # Which spares a scan its second decoding at full size.
    if filters == ["FlateDecode"]:
        _check_flate(bytes(picture.get_data()), picture.get_px_size()[1])
    if filters[-1:] == ["CCITTFaxDecode"]:
        _check_holes(bytes(picture.get_data(decode_simple=True)))
    try:
        picture.get_bitmap()
    except pdfium.PdfiumError:
        raise ValueError("it cannot be decoded") from None


def _is_sound_jpeg(data: bytes) -> bool:
    """Raises ValueError for damaged pixels. False leaves an odd header for PDFium to judge."""
    try:
        simplejpeg.decode_jpeg_header(data)
    except (ValueError, KeyError):
        return False
    if (
        _STANDARD_TABLE in data.rpartition(_START_OF_SCAN)[0].rpartition(_END_OF_JPEG)[2]
    ):  # Past any thumbnail.
        _check_holes(_codes(data))
    try:  # Pillow, like PDFium, passes over libjpeg's warnings.
        simplejpeg.decode_jpeg(data + _END_OF_JPEG, "gray", min_height=1, min_width=1, strict=True)
    except ValueError as error:
        if not _is_harmless(str(error), data):
            raise
    return True


def _is_harmless(warning: str, jpeg: bytes) -> bool:
    if spare := re.search(r"(\d+) extraneous bytes", warning):
        return len(_codes(jpeg)[-int(spare[1]) :].strip(b"\0")) <= _SPARE_BYTES
    return "SOS parameters" in warning  # Some cameras write these wrongly, to no effect.


def _codes(jpeg: bytes) -> bytes:
    return jpeg.rpartition(_START_OF_SCAN)[2].partition(_END_OF_JPEG)[0]


def _check_holes(codes: bytes) -> None:
    """Decoders take zeros for pixels, often with no warning. At the end, they are padding."""
    if not (codes := codes.rstrip(b"\0")) or _HOLE in codes:
        raise ValueError("part of its data is blank")


def _check_flate(data: bytes, rows: int) -> None:
    """Some writers leave out the stream's end, but then all its rows are whole."""
    stream = zlib.decompressobj()
    size = sum(len(stream.decompress(data[start : start + _CHUNK])) for start in range(0, len(data), _CHUNK))
    if not stream.eof and (not size or size % max(1, rows)):
        raise ValueError("its data ends early")
