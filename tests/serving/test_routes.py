"""What the routes answer to good and bad requests."""

import base64
import io
import socket
import struct
import zlib
from contextlib import closing

import pytest
from PIL import Image

from crnn.serving.app import Access, make_app
from crnn.serving.limits import Limits
from tests.drawing import typed
from tests.pdfs import pdf, scan
from tests.serving.client import encoded, page, saved, texts

FIRST, SECOND = ["今天天气很好", "会议在302室举行"], ["欢迎再次光临"]


def png_header(width, height):
    header = b"IHDR" + struct.pack(">II", width, height) + bytes([8, 0, 0, 0, 0])
    small = saved(Image.new("L", (8, 8)))
    return small[:12] + header + struct.pack(">I", zlib.crc32(header)) + small[33:]


def test_an_image_is_answered_as_paddleocr_answers(service):
    request = {"file": encoded(page(*FIRST)), "fileType": 1, "useDocUnwarping": False, "textDetThresh": None}
    body = service.ask("/ocr", request | {"logId": "mine", "returnWordBox": True})
    assert (body["logId"], body["errorMsg"], texts(body)) == ("mine", "Success", [FIRST])
    assert body["result"]["dataInfo"] == {"width": 740, "height": 740, "type": "image"}
    (result,) = body["result"]["ocrResults"]
    found = result["prunedResult"]
    assert found["rec_boxes"][0] == pytest.approx([60, 60, 310, 110], abs=15)
    assert found["rec_polys"][1][0] == pytest.approx([60, 210], abs=15)
    assert found["dt_polys"] == found["rec_polys"] and all(0.8 < each <= 1 for each in found["rec_scores"])
    assert found["text_word"][1] == ["会", "议", "在", "302", "室", "举", "行"]
    assert found["text_word_boxes"][1][3][::2] == pytest.approx([186, 252], abs=15)
    plain, marked = (
        Image.open(io.BytesIO(base64.b64decode(result[key]))) for key in ("inputImage", "ocrImage")
    )
    assert plain.size == marked.size == (740, 740) and plain.tobytes() != marked.tobytes()

    (result,) = service.ask("/ocr", request | {"visualize": False, "textRecScoreThresh": 1.1})["result"][
        "ocrResults"
    ]
    assert list(result) == ["prunedResult"]
    assert result["prunedResult"]["rec_texts"] == [] and len(result["prunedResult"]["dt_polys"]) == 2


@pytest.mark.parametrize("format", ["PDF", "TIFF"])
def test_a_document_has_a_result_for_each_page(service, format):
    body = service.ask("/ocr", {"file": encoded(page(*FIRST), format, [page(*SECOND)])})
    assert texts(body) == [FIRST, SECOND]
    size = pytest.approx({"width": 740, "height": 740}, abs=1)
    assert body["result"]["dataInfo"] == {"type": format.lower(), "numPages": 2, "pages": [size, size]}


def test_a_locked_or_damaged_pdf_is_never_taken_as_blank(service):
    jpeg = saved(page(*SECOND), "JPEG")
    locked = encoded(pdf(scan(jpeg, "/DCTDecode", (740, 740)), password="secret"))
    assert "locked" in service.ask("/ocr", {"file": locked})["errorMsg"]
    assert texts(service.ask("/ocr", {"file": locked, "password": "secret"})) == [SECOND]
    body = service.ask("/ocr", {"file": encoded(pdf(scan(jpeg[:99], "/DCTDecode", (740, 740))))})
    assert body["errorCode"] == 422 and "page 1" in body["errorMsg"]


def test_lines_follow_a_pattern_or_choices_and_a_bad_one_spoils_no_other(service):
    def read(images, **options):
        return service.ask("/lines", {"images": images} | options)["result"]["lines"]

    data = saved(typed("订单2048"))
    spellings = [
        base64.encodebytes(data).decode(),
        base64.urlsafe_b64encode(data).decode().rstrip("="),
        f"data:image/png;base64,{encoded(data)}",
    ]
    bad = ["", encoded(data[:200]), encoded(typed("一"), "TIFF", [typed("二")])]
    lines = read([spellings[0], *bad, *spellings[1:]])
    assert [line.get("text") for line in lines] == ["订单2048", None, None, None, "订单2048", "订单2048"]
    assert all(
        cause in line["error"] for cause, line in zip(["empty", "damaged", "/ocr"], lines[1:4], strict=True)
    )
    assert read(spellings[:1], pattern=r"订单\d{3}7")[0]["text"] == "订单2047"
    (line,) = read(spellings[:1], choices=["发票77", "订单2049"], alternatives=2)
    assert [each["text"] for each in line["alternatives"]] == ["订单2049", "发票77"]
    assert read([]) == []


