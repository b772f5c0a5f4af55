"""The labelling page's server: its parts put together, and its calls, for a browser that has the token."""

import io
import logging
import os
import secrets
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import filelock
from flask import Blueprint, Flask, abort, redirect, request
from pydantic import BaseModel, Field, ValidationError
from werkzeug import Response
from werkzeug.serving import BaseWSGIServer, make_server

from crnn.errors import CrnnError
from crnn.files.outputs import replacing
from crnn.files.paths import cache_folder, remove_unused
from crnn.labelling.lines import Lines, PageError, digest
from crnn.labelling.store import Store
from crnn.labelling.suggestions import Suggestions
from crnn.labelling.worklist import Change, View, Worklist
from crnn.reading.reader import Reader
from crnn.web import (
    LOOPBACK,
    is_from_another_site,
    listening_socket,
    private_app,
    requested_host,
    static_file,
)

log = logging.getLogger(__name__)

_ALTERNATIVES = 5
_LARGEST_SHOWN = 12_000  # Pixels along a line. Across it, a tenth of that.
_FORBIDDEN = (
    "Open the whole link that `crnn label` printed, with its token.\n"
    "请打开 crnn label 在终端中输出的完整链接（含 token）。\n"
)


class Labelling(NamedTuple):
    server: BaseWSGIServer
    link: str
    worklist: Worklist


@contextmanager
def labelling(
    lines: Lines, reader: Reader, port: int = 0, command: str = "", options: str = "", alternatives: int = 0
) -> Iterator[Labelling]:
    """Ready for `server.serve_forever()`. `options` is any text that changes when the reader's options do."""
    output = lines.output
    with ExitStack() as stack:
        try:
            stack.enter_context(filelock.FileLock(output.with_name(f".{output.name}.lock"), timeout=0))
        except filelock.Timeout:
            raise CrnnError(f"another `crnn label` is writing {output}; use its page, or stop it") from None
        store, folder = Store(lines), stack.enter_context(private_folder(output))
        suggestions = Suggestions(lines, reader, alternatives or _ALTERNATIVES, folder, options)
        worklist, token = Worklist(lines, store, suggestions), secrets.token_hex(24)
        app = make_app(worklist, command, token, page_key(folder))
        logging.getLogger("werkzeug").setLevel(logging.ERROR)
        with listening_socket(LOOPBACK, port) as listener:
            port = listener.getsockname()[1]
            server = stack.enter_context(
                make_server(LOOPBACK, port, app, threaded=True, fd=listener.fileno())
            )
        suggestions.start(
            [line for line in lines.by_id if store[line].state in ("open", "skipped")],
            [line for line in lines.by_id if store[line].state in ("confirmed", "rejected")],
        )
        stack.callback(suggestions.stop)
        yield Labelling(server, f"http://{LOOPBACK}:{server.port}/?token={token}", worklist)


@contextmanager
def private_folder(output: Path) -> Iterator[Path]:
    """This user's folder for this output."""
    folder = cache_folder() / "label" / digest(os.fsencode(output))
    try:
        folder.mkdir(0o700, parents=True, exist_ok=True)
        folder.chmod(0o700)  # Fails on a folder that someone else made.
        folder.touch()
    except OSError as error:
        log.warning("%s, so a restart reads every image again. Set CRNN_CACHE to a writable folder.", error)
        with TemporaryDirectory() as temporary:
            yield Path(temporary)
        return
    remove_unused(folder.parent)
    yield folder


def page_key(folder: Path) -> str:
    if not (file := folder / "key").exists():
        with replacing(file) as scratch:
            scratch.write_text(secrets.token_hex(24))
    return file.read_text()


class _Shown(BaseModel):
    shown: list[str] = []


class _Wanted(_Shown):
    view: View
    search: str = ""
    count: int = Field(default=20, ge=1, le=200)


class _Changes(BaseModel):
    changes: list[Change]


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
        is_link = request.path == "/"
        given, secret = (
            (request.args.get("token", ""), token) if is_link else (request.path.split("/")[1], key)
        )
        if not (is_own and secrets.compare_digest(given.encode(), secret.encode())):
            return Response(_FORBIDDEN, 403, mimetype="text/plain")
        return redirect(f"/{key}/") if is_link else None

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
        before, wanted = answer([])["progress"], _Wanted.model_validate(request.json)
        return answer(worklist.next_lines(**dict(wanted))) | {"progress": before}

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
