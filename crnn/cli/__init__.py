"""The `crnn` command. Each subcommand's module imports what is heavy only when it runs."""

import argparse
import logging
import os
import re
import sys
from collections.abc import Sequence
from importlib import import_module

from crnn import __version__
from crnn.cli.console import log_to_console, prepare_console
from crnn.errors import CrnnError, needing_whole_install

COMMANDS = {
    "train": "train a model, fine-tune one, or resume a run",
    "demo": "read lines, or whole pages",
    "ocr": "read documents into text, JSON, hOCR or searchable PDFs",
    "eval": "score a model on labelled lines",
    "cut": "cut pages and PDFs into images of lines",
    "serve": "answer OCR requests over HTTP, as PaddleOCR's service does",
    "label": "label lines, or correct their labels, in the browser",
    "pack": "turn a label list into an LMDB",
    "check": "tell what in a data set would go wrong in training",
    "synth": "render synthetic lines",
    "export": "write a model as one ONNX file, or as a folder for PaddleOCR",
    "info": "describe a model, and tell which characters it lacks",
}


def main(argv: Sequence[str] | None = None) -> int:
    prepare_console()
    # torch's idle threads spin for milliseconds, which slows it tenfold beside any other busy program.
    os.environ.setdefault("GOMP_SPINCOUNT", "10000")
    argv = list(sys.argv[1:] if argv is None else argv)
    if not argv or argv[0] not in COMMANDS:
        _overview().parse_args(argv or ["--help"])
    name, *arguments = argv
    log_to_console(())
    try:
        with needing_whole_install(f"crnn {name}"):
            return _run(name, arguments)
    except KeyboardInterrupt:
        return 130
    except BrokenPipeError:  # As in `crnn demo ... | head`.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1
    except (CrnnError, OSError) as error:
        logging.getLogger("crnn").error("%s", error)
        return 1


def _run(name: str, arguments: list[str]) -> int:
    command = import_module(f"crnn.cli.{name}")
    parser = argparse.ArgumentParser(f"crnn {name}", description=COMMANDS[name], allow_abbrev=False)
    command.add_arguments(parser)
    log_to_console(re.findall(r"--[\w-]+", parser.format_usage()))
    return command.run(parser.parse_intermixed_args(arguments))


def _overview() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser("crnn", description="Train, fine-tune and run Chinese line recognisers.")
    parser.add_argument("--version", action="version", version=f"crnn {__version__}")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for name, summary in COMMANDS.items():
        commands.add_parser(name, help=summary)
    return parser
