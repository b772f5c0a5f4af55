"""Standard output and standard error that carry Chinese anywhere."""

import io
import logging
import os
import re
import shlex
import subprocess
import sys
from collections.abc import Collection
from contextlib import suppress


class _Handler(logging.Handler):
    def __init__(self, flags: Collection[str]) -> None:
        super().__init__()
        self._flags = flags

    def emit(self, record: logging.LogRecord) -> None:
        prefix = f"{record.levelname.lower()}: " if record.levelno >= logging.WARNING else ""
        write = sys.modules["tqdm"].tqdm.write if "tqdm" in sys.modules else print
        with suppress(OSError):  # Ctrl-C also ends a `tee`, and the run has yet to save.
            write(
                prefix + re.sub(r"`(\w+)(?:=([^`]+))?`", self._as_flag, record.getMessage()), file=sys.stderr
            )

    def _as_flag(self, option: re.Match[str]) -> str:
        name, value = option.groups()
        flag = "--" + name.replace("_", "-")
        return option[0] if flag not in self._flags else f"{flag} {value}" if value else flag


def as_typed(words: list[str]) -> str:
    """A command to paste into this system's shell."""
    return subprocess.list2cmdline(words) if os.name == "nt" else shlex.join(words)


def prepare_console() -> None:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            # A terminal's or a chosen encoding stays if it can hold Chinese; files and pipes get UTF-8.
            chosen = stream.isatty() or "PYTHONIOENCODING" in os.environ
            keep = chosen and "中".encode(stream.encoding, "ignore")
            stream.reconfigure(encoding=stream.encoding if keep else "utf-8", errors="backslashreplace")


def log_to_console(flags: Collection[str]) -> None:
    """Options that a message names are shown as the command's `flags`."""
    logger = logging.getLogger("crnn")
    logger.handlers = [_Handler(flags)]
    logger.setLevel(logging.INFO)
