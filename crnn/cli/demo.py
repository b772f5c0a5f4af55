"""crnn demo"""

import argparse
import json
import logging
import sys
from collections.abc import Iterator
from typing import Any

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
from crnn.files.paths import expand

log = logging.getLogger(__name__)

# A file, what was read in it, and where.
_Found = Iterator[tuple[str, "crnn.Reading | CrnnError", dict[str, Any]]]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("images", nargs="+", metavar="IMAGE_OR_FOLDER", help="files, folders or wildcards")
    parser.add_argument(
        "--json", action="store_true", help="one object a line, with confidences and positions"
    )
    add_detector_option(parser)
    add_password_option(parser)
    add_reading_options(parser)
    add_checkpoint_options(parser)


def run(args: argparse.Namespace) -> int:
    files = [file for name in args.images for file in expand(name, with_pdfs=bool(args.detector))]
    status = 0
    for file, result, place in (_in_pages if args.detector else _in_lines)(files, args):
        if isinstance(result, CrnnError):
            status = 1
            log.error("%s", result)
            if args.json:
                _print_json({"image": file, "error": str(result)})
        elif args.json:
            _print_json({"image": file} | result.to_json(on_page=bool(place)) | place)
        else:
            name = [] if args.images == files and len(files) == 1 else [file]
            others = [f"{each.text} ({each.confidence:.1%})" for each in result.alternatives]
            print(*name, result.text, *others, sep="\t", flush=True)
    return status


def _in_lines(files: list[str], args: argparse.Namespace) -> _Found:
    results = load_recognizer(args).stream(files, **decoding_options(args))
    for file, result in zip(files, results, strict=True):
        if not isinstance(result, CrnnError) and result.several_lines:
            log.warning("%s looks like several lines of text; `crnn ocr` reads pages", file)
        yield file, result, {}


def _in_pages(files: list[str], args: argparse.Namespace) -> _Found:
    reader = crnn.PageReader(args.detector, load_recognizer(args), device=args.device)
    for file in files:
        is_blank = True
        for page in reader.pages(file, password=args.password, **decoding_options(args)):
            for line in page.lines:
                yield file, line.reading, {"page": line.page, "box": line.box}
            if page.error:
                yield file, CrnnError(page.error), {}
            is_blank &= not (page.lines or page.error)
        if is_blank:
            log.info("%s: no text found", file)


def _print_json(record: dict[str, Any]) -> None:
    # Where the output is not UTF-8, escapes keep the JSON valid and whole.
    print(json.dumps(record, ensure_ascii=not sys.stdout.encoding.lower().startswith("utf")), flush=True)
