"""crnn cut"""

import argparse
import json
import logging
from collections import Counter
from pathlib import Path

from crnn.cli.options import add_checkpoint_options, add_detector_option, add_password_option, foreign_options
from crnn.errors import CrnnError
from crnn.files.outputs import Output, check_outputs

log = logging.getLogger(__name__)
_LONGEST_STEM = 60


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "pages", nargs="+", metavar="PAGE_OR_FOLDER", help="images, TIFFs, PDFs, folders or wildcards"
    )
    parser.add_argument("output", type=Path, metavar="OUT_FOLDER", help="a new or empty folder")
    add_detector_option(parser, required=True)
    add_password_option(parser)
    add_checkpoint_options(parser)
    parser.epilog = "The checkpoint only tells which way up a page is."


def run(args: argparse.Namespace) -> int:
    from crnn.data.sources.folders import BOXES_FILE
    from crnn.documents.cutting import cut_page
    from crnn.documents.detector import Detector
    from crnn.documents.page_reader import box_of
    from crnn.documents.pages import pages_of
    from crnn.files.atomic import replacing
    from crnn.files.paths import expand
    from crnn.models.locate import ForeignOptions
    from crnn.reading.engines import open_engine

    refusal = "is not an empty folder; the last argument names a new one for the lines"
    check_outputs([Output(args.output, refusal=refusal, is_folder=True)])
    files = [file for name in args.pages for file in expand(name, with_pdfs=True)]
    detector = Detector(args.detector)
    engine = open_engine(args.checkpoint, ForeignOptions(**foreign_options(args)), None)
    status, count, stems = 0, 0, Counter[str]()
    args.output.mkdir(parents=True, exist_ok=True)
    with (args.output / BOXES_FILE).open("w", encoding="utf-8", errors="backslashreplace") as boxes:
        for file in files:
            stem = Path(file).stem[:_LONGEST_STEM].replace("~", "-")
            stems[stem.casefold()] += 1
            stem += f"~{stems[stem.casefold()]}" if stems[stem.casefold()] > 1 else ""
            for number, page in enumerate(pages_of(file, args.password), start=1):
                if isinstance(page, CrnnError):
                    log.error("%s", page)
                    status = 1
                    continue
                cuts = cut_page(page, detector, engine)
                for line, cut in enumerate(cuts, start=1):
                    name = f"{stem}-p{number:03}-l{line:03}.png"
                    with replacing(args.output / name, sweep=False) as scratch:
                        cut.image.save(scratch)
                    record = {"image": name, "source": file, "page": number, "box": box_of(cut)}
                    print(json.dumps(record, ensure_ascii=False), file=boxes, flush=True)
                log.info("%s, page %d: %d lines", file, number, len(cuts))
                count += len(cuts)
    print(f"{args.output}: {count:,} lines")
    return status
