"""Many clients, a full queue, the token, and stopping."""

import base64
import json
import random
import select
import signal
import socket
from concurrent.futures import ThreadPoolExecutor
from http.client import HTTPConnection

import psutil
import pytest
from PIL import Image

from tests.drawing import typed
from tests.ppocr import DETECTOR
from tests.serving.client import answer, encoded, page, saved, texts


def test_sixteen_clients_get_their_own_answers_and_memory_stays_level(service):
    noise = random.Random(0).randbytes(2**21)

    def request(number):
        """Every upload carries megabytes, so that one that is kept shows in the memory."""
        text = f"第{4200 + number}号文件"
        if number % 16 == 0:
            return "/ocr", {"file": encoded(saved(page(text)) + noise)}, [[text]]
        if number % 4 == 1:
            return (
                "/ocr",
                {"file": encoded([noise, b"%PDF-" + noise, saved(page(text))[:99]][number % 3])},
                None,
            )
        return "/lines", {"images": [encoded(saved(typed(text)) + noise)]}, text

    def check(asked):
        route, body, expected = asked
        body = service.ask(route, body)
        if expected is None:
            assert body["errorCode"] == 422
        else:
            assert (texts(body) if route == "/ocr" else body["result"]["lines"][0]["text"]) == expected

    requests, megabytes = [request(number) for number in range(16)], []
    with ThreadPoolExecutor(16) as clients:
        for _ in range(10):
            list(clients.map(check, requests))
            requests = requests[1:16] + requests[1:2]  # Only the first round has a page, which takes long.
            megabytes.append(psutil.Process(service.process.pid).memory_info().rss >> 20)
    assert megabytes[-1] - megabytes[2] < 60, megabytes  # Uploads that were kept would take over 200.


@pytest.mark.skipif(psutil.WINDOWS, reason="SIGTERM cannot be caught there")
def test_a_full_queue_answers_503_at_once_and_sigterm_lets_requests_finish(start):
    service = start("--workers=1", "--queue=1")
    slow = {"file": encoded(page("第一页文字"), "TIFF", [page("第二页文字")]), "visualize": False}
    sent = {each.sock: each for each in [service.send("/ocr", slow) for _ in range(3)]}
    (first,), _, _ = select.select(list(sent), [], [], 60)
    response = sent.pop(first).getresponse()
    assert (response.status, response.headers["Retry-After"]) == (503, "1")
    idle = service.send("/health")
    assert json.load(idle.getresponse())["errorMsg"] == "Healthy"

    body, arriving = (
        json.dumps({"images": [encoded(typed("最后一行"))]}).encode(),
        HTTPConnection("127.0.0.1", service.port),
    )
    arriving.request("POST", "/lines", body[:50], {"Content-Length": str(len(body))})
    service.ask("/health")  # So that the connection before it has been accepted.
    assert len(select.select(list(sent), [], [], 0)[0]) < 2
    service.process.send_signal(signal.SIGTERM)
    assert [texts(answer(each)) for each in sent.values()] == [[["第一页文字"], ["第二页文字"]]] * 2
    with pytest.raises(ConnectionRefusedError):
        socket.create_connection(("127.0.0.1", service.port))
    arriving.send(body[50:])
    assert answer(arriving)["result"]["lines"][0]["text"] == "最后一行"
    assert service.process.wait(20) == 0


def test_work_stops_when_its_client_has_left(service):
    before, blank = len(service.log.read_text("utf-8")), Image.new("L", (740, 740), 255)
    for _ in range(10):  # Waitress itself drops a request whose client left before its turn.
        service.send("/ocr", {"file": encoded(blank, "TIFF", [blank] * 2)}).close()
        service.ask("/ocr", {"file": encoded(blank, "TIFF", [blank])})
        if "/ocr 408" in (logged := service.log.read_text("utf-8")[before:]):
            break
    assert "/ocr 408" in logged


def test_another_address_needs_the_token_and_flags_are_the_default_decoding(start):
    service = start("--host=0.0.0.0", "--allow-host=OCR.example", r"--pattern=\d{3}7")
    token, request = service.link.partition("#token=")[2], {"images": [encoded(typed("2048"))]}
    assert len(token) >= 32 and token not in service.log.read_text("utf-8")
    for headers in ({}, {"Authorization": "Bearer "}, {"Authorization": f"Bearer {token[:-1]}é"}):
        for route in ("/ocr", "/lines"):
            assert service.ask(route, request, **headers)["errorCode"] == 401
    bearer = f"Bearer {token}"
    for given in (bearer, f"token {token}", f"Basic {base64.b64encode(f'any:{token}'.encode()).decode()}"):
        assert service.ask("/lines", request, Authorization=given)["result"]["lines"][0]["text"] == "2047"
    own = service.ask("/lines", request | {"choices": ["2048", "1"]}, Authorization=bearer)
    assert own["result"]["lines"][0]["text"] == "2048"
    for host, status in (("ocr.example:80", 0), ("192.0.2.1", 0), ("other.example", 403)):
        assert service.ask("/lines", request, Authorization=bearer, Host=host)["errorCode"] == status
    assert service.ask("/health")["errorCode"] == 0


def test_mistakes_stop_the_command(cli, service, monkeypatch):
    assert "regular expression" in cli("serve", "--pattern=(").err
    assert "choose another --port" in cli("serve", "--port", service.port, "--detector", DETECTOR).err
    monkeypatch.setenv("CRNN_TOKEN", "口令")
    assert "CRNN_TOKEN" in cli("serve").err
