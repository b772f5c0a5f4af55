"""crnn ocr"""

import json
import os
from xml.etree import ElementTree

import pypdfium2 as pdfium
import pytest

from crnn import Char, Page, PageLine, PageReader, Paragraph, Reading
from crnn.documents.formats import as_strings
from tests.drawing import typed
from tests.pdfs import encoded, pdf, scan
from tests.ppocr import DETECTOR

TEXT, OTHER = "每位读者可以", "周末照常开放"
IMAGE = typed(TEXT, 20)
SCAN = scan(encoded(IMAGE, "JPEG"), "/DCTDecode", IMAGE.size)


@pytest.fixture
def ocr(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for folder, text in (("a", TEXT), ("b", OTHER)):
        (tmp_path / folder).mkdir()
        typed(text, 20).save(tmp_path / folder / "scan.png", dpi=(300, 300))
    return lambda *words: cli("ocr", *words, "--detector", DETECTOR)


def contents(folder):
    return {file.relative_to(folder).as_posix(): file.read_text("utf-8") for file in folder.rglob("*.txt")}


def test_text_and_json_go_to_standard_output_and_progress_does_not(ocr, tmp_path):
    (tmp_path / "c.pdf").write_bytes(pdf(SCAN, scan(b"junk", "/DCTDecode", IMAGE.size), SCAN))
    result = ocr("c.pdf")
    assert (result.status, result.out) == (1, f"{TEXT}\n\f\f{TEXT}\n")
    assert "c.pdf: page 3 of 3" in result.err and "error: c.pdf, page 2" in result.err
    document, missing = ocr("a", "absent.png", "--format", "json").json()
    (page,) = document["pages"]
    assert (page["width"], page["height"], round(page["dpi"]), page["text"]) == (*IMAGE.size, 300, TEXT)
    (line,) = page["paragraphs"][0]["lines"]
    assert line["text"] == TEXT and 0.5 < line["confidence"] <= 1 and 5 < line["box"][0][0] < 25
    assert "absent.png" in missing["pages"][0]["error"]


def test_text_stays_text_in_hocr():
    text, box = '<b>&amp;"\x01 字', ((1, 2), (90, 2), (90, 20), (1, 20))
    line = PageLine(
        1, box, Reading(text, 1, tuple(Char(char, 0.5, at, at + 1, 2, 20) for at, char in enumerate(text)))
    )
    page = Page(1, '/home/me/"><script>; x.png', 100, 50, 300, (Paragraph(text, box, (line,)),))
    root = ElementTree.fromstring("".join(as_strings([page], "hocr")).encode())
    (div,) = root[1]
    assert div.get("title") == 'image "%22><script>%3B x.png"; bbox 0 0 100 50; ppageno 0; scan_res 300 300'
    assert "".join(div.itertext()).strip() == text.replace("\x01", "\ufffd")
    assert [each.get("title") for each in div[0][0].iter()][::2] == [
        "bbox 1 2 90 20",
        "bbox 11 2 12 20; x_wconf 50",
    ]


def test_documents_of_one_name_do_not_collide_in_one_run_or_two(ocr, tmp_path):
    assert ocr("a", "b/scan.png", "a/scan.png", "--output", "one").status == 0
    assert ocr("a", "--output", "two").status == ocr("b", "--output", "two").status == 0
    assert (
        contents(tmp_path / "one")
        == contents(tmp_path / "two")
        == {"scan.txt": f"{TEXT}\n", "scan~2.txt": f"{OTHER}\n"}
    )
    assert "2 of 2 documents are already done" in ocr("b", "a", "--output", "one").err


def test_an_interrupted_folder_goes_on_and_only_what_changed_or_failed_is_read_again(
    ocr, tmp_path, monkeypatch
):
    pages, out = PageReader.pages, tmp_path / "out"

    def interrupted(self, document, **options):
        yield from pages(self, document, **options)
        if document.startswith("b"):
            raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(PageReader, "pages", interrupted)
        assert ocr(".", "--output", "out").status == 130
    assert contents(out) == {"a/scan.txt": f"{TEXT}\n"}
    (out / "a" / "scan.txt").write_text("corrected")
    (tmp_path / "c.pdf").write_bytes(pdf(scan(b"junk", "/DCTDecode", IMAGE.size), SCAN))
    result = ocr(".", "--output", "out")
    assert result.status == 1 and result.out.split() == [
        os.path.normpath(f"out/{name}.txt") for name in ("b/scan", "c")
    ]
    IMAGE.save(tmp_path / "b" / "scan.png")
    assert ocr(".", "--output", "out")[:2] == result[:2]
    assert contents(out) == {"a/scan.txt": "corrected", "b/scan.txt": f"{TEXT}\n", "c.txt": f"\f{TEXT}\n"}
    assert "is not as crnn wrote it" in ocr(".", "--output", "out", "--order", "rows").err


def test_nothing_is_overwritten_and_results_name_no_folder(ocr, tmp_path):
    (tmp_path / "b" / "own.pdf").write_bytes(original := pdf(SCAN))
    result = ocr("b", "--format", "pdf", "--output", "b/../b")
    assert (
        result.status == 1
        and "it is an input" in result.err
        and (tmp_path / "b" / "own.pdf").read_bytes() == original
    )
    (tmp_path / "a" / "scan.txt").write_text("notes")
    assert ocr("a", "--output", "a").status == 1 and contents(tmp_path / "a") == {"scan.txt": "notes"}
    assert "--output FOLDER" in ocr("a", "b", "--format", "pdf").err
    for format in ("pdf", "pdf", "json"):  # Later runs must not take the first one's PDF for a document.
        assert ocr(tmp_path / "a", "--format", format, "--output", "a/out").status == 0
    journal, record, document = sorted((tmp_path / "a" / "out").iterdir())
    assert pdfium.PdfDocument(document)[0].get_textpage().get_text_range() == TEXT
    assert (
        json.loads(record.read_bytes())["source"] == "scan.png" and tmp_path.name not in journal.read_text()
    )
