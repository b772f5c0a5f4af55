"""crnn label"""

import argparse
import logging
import os
import signal
import sys
import threading
import webbrowser
from contextlib import ExitStack, suppress
from dataclasses import replace
from pathlib import Path

from crnn.cli.console import as_typed
from crnn.cli.options import (
    add_checkpoint_options,
    add_reading_options,
    add_source_options,
    foreign_options,
    open_reader,
)
from crnn.errors import CrnnError

log = logging.getLogger(__name__)
_ALTERNATIVES = 5


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "data", type=Path, metavar="DATA_OR_FOLDER", help="a folder of lines, or a labelled set"
    )
    parser.add_argument(
        "output", type=Path, metavar="OUT.tsv", help="the confirmed labels; an earlier sitting goes on"
    )
    parser.add_argument(
        "--port", type=int, default=8765, metavar="N", help="on 127.0.0.1 (default: 8765; 0 for any)"
    )
    add_source_options(parser)
    add_reading_options(parser)
    add_checkpoint_options(parser)


def run(args: argparse.Namespace) -> int:
    import filelock

    from crnn.labelling.desk import Desk
    from crnn.labelling.images import Images
    from crnn.labelling.store import Store
    from crnn.labelling.suggestions import Suggestions

    try:
        from crnn.labelling.server import LOOPBACK, serve
    except ImportError as error:
        raise CrnnError("the labelling page needs Flask: pip install flask") from error
    output = args.output.resolve()
    if output.is_dir() or output.suffix.lower() not in (".tsv", ".txt"):
        raise CrnnError(f"{args.output} must be a file that ends in .tsv or .txt")
    images = Images(
        args.data, output, format=args.format, label_table=args.label_table, image_folder=args.image_folder
    )
    reader = open_reader(args)
    plain, wide = (
        replace(reader, decoder=reader.decoder.giving(count))
        for count in (0, args.alternatives or _ALTERNATIVES)
    )
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with ExitStack() as stack:
        try:
            stack.enter_context(filelock.FileLock(output.with_name(f".{output.name}.lock"), timeout=0))
        except filelock.Timeout:
            raise CrnnError(
                f"another `crnn label` is writing {args.output}; use its page, or stop it"
            ) from None
        desk = Desk(images, Store(output), Suggestions(images, plain, wide))
        stack.callback(desk.suggestions.stop)
        command = _finetune_command(args, reader.engine.description.spec.name)
        server = serve(desk, command, args.port)
        print(address := f"http://{LOOPBACK}:{server.port}/", flush=True)
        log.info("%s images. Every change is saved at once; Ctrl-C stops.", f"{len(images):,}")
        # With no screen, a text browser would take over the terminal.
        if sys.stderr.isatty() and (
            sys.platform != "linux" or {"DISPLAY", "WAYLAND_DISPLAY"} & os.environ.keys()
        ):
            threading.Thread(target=webbrowser.open, args=(address,), daemon=True).start()
        with suppress(KeyboardInterrupt):
            server.serve_forever()
    log.info(
        "%s lines confirmed. To fine-tune:\n  %s",
        f"{desk.progress()['confirmed']:,}",
        command,
    )
    return 0


def _finetune_command(args: argparse.Namespace, network: str) -> str:
    is_export = args.checkpoint.lower().endswith(".onnx") and network != "ppocr"
    start = "THE_CHECKPOINT_THAT_WAS_EXPORTED.pt" if is_export else args.checkpoint
    flags = [word for name, value in foreign_options(args).items() for word in (f"--{name}", str(value))]
    return as_typed(["crnn", "train", "--finetune", start, *flags, f"data.train={args.output}"])
