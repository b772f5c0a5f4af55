"""The few threads that read, and the bounded queue before them."""

import logging
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from typing import TypeVar

from flask import abort, request
from werkzeug.exceptions import ServiceUnavailable

T = TypeVar("T")
_THREAD_NAME = "crnn-request"


class Workers:
    """Only these threads hold uploads and pages, so memory does not grow with the number of clients."""

    def __init__(self, count: int, queue: int) -> None:
        self._threads = ThreadPoolExecutor(count, _THREAD_NAME)
        self._places = threading.Semaphore(count + queue)
        for handler in logging.getLogger("crnn").handlers:  # Warnings about a request quote its text.
            handler.addFilter(lambda record: not str(record.threadName).startswith(_THREAD_NAME))

    def run(self, job: Callable[[], T]) -> T:
        """In the caller's request, when its turn comes."""
        if not self._places.acquire(blocking=False):
            raise ServiceUnavailable("the queue is full; try again shortly", retry_after=1)
        try:
            return self._threads.submit(copy_context().run, job).result()
        finally:
            self._places.release()


def stop_if_abandoned() -> None:
    """Else a client that times out and tries again would fill the queue with work that nobody awaits."""
    if request.environ.get("waitress.client_disconnected", bool)():
        abort(408, "the client has closed the connection")
