"""crnn ocr"""

import argparse
import logging
import shutil
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING

import crnn
from crnn.cli.options import (
    add_checkpoint_options,
    add_detector_option,
    add_password_option,
    add_reading_options,
    decoding_options,
    load_recognizer,
)
from crnn.errors import CrnnError

if TYPE_CHECKING:
    from crnn import Page

log = logging.getLogger(__name__)

_Read = Callable[[str], Iterator["Page"]]
_WITHOUT_EFFECT = ("documents", "output", "password", "device")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "documents", nargs="+", metavar="DOCUMENT_OR_FOLDER", help="images, TIFFs, PDFs, folders or wildcards"
    )
    parser.add_argument(
        "--format", choices=["text", "json", "hocr", "pdf"], default="text", help="(default: text)"
    )
    parser.add_argument(
        "--output",
        type=Path,
        metavar="FOLDER",
        help="write a file for each document here, and go on where an earlier run stopped",
    )
    parser.add_argument(
        "--order",
        choices=["auto", "rows", "columns"],
        default="auto",
        help="read straight across the page, or down each column (default: by the layout)",
    )
    add_detector_option(parser)
    add_password_option(parser)
    add_reading_options(parser)
    add_checkpoint_options(parser)


def run(args: argparse.Namespace) -> int:
    from crnn.documents.extras import extra

    if args.format == "pdf":
        extra("crnn.documents.searchable")
    errors: list[str] = []
    (_to_folder if args.output else _to_console)(args, errors)
    return int(bool(errors))


def _reading(args: argparse.Namespace, errors: list[str]) -> _Read:
    recognizer, decoding = load_recognizer(args), decoding_options(args)
    recognizer.read([], **decoding)  # A bad option stops the command, rather than each document.
    reader = crnn.PageReader(args.detector, recognizer, device=args.device)

    def read(document: str) -> Iterator["Page"]:
        for page in reader.pages(document, password=args.password, order=args.order, **decoding):
            if page.error:
                _report(page.error, errors)
            else:
                log.info(
                    "%s: page %d of %d, %d lines", document, page.number, page.page_count, len(page.lines)
                )
            yield page

    return read


def _to_console(args: argparse.Namespace, errors: list[str]) -> None:
    from crnn.documents.formats import as_strings, write_pages
    from crnn.files.paths import expand

    documents = [document for name in args.documents for document in expand(name, with_pdfs=True)]
    if args.format == "pdf" and (len(documents) > 1 or sys.stdout.isatty()):
        raise CrnnError("searchable PDFs need a folder; give it as `output=FOLDER`")
    read = _reading(args, errors)
    if args.format == "pdf":
        if pages := _if_opened(read(documents[0])):
            with tempfile.TemporaryFile() as file:  # A pipe cannot seek.
                write_pages(pages, file, "pdf", password=args.password)
                file.seek(0)
                shutil.copyfileobj(file, sys.stdout.buffer)
        return
    # One hOCR file holds all the pages.
    for group in [documents] if args.format == "hocr" else [[document] for document in documents]:
        if args.format == "text" and len(documents) > 1:
            print(f"==> {group[0]} <==")
        for part in as_strings(chain.from_iterable(map(read, group)), args.format):
            print(part, end="", flush=True)


def _to_folder(args: argparse.Namespace, errors: list[str]) -> None:
    from crnn.documents.formats import SUFFIXES, write_pages
    from crnn.documents.output_folder import OutputFolder
    from crnn.files.paths import with_home

    folder = OutputFolder(with_home(args.output), SUFFIXES[args.format], _settings(args))
    jobs = folder.plan(args.documents)
    if done := sum(job.is_done for job in jobs):
        log.info("%d of %d documents are already done", done, len(jobs))
    faults: list[str] = []
    read = _reading(args, faults)
    for job in (job for job in jobs if not job.is_done):
        faults.clear()
        if pages := _if_opened(read(job.document)):
            # A result may be passed on, so it names no folder of this machine.
            name = Path(job.document).name
            pages = (
                replace(page, source=name, error=page.error and page.error.replace(job.document, name))
                for page in pages
            )
            try:
                with folder.writing(job, faults) as file:
                    write_pages(pages, file, args.format, document=job.document, password=args.password)
                print(job.output, flush=True)
            except CrnnError as error:
                _report(str(error), faults)
        errors += faults


def _if_opened(pages: Iterator["Page"]) -> Iterator["Page"] | None:
    first = next(pages, None)
    return chain([first], pages) if first and first.page_count else None


def _report(error: str, errors: list[str]) -> None:
    log.error("%s", error)
    errors.append(error)


def _settings(args: argparse.Namespace) -> list[object]:
    """All that a result depends on. A model's file may change under its name."""
    settings: list[object] = [
        crnn.__version__,
        sorted(each for each in vars(args).items() if each[0] not in _WITHOUT_EFFECT),
    ]
    for name in (args.checkpoint, args.detector, args.lm, args.choices):
        with suppress(OSError, TypeError):
            settings.append(Path(name).expanduser().stat().st_mtime_ns)
    return settings
