"""A real `crnn serve` process, and files to send to it."""

import base64
import io
import json
from http.client import HTTPConnection
from urllib.parse import urlsplit

from PIL import Image

from tests.drawing import typed
from tests.ppocr import DETECTOR


class Service:
    def __init__(self, spawn, log, *flags, env=None):
        self.log = log
        with log.open("w") as file:
            words = ["-m", "crnn", "serve", "--port=0", f"--detector={DETECTOR}", *flags]
            self.process = spawn(*words, stderr=file, env={"CRNN_TOKEN": ""} | (env or {}))
        self.link = self.process.stdout.readline().strip()
        assert self.link.startswith("http://"), log.read_text("utf-8")
        self.port = urlsplit(self.link).port

    def send(self, route, body=None, **headers):
        """Without waiting for the answer."""
        connection = HTTPConnection("127.0.0.1", self.port, timeout=120)
        headers = {name.replace("_", "-"): value for name, value in headers.items()}
        data = json.dumps(body).encode() if isinstance(body, dict) else body
        method = "GET" if body is None else "POST"
        connection.request(method, route, data, {"Content-Type": "application/json"} | headers)
        return connection

    def ask(self, route, body=None, **headers):
        return answer(self.send(route, body, **headers))


def answer(connection):
    response = connection.getresponse()
    body = json.load(response)
    connection.close()
    assert body["errorCode"] == (0 if response.status == 200 else response.status)
    assert body["logId"] and not (body["errorCode"] and "result" in body)
    return body


def page(*texts):
    """Large enough that the detector does not enlarge it much, which takes time."""
    image = Image.new("L", (740, 740), 255)
    for row, text in enumerate(texts):
        image.paste(typed(text), (60, 60 + 150 * row))
    return image


def saved(image, format="PNG", more=()):
    options = {"save_all": True, "append_images": more} if more else {}
    image.save(file := io.BytesIO(), format, **options, **({"resolution": 200} if format == "PDF" else {}))
    return file.getvalue()


def encoded(source, *how):
    return base64.b64encode(source if isinstance(source, bytes) else saved(source, *how)).decode()


def texts(body):
    return [each["prunedResult"]["rec_texts"] for each in body["result"]["ocrResults"]]
