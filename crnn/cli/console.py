"""Standard output and standard error that carry Chinese anywhere."""

import io
import logging
import os
import sys
from contextlib import suppress


class _Handler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        prefix = f"{record.levelname.lower()}: " if record.levelno >= logging.WARNING else ""
        write = sys.modules["tqdm"].tqdm.write if "tqdm" in sys.modules else print
        with suppress(OSError):  # Ctrl-C also ends a `tee`, and the run has yet to save.
            write(prefix + record.getMessage(), file=sys.stderr)


def prepare_console() -> None:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            # A terminal's or a chosen encoding stays if it can hold Chinese; files and pipes get UTF-8.
            chosen = stream.isatty() or "PYTHONIOENCODING" in os.environ
            keep = chosen and "中".encode(stream.encoding, "ignore")
            stream.reconfigure(encoding=stream.encoding if keep else "utf-8", errors="backslashreplace")
    logger = logging.getLogger("crnn")
    logger.handlers = [_Handler()]
    logger.setLevel(logging.INFO)
