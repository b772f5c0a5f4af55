import contextlib
import io
import struct

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image, ImageDraw, ImageFont, ImageOps

from crnn.errors import CrnnError
from crnn.files.images import MAX_ASPECT, load_image

PLAIN = Image.new("L", (120, 32), 255)
ImageDraw.Draw(PLAIN).text((4, 2), "Line 2024", 0, ImageFont.load_default(24))
PIXELS = np.asarray(PLAIN)
INK = ImageOps.invert(PLAIN)


def encoded(image, format="PNG", **options):
    buffer = io.BytesIO()
    image.save(buffer, format, **options)
    return buffer.getvalue()


def difference(source, expected=PLAIN):
    image = load_image(source)
    assert (image.mode, image.size) == ("L", expected.size)
    return np.abs(np.asarray(image, int) - np.asarray(expected, int)).mean()


@pytest.mark.parametrize(
    ("format", "mode"),
    [
        *[("PNG", mode) for mode in ("L", "LA", "P", "RGB", "RGBA")],
        *[("JPEG", mode) for mode in ("L", "RGB", "CMYK")],
        *[("BMP", mode) for mode in ("L", "P", "RGB")],
        *[("TIFF", mode) for mode in ("L", "P", "RGB", "RGBA", "CMYK", "I", "F")],
        ("WEBP", "RGB"),
        *[(format, "RGB") for format in ("TGA", "PCX", "JPEG2000", "QOI")],
        ("GIF", "P"),
        ("PPM", "L"),
    ],
)
def test_every_format_and_mode_reads_like_the_plain_image(format, mode):
    assert (
        difference(
            encoded(PLAIN.convert(mode), format, quality=95)
            if format == "JPEG"
            else encoded(PLAIN.convert(mode), format)
        )
        < 1.5
    )


@pytest.mark.parametrize("format", ["PNG", "BMP", "TIFF"])
def test_one_bit(format):
    two_levels = PLAIN.point(lambda level: 255 * (level > 127))
    assert difference(encoded(two_levels.convert("1"), format), two_levels) == 0


@pytest.mark.parametrize(("format", "dtype"), [("PNG", "<u2"), ("TIFF", "<u2"), ("TIFF", ">u2")])
@pytest.mark.parametrize("top", [255, 4095, 65535])
def test_sixteen_bits_are_scaled_and_not_clipped(format, dtype, top):
    deep = Image.fromarray(np.rint(PIXELS / 255 * top).astype(dtype))
    assert difference(encoded(deep, format)) == 0


@pytest.mark.parametrize("format", ["JPEG", "PNG", "TIFF", "WEBP"])
@pytest.mark.parametrize(("orientation", "degrees"), [(3, 180), (6, 90), (8, 270)])
def test_exif_rotation_is_applied(format, orientation, degrees):
    exif = Image.Exif()
    exif[0x0112] = orientation
    assert difference(encoded(PLAIN.rotate(degrees, expand=True), format, exif=exif)) < 3


@pytest.mark.parametrize("format", ["PNG", "TIFF", "WEBP"])
@pytest.mark.parametrize(("colour", "expected"), [("black", PLAIN), ("white", INK)])
def test_transparent_text_gets_a_background_that_shows_it(format, colour, expected):
    image = Image.new("RGBA", PLAIN.size, colour)
    image.putalpha(INK)
    assert difference(encoded(image, format), expected) < 1.5


