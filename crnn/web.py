"""What the labelling page's server and the HTTP service have in common."""

import socket
from pathlib import Path
from urllib.parse import urlsplit

from flask import Flask, request, send_from_directory
from werkzeug import Response

from crnn.errors import CrnnError

LOOPBACK = "127.0.0.1"
# The registry of Windows, which Python asks, often calls a script plain text.
_MEDIA_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript"}
_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'self'; img-src 'self' data:; frame-ancestors 'none'; base-uri 'none'"
    ),
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}


def private_app(module: str) -> Flask:
    """An app whose answers no other site may embed, and no cache may keep."""
    app = Flask(module, static_folder=None)

    @app.after_request
    def add_headers(response: Response) -> Response:
        response.headers.update(_HEADERS)
        return response

    return app


def static_file(name: str = "index.html") -> Response:
    """From the folder `static` beside the app's module."""
    return send_from_directory("static", name, mimetype=_MEDIA_TYPES.get(Path(name).suffix))


def requested_host() -> str:
    """Without the port, which an SSH tunnel or a container may change."""
    try:
        return urlsplit(f"//{request.host}").hostname or ""
    except ValueError:
        return ""


def is_from_another_site() -> bool:
    return request.origin is not None and request.origin.partition("://")[2] != request.host


def listening_socket(host: str, port: int) -> socket.socket:
    try:
        return socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except (OSError, OverflowError) as error:
        raise CrnnError(
            f"cannot listen on port {port} of {host} ({error}); choose another `port`, or 0 for any"
        ) from error
