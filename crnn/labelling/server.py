"""The page and its calls, for a browser that has the token."""

import io
import logging
import secrets
from typing import Any

from flask import Blueprint, Flask, abort, redirect, request
from pydantic import BaseModel, Field, ValidationError
from werkzeug import Response
from werkzeug.serving import BaseWSGIServer, make_server

from crnn.errors import CrnnError
from crnn.labelling.lines import PageError
from crnn.labelling.worklist import Change, View, Worklist
from crnn.web import (
    LOOPBACK,
    is_from_another_site,
    listening_socket,
    private_app,
    requested_host,
    static_file,
)

log = logging.getLogger(__name__)

_LARGEST_SHOWN = 12_000  # Pixels along a line. Across it, a tenth of that.
_FORBIDDEN = (
    "Open the whole link that `crnn label` printed, with its token.\n"
    "请打开 crnn label 在终端中输出的完整链接（含 token）。\n"
)


class _Shown(BaseModel):
    shown: list[str] = []


class _Wanted(_Shown):
    view: View
    search: str = ""
    count: int = Field(default=20, ge=1, le=200)


class _Changes(BaseModel):
    changes: list[Change]


def listen(app: Flask, port: int) -> BaseWSGIServer:
    logging.getLogger("werkzeug").setLevel(logging.ERROR)
    with listening_socket(LOOPBACK, port) as listener:
        return make_server(LOOPBACK, listener.getsockname()[1], app, threaded=True, fd=listener.fileno())


def make_app(worklist: Worklist, command: str, token: str, key: str) -> Flask:
    """`/?token=TOKEN` leads to the page at `/KEY/`, whose key outlasts a restart.

    A cookie would also go to every other user's port. `command` is the one that fine-tunes on the result.
    """
    app = private_app(__name__)
    app.config["MAX_CONTENT_LENGTH"] = 16 * 2**20
    app.register_blueprint(_page(worklist, command), url_prefix=f"/{key}")

    @app.before_request
    def refuse_strangers() -> Response | None:
        is_own = requested_host() in (LOOPBACK, "localhost") and not is_from_another_site()
        given, secret = (
            (request.args.get("token", ""), token)
            if request.path == "/"
            else (request.path.split("/")[1], key)
        )
        if not (is_own and secrets.compare_digest(given.encode(), secret.encode())):
            return Response(_FORBIDDEN, 403, mimetype="text/plain")
        return redirect(f"/{key}/") if request.path == "/" else None

    @app.errorhandler(CrnnError)
    @app.errorhandler(ValidationError)
    def explain(error: Exception) -> tuple[dict[str, str], int]:
        if not isinstance(error, PageError):
            log.error("%s", error)
        return {"error": getattr(error, "code", "failed"), "detail": str(error)}, 400

    return app


def _page(worklist: Worklist, command: str) -> Blueprint:
    page, start = Blueprint("page", __name__), secrets.token_hex(4)

    def known(line: str) -> str:
        return line if line in worklist.lines.by_id else abort(404)

    def answer(lines: list[str]) -> dict[str, Any]:
        return {
            "lines": [worklist.describe(line) for line in lines if line in worklist.lines.by_id],
            "progress": worklist.progress() | {"start": start, "command": command},
        }

    page.add_url_rule("/", view_func=static_file)
    page.add_url_rule("/static/<name>", view_func=static_file)

    @page.post("/status")
    def status() -> dict[str, Any]:
        worklist.refresh()
        return answer(_Shown.model_validate(request.json).shown)

    @page.post("/lines")
    def lines() -> dict[str, Any]:
        # Counted first, so that the page asks again for lines that are read in the meantime.
        before = answer([])["progress"]
        return answer(worklist.next_lines(**dict(_Wanted.model_validate(request.json)))) | {
            "progress": before
        }

    @page.post("/decisions")
    def decide() -> dict[str, Any]:
        changes = _Changes.model_validate(request.json).changes
        return {"stale": worklist.decide(changes)} | answer([change.line for change in changes])

    @page.get("/alternatives/<line>")
    def alternatives(line: str) -> list[str]:
        return worklist.suggestions.alternatives(known(line))

    @page.get("/images/<line>")
    def image(line: str) -> Response:
        picture, file = worklist.lines.image(known(line)), io.BytesIO()
        along, across = _LARGEST_SHOWN, _LARGEST_SHOWN // 10
        picture.thumbnail((along, across) if picture.width > picture.height else (across, along))
        picture.save(file, "PNG", compress_level=1)
        return Response(file.getvalue(), mimetype="image/png")

    return page
