"""The page and its calls, for a browser on this machine alone."""

import hashlib
import io
import logging
import socket
from typing import Any

from flask import Flask, Response, abort, request
from pydantic import BaseModel, Field, NonNegativeInt, ValidationError
from werkzeug.serving import BaseWSGIServer, make_server

from crnn.errors import CrnnError
from crnn.files.images import load_image
from crnn.labelling.desk import Change, Desk, View

LOOPBACK = "127.0.0.1"
_LARGEST_SHOWN = (3000, 600)
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; frame-ancestors 'none'; base-uri 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",  # Another set may be served at the same address later.
}


class _Wanted(BaseModel):
    view: View
    search: str = ""
    shown: list[NonNegativeInt] = []
    count: int = Field(default=20, ge=1, le=200)


class _Changes(BaseModel):
    desk: str
    changes: list[Change]


def serve(desk: Desk, command: str, port: int) -> BaseWSGIServer:
    """`command` is the one that fine-tunes on the result."""
    logging.getLogger("werkzeug").setLevel(logging.ERROR)
    try:
        with socket.create_server((LOOPBACK, port)) as listener:
            return make_server(
                LOOPBACK, listener.getsockname()[1], _app(desk, command), threaded=True, fd=listener.fileno()
            )
    except (OSError, OverflowError) as error:
        raise CrnnError(
            f"cannot listen on port {port} ({error}); choose another `port`, or 0 for any"
        ) from error


def _app(desk: Desk, command: str) -> Flask:
    app = Flask(__name__)
    app.config["MAX_CONTENT_LENGTH"] = 16 * 2**20
    # A tab that outlives its server must not write into another set's lines.
    identity = hashlib.blake2b(repr((command, desk.images.names)).encode(), digest_size=8).hexdigest()

    def known(line: int) -> int:
        return line if 0 <= line < len(desk.images) else abort(404)

    @app.before_request
    def refuse_strangers() -> None:
        # Any port, so that it works through an SSH tunnel.
        is_local = request.host.partition(":")[0] in (LOOPBACK, "localhost")
        is_own = request.headers.get("Origin", f"http://{request.host}") == f"http://{request.host}"
        is_asked = request.path == "/" or request.headers.get("Sec-Fetch-Site", "none") in (
            "none",
            "same-origin",
        )
        if not (is_local and is_own and is_asked):
            abort(403)

    @app.after_request
    def add_headers(response: Response) -> Response:
        response.headers.update(_HEADERS)
        return response

    @app.errorhandler(CrnnError)
    @app.errorhandler(ValidationError)
    def explain(error: Exception) -> tuple[dict[str, str], int]:
        return {"error": str(error)}, 400

    @app.get("/")
    def page() -> Response:
        return app.send_static_file("index.html")

    @app.get("/progress")
    def progress() -> dict[str, Any]:
        return desk.progress() | {"desk": identity, "command": command}

    @app.post("/lines")
    def lines() -> list[dict[str, Any]]:
        return desk.next_lines(**dict(_Wanted.model_validate(request.json)))

    @app.post("/decisions")
    def decide() -> tuple[dict[str, Any], int]:
        given = _Changes.model_validate(request.json)
        if given.desk != identity:
            raise CrnnError("other images are being labelled at this address now; reload the page")
        changed = [known(change.line) for change in given.changes]
        stale = desk.decide(given.changes)
        return {
            "lines": list(map(desk.describe, stale or changed)),
            "progress": progress(),
        }, 409 if stale else 200

    @app.get("/alternatives/<int:line>")
    def alternatives(line: int) -> list[str]:
        return desk.suggestions.alternatives(known(line))

    @app.get("/images/<int:line>")
    def image(line: int) -> Response:
        picture, file = load_image(desk.images.file_bytes(known(line)), "RGB"), io.BytesIO()
        picture.thumbnail(_LARGEST_SHOWN)
        picture.save(file, "PNG", compress_level=1)
        return Response(file.getvalue(), mimetype="image/png")

    return app
