"""The routes, who may use them, and the envelope of every answer."""

import json
import logging
import secrets
import time
import traceback
import uuid
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from ipaddress import ip_address
from typing import Any

from flask import Flask, abort, g, request
from werkzeug import Response
from werkzeug.exceptions import HTTPException

from crnn import CrnnError, PageReader, Recognizer
from crnn.serving.limits import Limits
from crnn.serving.lines import read_lines
from crnn.serving.paddleocr import read_document
from crnn.serving.uploads import field, json_body
from crnn.serving.workers import Workers, stop_if_abandoned
from crnn.web import is_from_another_site, private_app, requested_host, static_file

log = logging.getLogger(__name__)

Json = dict[str, Any]


@dataclass(frozen=True)
class Access:
    """`names` are the host names that the service answers to, beside localhost and its addresses."""

    token: str | None = None
    names: frozenset[str] = frozenset()

    def check_origin(self) -> None:
        if not self._is_own(requested_host()):
            abort(403, "this is not the service's host name; use its address, or start it with --allow-host")
        if is_from_another_site():
            abort(403, "another site's page may not use this service")

    def check_token(self) -> None:
        # A client that cannot set a header can still put a password into the URL.
        given = request.authorization and (request.authorization.token or request.authorization.password)
        if self.token and not secrets.compare_digest((given or "").encode(), self.token.encode()):
            abort(401, "the token is missing or wrong; send the header 'Authorization: Bearer TOKEN'")

    def _is_own(self, host: str) -> bool:
        # Another site can point its own name at this machine, but it cannot be an address.
        with suppress(ValueError):
            return ip_address(host).is_loopback or bool(self.token)
        return host == "localhost" or host in self.names


def make_app(
    reader: PageReader, recognizer: Recognizer, decoding: Json, access: Access, limits: Limits
) -> Flask:
    """`decoding` holds options of `Recognizer.read`, for requests that bring none."""
    app, workers = private_app(__name__), Workers(limits.workers, limits.queue)
    app.before_request(access.check_origin)
    app.register_error_handler(Exception, _failure)
    app.after_request(_log_reading)
    app.add_url_rule("/", view_func=static_file)
    app.add_url_rule("/static/<name>", view_func=static_file)

    def in_turn(read: Callable[[Json], Json]) -> Response:
        def job() -> Json:
            stop_if_abandoned()
            g.log_id = field(body := json_body(), "logId", str)
            return read(body)

        g.start = time.monotonic()
        access.check_token()
        result = workers.run(job)
        return answer(200, "Success", g.log_id, result=result)

    @app.post("/ocr")
    def ocr() -> Response:
        return in_turn(lambda body: read_document(body, reader, decoding, limits.pages))

    @app.post("/lines")
    def lines() -> Response:
        return in_turn(lambda body: read_lines(body, recognizer, decoding))

    @app.get("/health")
    def health() -> Response:
        return answer(200, "Healthy")

    return app


def answer(status: int, message: str, log_id: str | None = None, **rest: Json) -> Response:
    body = {
        "logId": log_id or str(uuid.uuid4()),
        "errorCode": 0 if status == 200 else status,
        "errorMsg": message,
    }
    # A request's JSON can hold half of a surrogate pair, which only an escape can send back.
    data = json.dumps(body | rest, ensure_ascii=False).encode("utf-8", "backslashreplace")
    return Response(data, status, mimetype="application/json")


def _failure(error: Exception) -> tuple[Response, dict[str, str]]:
    status, message, headers = 422, str(error), {}
    if isinstance(error, HTTPException):
        status, message = error.code or 500, error.description or error.name
        headers = {name: value for name, value in error.get_headers() if name != "Content-Type"}
        headers |= {"WWW-Authenticate": "Bearer"} if status == 401 else {}
    elif not isinstance(error, CrnnError):
        status, message = 500, "the service failed; its log says where"
        # Without the error's message, which may quote the request.
        log.error("%s in\n%s", type(error).__name__, "".join(traceback.format_tb(error.__traceback__)))
    # The frames hold the upload, in a cycle that would wait for the garbage collector.
    error.__traceback__ = error.__cause__ = error.__context__ = None
    return answer(status, message, g.get("log_id")), headers


def _log_reading(response: Response) -> Response:
    if "start" in g:
        log.info("%s %d in %.2f s", request.url_rule, response.status_code, time.monotonic() - g.start)
    return response
