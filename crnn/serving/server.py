"""Running the app on waitress, with a clean stop and clear refusals, which waitress lacks."""

import socket
import time
from contextlib import suppress
from typing import Any

from flask import Flask
from waitress import wasyncore
from waitress.channel import HTTPChannel
from waitress.parser import HTTPRequestParser
from waitress.server import create_server
from waitress.task import ErrorTask

from crnn.serving.app import answer
from crnn.serving.limits import MAX_CONNECTIONS, Limits

_SPARE_THREADS = 8  # For the health route and for refusals, while the queue is full.
_IDLE_SECONDS = 30
_POLL_SECONDS = 0.2


class Server:
    def __init__(self, app: Flask, listener: socket.socket, limits: Limits) -> None:
        self._sockets: dict[int, Any] = {}
        self._is_stopping = False
        self._waitress: Any = create_server(
            app,
            self._sockets,
            sockets=[listener],
            ident="crnn",
            threads=limits.workers + limits.queue + _SPARE_THREADS,
            max_request_body_size=(limits.megabytes << 20) + 1,
            connection_limit=MAX_CONNECTIONS,
            channel_timeout=_IDLE_SECONDS,
            cleanup_interval=1,
            channel_request_lookahead=1,  # So that it notices a client that has left.
            recv_bytes=2**18,
        )
        self._waitress.channel_class = _Connection  # type: ignore[union-attr]

    def run(self) -> None:
        """Until `stop`, and then until every request that has begun to arrive is answered."""
        while not self._is_stopping:
            self._poll()
        wasyncore.dispatcher.close(self._waitress)  # The listening socket alone.
        while connections := self._waitress.active_channels:
            self._poll()
            self._waitress.maintenance(time.time())
            for connection in list(connections.values()):
                connection.close_if_idle()
        self._waitress.task_dispatcher.shutdown()
        wasyncore.close_all(self._sockets)

    def stop(self) -> None:
        self._is_stopping = True

    def _poll(self) -> None:
        wasyncore.loop(_POLL_SECONDS, map=self._sockets, count=1)


class _Refusal(ErrorTask):
    """An answer that waitress gives before the app sees the request, in the app's envelope."""

    channel: Any
    request: Any

    def execute(self) -> None:
        error = self.request.error
        megabytes = self.channel.adj.max_request_body_size >> 20
        message = f"the request is over the limit of {megabytes} MiB" if error.code == 413 else error.body
        body = answer(error.code, message).get_data()
        self.status, self.content_length = f"{error.code} {error.reason}", len(body)
        self.response_headers = [("Content-Type", "application/json")]
        self.set_close_on_finish()
        self.write(body)
        # Were it closed now, a client that is still sending would see a broken pipe instead of the answer.
        self.close_on_finish, self.channel.is_refused = False, True
        with suppress(OSError):
            self.channel.socket.shutdown(socket.SHUT_WR)


class _Request(HTTPRequestParser):
    def received(self, data: bytes) -> int:
        used = super().received(data)
        self.expect_continue &= not self.error  # Do not invite a body that is refused.
        return len(data) if self.error else used


class _Connection(HTTPChannel):
    parser_class, error_task_class = _Request, _Refusal
    is_refused = False

    def received(self, data: bytes) -> bool:
        """What follows a refused request is thrown away."""
        is_refused = any(request.error for request in list(self.requests)) or self.is_refused
        return is_refused or super().received(data)

    def close_if_idle(self) -> None:
        if not (self.request or self.requests or self.total_outbufs_len):
            self.handle_close()
