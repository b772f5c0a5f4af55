"""PDFs and TIFFs as they come: damaged, locked, turned, or without their fonts."""

import base64
import io
import struct
import zlib
from random import Random

import numpy as np
import pytest
from PIL import Image

from crnn import CrnnError, PageReader, Recognizer
from crnn.documents.pages import PageError, pages_of
from crnn.files.images import load_image
from tests.drawing import typed
from tests.pdfs import encoded, pdf, scan, tiff, typeset
from tests.ppocr import DETECTOR, RECOGNISER

TEXT = "每位读者可以借十本"
PAGE = Image.new("L", (520, 400), 255)
PAGE.paste(typed(TEXT), (60, 60))
BUSY = Image.fromarray(np.tile(np.asarray(typed(TEXT)), (8, 1)))


def fax_codes(image):
    data = encoded(image.convert("1", dither=0), "TIFF", compression="group4")
    tags = Image.open(io.BytesIO(data)).tag_v2
    return data[tags[273][0] :][: tags[279][0]]


GOOD = scan(encoded(PAGE, "JPEG"), "/DCTDecode", PAGE.size)
JPEG, FLATE, FAX = encoded(BUSY, "JPEG"), zlib.compress(BUSY.tobytes()), fax_codes(BUSY)
JPX = encoded(BUSY, "JPEG2000")
FAX_ENTRIES = f"/ImageMask true/DecodeParms<</K -1/Columns {BUSY.width}/BlackIs1 true>>"
CMYK_ENTRIES = "/ColorSpace/DeviceCMYK/BitsPerComponent 8/Decode[1 0 1 0 1 0 1 0]"
DAMAGES = {
    "blank": lambda data: bytes(len(data)),
    "noise": lambda data: Random(0).randbytes(len(data)),
    "cut short": lambda data: data[: len(data) // 2],
    "a lost sector": lambda data: data[:700] + bytes(512) + data[1212:],
    "noise inside": lambda data: data[:700] + Random(0).randbytes(512) + data[1212:],
}


@pytest.mark.parametrize(
    ("data", "filter", "damage"),
    [
        *[(JPEG, "/DCTDecode", damage) for damage in DAMAGES],
        *[(FLATE, "/FlateDecode", damage) for damage in DAMAGES],
        *[(JPX, "/JPXDecode", damage) for damage in ("blank", "noise")],
        *[(FAX, "/CCITTFaxDecode", damage) for damage in ("blank", "a lost sector")],
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_damaged_scan_is_its_pages_error(data, filter, damage):
    entries = [FAX_ENTRIES] * (data is FAX)
    sound, damaged = (scan(each, filter, BUSY.size, *entries) for each in (data, DAMAGES[damage](data)))
    first, second, third = pages_of(pdf(sound, damaged, sound))
    assert "page 2: a picture on it is damaged" in str(second)
    assert np.abs(np.asarray(first.convert("L").resize(BUSY.size), int) - BUSY).mean() < 20 and first == third


@pytest.mark.parametrize(
    "picture",
    [
        (JPEG[:-2], "/DCTDecode"),
        (JPEG[:-2] + bytes(3000) + JPEG[-2:] + b"\r\n", "/DCTDecode"),
        (JPEG[:20] + b"spare" + JPEG[20:], "/DCTDecode"),
        (encoded(BUSY, "JPEG", progressive=True), "/DCTDecode"),
        (encoded(PAGE.resize(BUSY.size), "JPEG", optimize=True), "/DCTDecode"),
        (encoded(BUSY.convert("CMYK"), "JPEG"), "/DCTDecode", CMYK_ENTRIES),
        (base64.a85encode(JPEG) + b"~>", "[/ASCII85Decode/DCTDecode]"),
        (zlib.compress(JPEG), "[/FlateDecode/DCTDecode]"),
        (FLATE[:-4], "/FlateDecode"),
        (FLATE + b"\r\n", "/FlateDecode"),
        (FAX + bytes(4096), "/CCITTFaxDecode", FAX_ENTRIES),
    ],
    ids=lambda picture: picture[1],
)
def test_a_writers_quirks_are_no_damage(picture, caplog):
    (page,) = pages_of(pdf(scan(*picture[:2], BUSY.size, *picture[2:])))
    assert not isinstance(page, PageError) and np.ptp(np.asarray(page)) > 200 and not caplog.records


def test_the_rest_of_a_damaged_document_is_read(reader, cli, tmp_path):
    jpeg = encoded(PAGE, "JPEG")
    document = pdf(scan(b"junk", "/DCTDecode", PAGE.size), scan(jpeg[:-200], "/DCTDecode", PAGE.size), GOOD)
    pages = list(reader.pages(document))
    assert [(page.number, page.text, bool(page.error)) for page in pages] == [
        (1, "", True),
        (2, TEXT, True),
        (3, TEXT, False),
    ]
    assert (pages[2].width, pages[2].height, pages[2].dpi) == pytest.approx((520, 400, 200), abs=1)
    (tmp_path / "scan.pdf").write_bytes(pdf(scan(b"junk", "/DCTDecode", PAGE.size), GOOD))
    lines = reader.read(tmp_path / "scan.pdf")
    assert next(lines).page == 2
    with pytest.raises(CrnnError, match=r"scan\.pdf, page 1: .*damaged"):
        next(lines)
    result = cli("demo", tmp_path / "scan.pdf", "--detector", DETECTOR)
    assert (result.status, result.out) == (1, TEXT + "\n") and "page 1" in result.err


@pytest.mark.parametrize(
    ("text", "page"),
    [
        (TEXT, typeset(TEXT.encode("utf-16-be"), "STSong-Light", "UniGB-UCS2-H", "GB1")),
        ("圖書館開放時間", typeset("圖書館開放時間".encode("big5"), "MingLiU", "ETen-B5-H", "CNS1")),
        (
            TEXT,
            typeset(np.arange(1, 10, dtype=">u2").tobytes(), "NoSuchSong", "Identity-H", "Identity", TEXT),
        ),
    ],
    ids=["simplified", "traditional", "identity"],
)
def test_a_font_that_is_only_named_is_drawn(reader, text, page):
    (drawn,) = pages_of(pdf(page))
    assert [page.text for page in reader.pages(drawn)] == [text]


def test_threads_may_draw_pdfs_at_once(spawn, tmp_path):
    named = typeset(TEXT.encode("utf-16-be"), "STSong-Light", "UniGB-UCS2-H", "GB1")
    (tmp_path / "a.pdf").write_bytes(pdf(named, GOOD, named))
    script = """
import sys
from concurrent.futures import ThreadPoolExecutor
from crnn.documents.pages import pages_of
def draw(_):
    return hash(tuple(page.tobytes() for page in pages_of(sys.argv[1])))
print(len(set(ThreadPoolExecutor(8).map(draw, range(64)))))
"""
    process = spawn("-c", script, tmp_path / "a.pdf")
    assert process.communicate() == ("1\n", "") and process.returncode == 0


@pytest.mark.parametrize("before", [b"", b"\xef\xbb\xbf", b"HTTP/1.1 200 OK\r\n\r\n", b"<br>warning\n" * 500])
def test_a_pdf_opens_however_it_is_held(before, tmp_path):
    (expected,), data = pages_of(pdf(GOOD)), before + pdf(GOOD)
    (tmp_path / "文件.bin").write_bytes(data)
    for source in (data, bytearray(data), memoryview(data), io.BytesIO(data), tmp_path / "文件.bin"):
        assert list(pages_of(source)) == [expected]
    with pytest.raises(CrnnError, match="it is a PDF"):
        load_image(data)


def test_a_long_locked_pdf_is_drawn_to_its_end():
    pages = list(
        pages_of(
            pdf(*[typeset(b"", "STSong-Light", "UniGB-UCS2-H", "GB1")] * 11, GOOD, password="sesame"),
            "sesame",
        )
    )
    assert len(pages) == 12 and pages[-1].tobytes() == next(pages_of(pdf(GOOD))).tobytes()


def test_an_image_that_quotes_a_pdfs_header_is_an_image():
    assert [page.size for page in pages_of(encoded(PAGE, "JPEG", comment="from %PDF-1.4"))] == [PAGE.size]


def test_a_password_opens_a_locked_pdf_and_harms_no_other(reader, cli, tmp_path, monkeypatch):
    (tmp_path / "locked.pdf").write_bytes(pdf(GOOD, password="sesame"))
    (tmp_path / "restricted.pdf").write_bytes(pdf(GOOD, password=""))
    assert [page.text for page in reader.pages(tmp_path, password="sesame")] == [TEXT, TEXT]
    words = ["demo", tmp_path / "locked.pdf", "--detector", DETECTOR]
    assert "the PDF is locked; give its --password" in cli(*words).err
    assert "--password does not open it" in cli(*words, "--password", "wrong").err
    monkeypatch.setenv("CRNN_PDF_PASSWORD", "sesame")
    assert cli(*words).out == TEXT + "\n"
    assert cli("cut", words[1], tmp_path / "lines", *words[2:]).out.endswith(": 1 lines\n")


@pytest.mark.parametrize(("orientation", "degrees"), [(1, 0), (3, 180), (6, 90), (8, 270)])
@pytest.mark.parametrize("unit", [1, 2])
def test_a_turned_fax_is_stretched_along_its_own_rows(orientation, degrees, unit):
    stored = PAGE.rotate(degrees, expand=True)
    fax = stored.resize((stored.width, stored.height // 2)), {274: orientation, 282: 200, 283: 100, 296: unit}
    (loaded := Image.open(io.BytesIO(tiff(fax)))).load()
    document = tiff((PAGE, {282: 300, 283: 300, 296: 2}), fax, fax)
    for page in (load_image(tiff(fax)), load_image(loaded), *pages_of(document)):
        assert page.size == PAGE.size and np.abs(np.asarray(page.convert("L"), int) - PAGE).mean() < 2


@pytest.mark.parametrize("tags", [{254: 1}, {254: 3}, {254: 4}, {255: 2}])
def test_thumbnails_and_masks_are_no_pages(tags):
    small, page = (PAGE.reduce(8), tags), (PAGE, {254: 2})
    assert [each.size for each in pages_of(tiff(small, page, small, page, small))] == [PAGE.size] * 2
    image = load_image(tiff(small, page))
    assert (image.size, image.info["pages"]) == (PAGE.size, 1)
    assert len(list(pages_of(tiff(small)))) == 1 and len(list(pages_of(tiff(small, small)))) == 2


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_a_tiffs_bad_page_costs_no_other():
    whole = tiff(*[(PAGE, {})] * 3)
    for length in (len(whole) * 2 // 3, len(whole) * 2 // 3 + 40, len(whole) - 500):
        first, second, third = pages_of(whole[:length])
        assert first.size == second.size == PAGE.size and "page 3: the image is damaged" in str(third)
    first, second, third = pages_of(tiff((PAGE, {}), (PAGE, {339: 6}), (PAGE, {})))
    assert first.size == third.size == PAGE.size and "page 2" in str(second)
    good, bad = (PAGE, {}), (PAGE, {339: 6})
    pages = pages_of(tiff(good, bad, bad, good, bad))
    assert [isinstance(page, CrnnError) for page in pages] == [False, True, True, False, True]


def test_a_tiff_whose_chain_of_frames_leads_nowhere_has_one_damaged_page():
    def entry(tag, value):
        return struct.pack("<HHQQ", tag, 4, 1, value)

    tags = {256: 8, 257: 8, 258: 8, 262: 1, 273: 16, 279: 64}
    header = b"II" + struct.pack("<HHHQ", 43, 8, 0, 80)  # A BigTIFF, whose offsets can pass any file's end.
    frame = struct.pack("<Q", len(tags)) + b"".join(map(entry, tags, tags.values()))
    first, second = pages_of(header + bytes(64) + frame + struct.pack("<Q", 2**63))
    assert first.size == (8, 8) and "page 2" in str(second)


def test_a_folders_documents_are_read_with_a_checkpoint_given_by_its_path(tmp_path):
    reader = PageReader(DETECTOR, RECOGNISER)
    assert "holds no image or PDF" in next(reader.pages(tmp_path)).error
    (tmp_path / "1.pdf").write_bytes(b"%PDF-1.4 junk")
    PAGE.save(tmp_path / "2.png")
    broken, page = reader.pages(tmp_path)
    assert "1.pdf: the PDF is damaged" in broken.error
    assert (page.source, page.number, page.text, page.dpi) == (str(tmp_path / "2.png"), 1, TEXT, None)
    with pytest.raises(CrnnError, match="`detector` is a name or a path"):
        PageReader(Recognizer.load(RECOGNISER))
