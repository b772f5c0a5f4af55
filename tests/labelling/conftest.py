import threading
import time
from contextlib import ExitStack

import pytest

from crnn import Recognizer
from crnn.labelling.app import labelling
from crnn.labelling.lines import Lines
from tests.browser import browser  # noqa: F401


@pytest.fixture(scope="session")
def reader():
    return Recognizer.load(device="cpu")._reader(None, None, None, 0)


class Server:
    """The page's server in this process. Starting it again keeps the port."""

    def __init__(self, reader, output):
        self.reader, self.output, self.port, self._stack = reader, output, 0, ExitStack()

    def start(self, data, wait=True, **options):
        self.stop()
        page = labelling(Lines(data, self.output), self.reader, self.port, **options)
        server, self.link, self.worklist = self._stack.enter_context(page)
        self.port = server.port
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        self._stack.callback(server.shutdown)
        while wait and (progress := self.worklist.progress())["read"] < progress["total"]:
            assert not progress["failure"]
            time.sleep(0.01)
        return self.worklist

    def stop(self):
        self._stack.close()

    def rows(self):
        text = self.output.read_text("utf-8") if self.output.exists() else ""
        return dict(row.split("\t") for row in text.splitlines())


@pytest.fixture
def server(reader, tmp_path):
    yield (server := Server(reader, tmp_path / "labels.tsv"))
    server.stop()