def test_bad_requests_are_told_why(service):
    blank = Image.new("L", (40, 40), 255)
    line = [encoded(blank)]
    for route, body, status, cause in [
        ("/ocr", b"{", 400, "JSON"),
        ("/ocr", b"[" * 100_000, 400, "JSON"),
        ("/ocr", {}, 422, "`file` is missing"),
        ("/ocr", {"file": 7}, 422, "a string"),
        ("/ocr", {"file": encoded(b"plain text")}, 422, "not a JPEG"),
        ("/ocr", {"file": encoded(b"%PDF-1.4 and no more")}, 422, "damaged"),
        ("/ocr", {"file": line[0], "textRecScoreThresh": "high"}, 422, "a number"),
        ("/ocr", {"file": encoded(blank, "PDF", [blank] * 3)}, 413, "3 pages"),
        ("/ocr", {"file": encoded(blank, "TIFF", [blank] * 3)}, 413, "3 pages"),
        ("/ocr", {"file": encoded(blank, "TIFF", [blank] * 12)}, 413, "3 pages"),
        ("/ocr", {"file": encoded(png_header(8000, 8000))}, 413, "50,000,000 pixels"),
        ("/ocr", {"file": encoded(png_header(60_000, 60_000))}, 413, "50,000,000 pixels"),
        ("/ocr", b" " * (65 << 20), 413, "64 MiB"),
        ("/lines", {"images": [encoded(png_header(6000, 6000))] * 2}, 413, "50,000,000 pixels"),
        ("/lines", {"images": line * 257}, 413, "256 images"),
        ("/lines", {"images": line, "choices": ["a"] * 100_001}, 413, "100,000 choices"),
        ("/lines", {"images": line, "pattern": "a" * 2001}, 413, "2,000 characters"),
        ("/lines", {"images": [[0]]}, 422, "must hold strings"),
        ("/lines", {"images": line, "pattern": "("}, 422, "regular expression"),
        ("/lines", {"images": line, "patern": "1"}, 422, "`patern` is not a field"),
        ("/lines", {"images": line, "\ud800": 1}, 422, "`\ud800` is not a field"),
        ("/lines", None, 405, "method"),
        ("/other", None, 404, "not found"),
    ]:
        answer = service.ask(route, body)
        assert answer["errorCode"] == status and cause in answer["errorMsg"], (cause, answer)
    assert service.ask("/ocr", b"", Content_Length=str(2**40))["errorCode"] == 413
    assert service.ask("/ocr", b"{}", Content_Type="text/plain")["errorCode"] == 415
    assert service.ask("/health")["errorMsg"] == "Healthy"


def test_no_url_is_fetched_and_no_path_is_opened(service, tmp_path):
    typed("机密文件").save(image := tmp_path / "line.png")
    (choices := tmp_path / "choices.txt").write_text("机密文件", encoding="utf-8")
    with socket.create_server(("127.0.0.1", 0)) as watcher:
        for name in (f"http://127.0.0.1:{watcher.getsockname()[1]}/a.png", str(image), image.as_uri()):
            assert "base64" in service.ask("/ocr", {"file": name})["errorMsg"]
            assert "base64" in service.ask("/lines", {"images": [name]})["result"]["lines"][0]["error"]
        watcher.setblocking(False)
        with pytest.raises(BlockingIOError):
            watcher.accept()
    body = service.ask("/lines", {"images": [encoded(image.read_bytes())], "choices": str(choices)})
    assert "must be a list" in body["errorMsg"]


def test_other_hosts_and_sites_are_refused(service):
    request, own = {"images": []}, f"localhost:{service.port}"
    for headers in (
        {"Host": "other.example"},
        {"Host": "localhost.other.example"},
        {"Host": "192.0.2.1"},
        {"Origin": "https://other.example"},
        {"Origin": "http://127.0.0.1:1"},
        {"Origin": "null"},
    ):
        assert service.ask("/lines", request, **headers)["errorCode"] == 403, headers
    for headers in ({"Host": own, "Origin": f"http://{own}"}, {"Host": "[::1]:9000"}):
        assert service.ask("/lines", request, **headers)["errorCode"] == 0, headers


def test_the_log_holds_nothing_of_a_request(service):
    before, line = len(service.log.read_text("utf-8")), [encoded(typed("张三"))]
    service.ask("/lines?name=private", {"images": line, "logId": "private", "choices": ["张三", "ᚠ"]})
    service.ask("/lines", {"images": line, "allow": "张三a-z"})
    service.ask("/lines", {"images": line, "pattern": "(张三"})
    service.ask("/private")
    rows = service.log.read_text("utf-8")[before:].splitlines()
    assert [row.partition(" in ")[0] for row in rows] == ["/lines 200", "/lines 200", "/lines 422"]


def test_a_request_at_the_limits_is_answered(service):
    blank = encoded(Image.new("L", (40, 40), 255))
    body = service.ask("/lines", {"images": [blank] * 256})
    assert [line["text"] for line in body["result"]["lines"]] == [""] * 256


def test_no_answer_may_be_cached_or_embedded_by_another_site(service):
    for route, body in (("/", None), ("/lines", {"images": []}), ("/lines", b"{")):
        with closing(service.send(route, body)) as connection:
            headers = connection.getresponse().headers
        assert (headers["Cache-Control"], headers["X-Content-Type-Options"]) == ("no-store", "nosniff")
        assert {"default-src 'self'", "frame-ancestors 'none'"} <= set(
            headers["Content-Security-Policy"].split("; ")
        )


def test_a_bug_answers_500_and_its_message_is_neither_sent_nor_logged(monkeypatch, caplog):
    def fail(body, *_):
        raise KeyError(body["images"][0])

    monkeypatch.setattr("crnn.serving.app.read_lines", fail)
    client = make_app(None, None, {}, Access(), Limits()).test_client()
    response = client.post("/lines", json={"images": ["张三"]})
    assert response.status_code == response.json["errorCode"] == 500
    assert "KeyError" in caplog.text and "张三" not in caplog.text + response.text
