"""crnn cut"""

import argparse
import json
import logging
from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, cast

import crnn
from crnn.cli.options import add_checkpoint_options, add_detector_option, add_password_option, foreign_options
from crnn.files.outputs import Output, check_outputs

if TYPE_CHECKING:
    from PIL.Image import Image

log = logging.getLogger(__name__)
_LONGEST_STEM = 60


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "pages", nargs="+", metavar="PAGE_OR_FOLDER", help="images, TIFFs, PDFs, folders or wildcards"
    )
    parser.add_argument("output", type=Path, metavar="OUT_FOLDER", help="a new or empty folder")
    add_detector_option(parser)
    add_password_option(parser)
    add_checkpoint_options(parser)
    parser.epilog = "The checkpoint only helps to tell which way up a page is, and the order of its lines."


def run(args: argparse.Namespace) -> int:
    from crnn.data.sources.folders import BOXES_FILE
    from crnn.files.outputs import replacing
    from crnn.files.paths import expand

    refusal = "is not an empty folder; the last argument names a new one for the lines"
    check_outputs([Output(args.output, refusal=refusal, is_folder=True)])
    files = [file for name in args.pages for file in expand(name, with_pdfs=True)]
    reader = crnn.PageReader(args.detector, crnn.Recognizer.load(args.checkpoint, **foreign_options(args)))
    status, count, stems = 0, 0, Counter[str]()
    args.output.mkdir(parents=True, exist_ok=True)
    with (args.output / BOXES_FILE).open("w", encoding="utf-8", errors="backslashreplace") as boxes:
        for file in files:
            stem = Path(file).stem[:_LONGEST_STEM].replace("~", "-")
            stems[stem.casefold()] += 1
            stem += f"~{stems[stem.casefold()]}" if stems[stem.casefold()] > 1 else ""
            for page in reader.cut(file, password=args.password):
                if page.error:
                    log.error("%s", page.error)
                    status = 1
                    continue
                for number, line in enumerate(page.lines, start=1):
                    name = f"{stem}-p{page.number:03}-l{number:03}.png"
                    with replacing(args.output / name, sweep=False) as scratch:
                        cast("Image", line.image).save(scratch)
                    record = {"image": name, "source": file, "page": page.number, "box": line.box}
                    print(json.dumps(record, ensure_ascii=False), file=boxes, flush=True)
                log.info("%s, page %d: %d lines", file, page.number, len(page.lines))
                count += len(page.lines)
    print(f"{args.output}: {count:,} lines")
    return status
