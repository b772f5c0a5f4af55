"""crnn train"""

import argparse
import logging
import sys
import textwrap
from pathlib import Path

import crnn
from crnn.cli.console import as_typed
from crnn.cli.options import add_config_options, add_foreign_options, foreign_options
from crnn.training.config import Key, keys

log = logging.getLogger(__name__)
_OPTIONS = ("finetune", "resume", "teacher", "allow", "pattern", "choices", "add_characters")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_config_options(parser)
    start = parser.add_mutually_exclusive_group()
    start.add_argument(
        "--finetune", metavar="CHECKPOINT", help="start from these weights, or from a name such as pretrained"
    )
    start.add_argument("--resume", action="store_true", help="continue the run in output")
    parser.add_argument("--add-characters", metavar="TEXT_OR_FILE", help="learn these from fonts alone")
    group = parser.add_argument_group("training without labels")
    group.add_argument("--teacher", metavar="CHECKPOINT", help="labels the lines, such as pp-ocrv6-small")
    group.add_argument("--allow", metavar="CHARS", help="the teacher reads only these characters")
    group.add_argument("--pattern", metavar="REGEX", help="it reads the likeliest text that matches in full")
    group.add_argument("--choices", metavar="FILE", help="it reads the likeliest line of this file")
    add_foreign_options(parser)
    parser.formatter_class = argparse.RawDescriptionHelpFormatter
    parser.epilog = "bundled configs: quickstart, finetune, classic, base, pretrain\n\n" + _describe_keys()


def run(args: argparse.Namespace) -> int:
    from crnn.training.train import TrainingStopped, is_leader

    if not is_leader():
        logging.getLogger("crnn").setLevel(logging.ERROR)
    options = {name: getattr(args, name) for name in _OPTIONS}
    try:
        best = crnn.train(args.config, args.overrides, **options, **foreign_options(args))
    except TrainingStopped as stop:
        log.info("saved %s. To go on:\n  %s", stop.folder / "last.pt", _resume_command(stop.folder))
        return 128 + stop.signal
    if is_leader():
        print(best)
    return 0


def _describe_keys() -> str:
    def entry(key: Key) -> str:
        meaning = textwrap.fill(key.meaning, 100, initial_indent=" " * 6, subsequent_indent=" " * 6)
        return f"  {key.name}={key.default}\n{meaning}"

    return "keys and their defaults:\n" + "\n".join(map(entry, keys()))


def _resume_command(folder: Path) -> str:
    program = ["python", sys.argv[0]] if sys.argv[0].endswith("train.py") else ["crnn", "train"]
    return as_typed([*program, "--resume", f"output={folder}"])
