"""Searchable PDFs, as PDFium and Poppler see them."""

import io
import re
import subprocess
from dataclasses import replace

import numpy as np
import pikepdf
import pypdfium2 as pdfium
import pytest
from PIL import Image, ImageOps

from crnn import Char, CrnnError, Page, PageLine, Paragraph, Reading, write_pages
from crnn.documents.pages import pages_of
from tests.drawing import typed
from tests.pdfs import encoded, pdf, scan, tiff, typeset

TEXT, OTHER, RARE = "每位读者可以借十本", "周末照常开放不休息", "𠮷野家 (a\\b) 𰻞面"
PAGE = Image.new("L", (520, 300), 255)
PAGE.paste(typed(TEXT), (60, 60))
JPEG = encoded(PAGE, "JPEG")
SCAN = scan(JPEG, "/DCTDecode", PAGE.size)
COLOURS = ImageOps.colorize(PAGE, "navy", "ivory")


def searchable(document, pages, password=None):
    write_pages(pages, file := io.BytesIO(), "pdf", document=document, password=password)
    return file.getvalue()


def line_at(text, left, top, is_vertical=False, slope=0):
    """Of characters 30 pixels square."""
    step, side = (30j, 30) if is_vertical else (30 + 30j * slope, 30j)
    starts = complex(left, top) + step * np.arange(len(text) + 1)
    chars = [
        Char(char, 1, at.real, at.real + 30, at.imag, at.imag + 30)
        for char, at in zip(text, starts, strict=False)
    ]
    corners = [starts[0], starts[-1], starts[-1] + side, starts[0] + side]
    box = tuple(
        (each.real, each.imag) for each in (np.take(corners, [0, 3, 2, 1]) if is_vertical else corners)
    )
    return PageLine(1, box, Reading(text, 1, tuple(chars), is_vertical))


def with_lines(document, *lines):
    drawn = [getattr(page, "size", (0, 0)) for page in pages_of(document)]
    paragraphs = tuple(Paragraph(line.reading.text, line.box, (line,)) for line in lines)
    pages = [
        Page(at, None, *size, 200, paragraphs * any(size), None, len(drawn))
        for at, size in enumerate(drawn, 1)
    ]
    return searchable(document, pages)


def poppler(data, *options):
    done = subprocess.run(["pdftotext", *options, "-", "-"], input=data, capture_output=True, check=True)
    assert not done.stderr
    return done.stdout.decode()


def centres_of(word, data):
    """In pixels at 200 dpi, by each reader."""
    page = pdfium.PdfDocument(data)[0]
    text = page.get_textpage()
    text.count_rects(
        text.get_text_range().encode("utf-16-le").index(word.encode("utf-16-le")) // 2,
        len(word.encode("utf-16-le")) // 2,
    )
    left, bottom, right, top = text.get_rect(0)
    size = [round(side * 200 / 72) for side in page.get_size()]
    yield pdfium.PdfPosConv(page, (0, 0, *size, 0)).to_bitmap((left + right) / 2, (bottom + top) / 2)
    (box,) = re.findall(rf"<word([^>]*)>{word}<", poppler(data, "-bbox", "-cropbox", "-r", "200"))
    yield np.array(re.findall(r'"(.*?)"', box), float).reshape(2, 2).mean(0)


@pytest.mark.parametrize("rotation", [0, 90, 180, -90])
def test_text_lies_over_its_picture_and_the_rest_is_as_it_was(rotation):
    _, content, font, picture = SCAN
    with pikepdf.open(io.BytesIO(pdf(((300, 300), content + " 2 0 0 2 9 9 cm q", font, picture)))) as source:
        source.Root.Pages.Rotate, source.pages[0].CropBox = rotation, [18, 9, 288, 297]
        with source.open_outline() as outline:
            outline.root.append(pikepdf.OutlineItem("第一章", 0))
        source.save(file := io.BytesIO())
    lines = line_at(TEXT, 60, 60), line_at(RARE, 60, 120), line_at(OTHER, 600, 200, is_vertical=True)
    data = with_lines(file.getvalue(), *lines)
    assert JPEG in data and next(pages_of(data)).tobytes() == next(pages_of(file.getvalue())).tobytes()
    opened = pdfium.PdfDocument(data)
    assert opened[0].get_rotation() == rotation % 360 and next(opened.get_toc()).get_title() == "第一章"
    for text in (opened[0].get_textpage().get_text_range(), poppler(data)):
        assert sorted(text.split()) == sorted([TEXT, *RARE.split(), OTHER])
    assert opened[0].get_textpage().search(OTHER[2:6]).get_next()[1] == 4
    for word, centre in ((TEXT, (195, 75)), ("𰻞面", (390, 135)), (OTHER, (615, 335))):
        assert np.abs(np.subtract(list(centres_of(word, data)), centre)).max() < 5


@pytest.mark.parametrize("slope", [0.005, 0.02, -0.05])
def test_skewed_lines_are_found_whole(slope):
    texts = [TEXT * 4, OTHER * 4, TEXT + OTHER * 3]
    lines = [line_at(text, 40, 100 + 45 * at, slope=slope) for at, text in enumerate(texts)]
    data = with_lines(encoded(Image.new("L", (1200, 400), 255), "PNG"), *lines)
    assert poppler(data).split() == texts
    lines = next(pages_of(data)).info["text_lines"]
    assert [line.text for line in lines] == texts
    end = lines[1].cut.band.at(lines[1].spans[-1].mean(keepdims=True))
    assert abs(end[0] - complex(40 + 35.5 * 30, 160 + 35.5 * 30 * slope)) < 5


