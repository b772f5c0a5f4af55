"""Putting the labelling page together."""

import logging
import os
import secrets
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import filelock
from werkzeug.serving import BaseWSGIServer

from crnn.errors import CrnnError
from crnn.files.atomic import replacing
from crnn.files.paths import cache_folder, remove_unused
from crnn.labelling.lines import Lines, digest
from crnn.labelling.server import listen, make_app
from crnn.labelling.store import Store
from crnn.labelling.suggestions import Suggestions
from crnn.labelling.worklist import Worklist
from crnn.reading.reader import Reader
from crnn.web import LOOPBACK

log = logging.getLogger(__name__)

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
