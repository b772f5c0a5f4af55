"""crnn label"""

import argparse
import logging
import os
import signal
import sys
import threading
import webbrowser
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from crnn.cli.console import as_typed
from crnn.cli.options import (
    add_checkpoint_options,
    add_reading_options,
    add_source_options,
    decoding_options,
    foreign_options,
    load_recognizer,
    source_options,
)
from crnn.errors import CrnnError
from crnn.files.paths import with_home

log = logging.getLogger(__name__)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "data", type=Path, metavar="DATA_OR_FOLDER", help="a folder of lines, or a labelled set"
    )
    parser.add_argument(
        "output", type=Path, metavar="OUT.tsv", help="the confirmed labels; an earlier output is continued"
    )
    parser.add_argument(
        "--port", type=int, default=8765, metavar="N", help="on 127.0.0.1 (default: 8765; 0 for any)"
    )
    add_source_options(parser)
    add_reading_options(parser)
    add_checkpoint_options(parser)


def run(args: argparse.Namespace) -> int:
    from crnn.labelling.lines import Lines

    try:
        from crnn.labelling.app import labelling
    except ModuleNotFoundError as error:
        raise CrnnError(f"the labelling page needs {error.name}: pip install flask pydantic") from error
    output = args.output.resolve()
    if output.is_dir() or output.suffix.lower() not in (".tsv", ".txt"):
        raise CrnnError(f"{args.output} must be a file that ends in .tsv or .txt")
    lines = Lines(args.data, output, **source_options(args))
    reader = load_recognizer(args)._reader(**decoding_options(args))
    command = _finetune_command(args, reader.engine.description.spec.family.trains_from_onnx)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with labelling(lines, reader, args.port, command, _reading_options(args), args.alternatives) as page:
        print(page.link, flush=True)
        log.info(
            "Open that link to label %s lines. Each decision is saved at once; Ctrl-C stops.",
            f"{len(lines.by_id):,}",
        )
        with suppress(KeyboardInterrupt), _in_browser(page.link, output.parent):
            page.server.serve_forever()
    log.info("%s lines confirmed. To fine-tune:\n  %s", f"{page.worklist.progress()['confirmed']:,}", command)
    return 0


@contextmanager
def _in_browser(link: str, folder: Path) -> Iterator[None]:
    """Through a private file, since every user can see a command line. Sandboxed browsers cannot see /tmp."""
    # With no screen, a text browser would take over the terminal.
    has_screen = sys.platform != "linux" or {"DISPLAY", "WAYLAND_DISPLAY"} & os.environ.keys()
    if not (has_screen and sys.stderr.isatty()):
        yield
        return
    with TemporaryDirectory(prefix=".crnn-label-", dir=folder) as private:
        (file := Path(private) / "open.html").write_text(
            f'<meta http-equiv="refresh" content="0;url={link}">'
        )
        threading.Thread(target=webbrowser.open, args=(file.as_uri(),), daemon=True).start()
        yield


def _reading_options(args: argparse.Namespace) -> str:
    """The options' values, and when the files that they name were changed."""
    options = {name: value for name, value in vars(args).items() if name not in ("data", "output", "port")}
    files = [with_home(value) for value in options.values() if isinstance(value, str)]
    return repr((options, [file.stat().st_mtime_ns for file in filter(os.path.isfile, files)]))


def _finetune_command(args: argparse.Namespace, trains_from_onnx: bool) -> str:
    is_export = args.checkpoint.lower().endswith(".onnx") and not trains_from_onnx
    start = "THE_CHECKPOINT_THAT_WAS_EXPORTED.pt" if is_export else args.checkpoint
    flags = [word for name, value in foreign_options(args).items() for word in (f"--{name}", str(value))]
    return as_typed(["crnn", "train", "--finetune", start, *flags, f"data.train={args.output}"])
