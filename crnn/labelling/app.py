"""Putting the labelling page together."""

import secrets
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import NamedTuple

import filelock
from werkzeug.serving import BaseWSGIServer

from crnn.errors import CrnnError
from crnn.labelling.cache import page_key, private_folder
from crnn.labelling.lines import Lines
from crnn.labelling.server import listen, make_app
from crnn.labelling.store import Store
from crnn.labelling.suggestions import Suggestions
from crnn.labelling.worklist import Worklist
from crnn.reading.reader import Reader
from crnn.web import LOOPBACK

_ALTERNATIVES = 5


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
        server = stack.enter_context(listen(make_app(worklist, command, token, page_key(folder)), port))
        suggestions.start(
            [line for line in lines.by_id if store[line].state in ("open", "skipped")],
            [line for line in lines.by_id if store[line].state in ("confirmed", "rejected")],
        )
        stack.callback(suggestions.stop)
        yield Labelling(server, f"http://{LOOPBACK}:{server.port}/?token={token}", worklist)
