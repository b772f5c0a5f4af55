"""crnn serve"""

import argparse
import logging
import os
import re
import secrets
import signal
import socket
from ipaddress import ip_address
from typing import Any

import crnn
from crnn.cli.options import (
    add_checkpoint_options,
    add_detector_option,
    add_reading_options,
    decoding_options,
    load_recognizer,
)
from crnn.errors import CrnnError
from crnn.serving.limits import Limits

log = logging.getLogger(__name__)

_SIGNALS = (signal.SIGINT, signal.SIGTERM)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--host", default="127.0.0.1", help="any but a loopback address needs a token (default: 127.0.0.1)"
    )
    parser.add_argument("--port", type=int, default=8080, metavar="N", help="0 for any (default: 8080)")
    parser.add_argument(
        "--allow-host", action="append", default=[], metavar="NAME", help="a further name that clients use"
    )
    limits = parser.add_argument_group("limits")
    for flag, default, meaning in (
        ("--max-megabytes", Limits.megabytes, "the size of a request"),
        ("--max-pages", Limits.pages, "the pages of a document"),
        ("--workers", Limits.workers, "the requests that are read at once"),
        ("--queue", Limits.queue, "the requests that may wait"),
    ):
        limits.add_argument(
            flag, type=_count, default=default, metavar="N", help=f"{meaning} (default: {default})"
        )
    add_detector_option(parser)
    add_reading_options(parser)
    add_checkpoint_options(parser)


def run(args: argparse.Namespace) -> int:
    try:
        from crnn.serving.app import Access, make_app
        from crnn.serving.server import Server
        from crnn.web import listening_socket
    except ModuleNotFoundError as error:
        raise CrnnError(
            f"crnn serve needs {error.name}; install crnn with its extra, as in: pip install '.[serve]'"
        ) from error

    limits, token = Limits(args.max_megabytes, args.max_pages, args.workers, args.queue), _own_token()
    models = _open_models(args)
    with listening_socket(args.host, args.port) as listener:
        address, port = listener.getsockname()[:2]
        names, fragment = [*args.allow_host, args.host], ""
        if not ip_address(address).is_loopback:
            names.append(socket.gethostname())
            if not token:
                token = secrets.token_hex(24)
                fragment = f"#token={token}"
                log.info("Clients need the token in the link below. To choose your own, set CRNN_TOKEN.")
        access = Access(token, frozenset(name.lower() for name in names))
        server = Server(make_app(*models, access, limits), listener, limits)

        def stop(*_: object) -> None:
            server.stop()
            for each in _SIGNALS:
                signal.signal(each, signal.SIG_DFL)

        for each in _SIGNALS:
            signal.signal(each, stop)
        host = socket.gethostname() if ip_address(address).is_unspecified else address
        print(f"http://{f'[{host}]' if ':' in host else host}:{port}/{fragment}", flush=True)
        log.info("Ctrl-C stops once the requests in progress are answered; a second one stops at once.")
        server.run()
    return 0


def _count(text: str) -> int:
    if not text.isdecimal() or not int(text):
        raise argparse.ArgumentTypeError(f"give a whole number from 1, not {text}")
    return int(text)


def _own_token() -> str | None:
    """From the environment, since every user can see a command line."""
    token = os.environ.get("CRNN_TOKEN", "").strip()
    if token and not re.fullmatch(r"[\w.~+/-]+=*", token, re.ASCII):
        raise CrnnError("CRNN_TOKEN must fit in a header: use ASCII letters, digits and . _ ~ + / -")
    return token or None


def _open_models(args: argparse.Namespace) -> tuple["crnn.PageReader", "crnn.Recognizer", dict[str, Any]]:
    from crnn.decoding.choices import entries_of

    recognizer, decoding = load_recognizer(args), decoding_options(args)
    decoding["choices"] = args.choices and entries_of(args.choices)  # Once, not for each request.
    recognizer.read([], **decoding)  # A bad option stops the command, rather than each request.
    return crnn.PageReader(args.detector, recognizer, device=args.device), recognizer, decoding