def test_thin_text_with_its_paper_colour_made_transparent():
    pale = PLAIN.point(lambda level: 100 + level * 155 // 255)
    assert difference(encoded(pale.convert("P"), transparency=255), pale) == 0


def test_transparent_margins_continue_the_paper():
    image = PLAIN.convert("RGBA")
    image.paste((0, 0, 0, 0), (0, 0, 3, 32))
    assert difference(image) == 0


@pytest.mark.parametrize(
    "array",
    [
        PIXELS,
        PIXELS[..., None],
        np.dstack([PIXELS] * 3),
        PIXELS / 255,
        PIXELS.astype(int),
        PIXELS / 127.5 - 1,
        np.stack([PIXELS] * 3),
        PIXELS[None],
        PIXELS / 255 * 1.02,
        PIXELS / 255 * 9,
    ],
)
def test_arrays(array):
    assert difference(array) == 0


@pytest.mark.parametrize("mode", ["L", "RGB"])
@pytest.mark.parametrize("options", [{}, {"progressive": True}, {"subsampling": 0, "comment": "x"}])
def test_jpegs_give_exactly_pillows_pixels(mode, options):
    noise = Image.fromarray(np.random.default_rng(0).integers(0, 256, (33, 71, 3), np.uint8))
    data = encoded(noise.convert(mode), "JPEG", **options)
    assert difference(data, Image.open(io.BytesIO(data)).convert("L")) == 0
    with pytest.raises(CrnnError, match="damaged"):
        load_image(data[:-100])


def test_paths_and_one_pixel(tmp_path):
    Image.new("RGBA", (1, 1)).save(tmp_path / "一 点.png")
    assert load_image(tmp_path / "一 点.png").size == load_image(str(tmp_path / "一 点.png")).size == (1, 1)


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("absent.png", "absent.png: No such file"),
        (b"", "empty"),
        (b"<html>404</html>", "not a JPEG"),
        (encoded(PLAIN, "JPEG")[:-300], "damaged"),
        (np.zeros((5, 32, 100)), r"not \(5, 32, 100\)"),
        (np.full((2, 2), np.nan), "NaN"),
        (Image.new("L", (0, 5)), "no pixels"),
        (Image.new("L", (MAX_ASPECT + 1, 1)), "cut it into shorter lines"),
        (Image.new("L", (2, 20_000)), "cut it into shorter lines"),
        (None, "cv2.imread"),
        (7, "not int"),
        (io.StringIO("a"), "open as text"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_images_are_explained(source, message):
    with pytest.raises(CrnnError, match=message):
        load_image(source)


@pytest.mark.parametrize("side", [8000, 60000])
def test_too_many_pixels_are_refused_from_the_header_alone(side):
    bmp = bytearray(encoded(PLAIN, "BMP"))
    bmp[18:26] = struct.pack("<ii", side, side)
    with pytest.raises(CrnnError, match="over the limit of 50,000,000 pixels"):
        load_image(bytes(bmp))


@pytest.mark.filterwarnings("ignore")
@settings(derandomize=True, max_examples=150, deadline=None)
@given(st.sampled_from(["PNG", "JPEG", "BMP", "TIFF", "WEBP"]), st.integers(0, 200), st.binary(max_size=4))
def test_damage_anywhere_gives_an_image_or_an_explanation(format, place, noise):
    data = encoded(PLAIN, format)
    with contextlib.suppress(CrnnError):
        assert load_image(data[:place] + noise + data[place + 2 :]).mode == "L"


@pytest.mark.parametrize("levels", [(0, 1), (1, 0), (254, 255)])
def test_a_mask_gets_full_contrast(levels):
    mask = np.where(PIXELS > 127, *levels).astype(np.uint8)
    for source in (mask, np.dstack([mask] * 3), encoded(Image.fromarray(mask))):
        assert np.array_equal(np.asarray(load_image(source)), (mask == max(levels)) * 255)


def test_faint_text_in_sixteen_bits_stays_visible():
    assert np.ptp(np.asarray(load_image(30_000 + PIXELS.astype(np.uint16)))) >= 40


def test_a_faxs_oblong_pixels_are_made_square():
    fax = PLAIN.resize((120, 16))
    assert load_image(encoded(fax, "TIFF", dpi=(204, 102))).size == (120, 32)
    assert load_image(encoded(fax, "TIFF", dpi=(300, 299))).size == (120, 16)


def test_a_closed_image_is_called_closed():
    with Image.open(io.BytesIO(encoded(PLAIN))) as unread:
        pass
    closed = PLAIN.copy()
    closed.close()
    for image in (unread, closed):
        with pytest.raises(CrnnError, match="is closed"):
            load_image(image)