def oriented(orientation):
    exif = Image.Exif()
    exif[274] = orientation
    return encoded(COLOURS, "JPEG", exif=exif, dpi=(200, 200))


@pytest.mark.parametrize(
    "image",
    [
        *map(oriented, range(1, 9)),
        encoded(COLOURS.convert("CMYK"), "JPEG", quality=95),
        encoded(COLOURS.convert("P"), "PNG"),
        encoded(Image.merge("LA", (PAGE.point(lambda _: 0), ImageOps.invert(PAGE))), "PNG"),
        encoded(PAGE.convert("1"), "TIFF", compression="group4"),
        *[
            encoded(each, "TIFF", compression="jpeg", strip_size=40_000)
            for each in (PAGE, COLOURS, COLOURS.convert("YCbCr"))
        ],
        tiff((PAGE.reduce(8), {254: 1}), (PAGE, {274: 6}), (COLOURS, {})),
    ],
    ids=lambda _: "",
)
def test_an_image_becomes_a_pdf_that_looks_the_same(image):
    data = with_lines(image, line_at(TEXT, 10, 10))
    for before, after in zip(pages_of(image), pages_of(data), strict=True):
        assert np.abs(np.subtract(before.size, after.size)).max() <= 1
        small = [np.asarray(each.resize((40, 40), Image.Resampling.BOX), int) for each in (before, after)]
        assert np.abs(small[0] - small[1]).mean(2).max() < 20
    assert TEXT in poppler(data)
    if (stored := Image.open(io.BytesIO(image))).info.get("compression", stored.format).lower() == "jpeg":
        assert image[image.index(b"\xff\xda") :][:200] in data


def test_a_fax_keeps_its_proportions_and_a_bad_page_its_place():
    fax = PAGE.resize((520, 150)), {282: 200, 283: 100, 296: 2}
    data = with_lines(tiff(fax, (PAGE, {339: 6}), fax))
    first, _, third = (page.get_size() for page in pdfium.PdfDocument(data))
    assert first == third == pytest.approx((187.2, 108))


def test_a_page_with_good_text_gets_no_second_layer_and_its_text_is_used(reader):
    once = searchable(JPEG, reader.pages(JPEG))
    assert poppler(once).split() == poppler(searchable(once, reader.pages(once))).split() == [TEXT]
    (read,) = reader.read(JPEG)
    chars = tuple(replace(char, char=char.char.replace("十", "𠦃")) for char in read.reading.chars)
    corrected = with_lines(JPEG, replace(read, reading=replace(read.reading, chars=chars)))
    (line,) = reader.read(corrected)
    assert (line.reading.text, line.is_embedded) == (TEXT.replace("十", "𠦃"), True)
    assert np.abs(np.subtract(line.box, read.box)).max() < 12
    (line,) = reader.read(corrected, choices=[TEXT, OTHER])
    assert (line.reading.text, line.is_embedded) == (TEXT, True)


def test_a_scan_is_read_beside_a_stamped_line_and_under_garbage(reader):
    _, stamp, font, _ = typeset(OTHER.encode("utf-16-be"), "STSong-Light", "UniGB-UCS2-H", "GB1")
    stamped = pdf((SCAN[0], f"{SCAN[1]} {stamp.replace('30 45', '20 20')}", font, SCAN[3]))
    (page,) = reader.pages(stamped)
    assert [(line.reading.text, line.is_embedded) for line in page.lines] == [(TEXT, False), (OTHER, True)]
    assert poppler(searchable(stamped, [page])).split() == [TEXT, OTHER]
    assert [page.text for page in reader.pages(with_lines(JPEG, line_at("fl#iii*Pj@]+", 65, 70)))] == [TEXT]


def test_vertical_text_in_a_pdf_is_taken_in_columns(reader):
    codes = [text.encode("utf-16-be") for text in (TEXT, OTHER)]
    _, _, font, unused = typeset(b"", "STSong-Light", "UniGB-UCS2-V", "GB1")
    content = f"BT /F 14 Tf 60 160 Td <{codes[1].hex()}> Tj 24 0 Td <{codes[0].hex()}> Tj ET"
    lines = list(reader.read(pdf(((150, 180), content, font, unused))))
    assert [(line.reading.text, line.reading.vertical, line.is_embedded) for line in lines] == [
        (TEXT, True, True),
        (OTHER, True, True),
    ]


def test_a_locked_pdf_stays_locked():
    page = Page(1, None, 520, 300, 200, (Paragraph(TEXT, (), (line_at(TEXT, 60, 60),)),), None, 1)
    data = searchable(b"junk\n" * 400 + pdf(SCAN, password="sesame"), [page], "sesame")
    assert "locked" in str(next(pages_of(data))) and TEXT in poppler(data, "-upw", "sesame")
    with pytest.raises(CrnnError, match="one document"):
        searchable(pdf(SCAN), [page, page])
