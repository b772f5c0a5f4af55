"""crnn train"""

import argparse
import logging
import os
import shlex
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING

from crnn.cli.options import add_config_options, add_foreign_options, foreign_options
from crnn.errors import CrnnError
from crnn.files import with_home

if TYPE_CHECKING:
    from crnn.config import Config

log = logging.getLogger(__name__)

# The finetune config's rate suits weights that crnn trained. Other projects' are smaller, and see padding.
_FOREIGN_DEFAULTS = ("train.lr=2e-4", "finetune.freeze_norm=true")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_config_options(parser)
    start = parser.add_mutually_exclusive_group()
    start.add_argument(
        "--finetune", metavar="CHECKPOINT", help="start from these weights, or from 'pretrained'"
    )
    start.add_argument("--resume", action="store_true", help="continue the run in output")
    add_foreign_options(parser)
    parser.epilog = (
        "Bundled configs: quickstart, finetune, classic, base, pretrain. docs/configs.md lists the keys."
    )


def run(args: argparse.Namespace) -> int:
    from crnn.training.folder import claimed

    config = _config(args)
    leads = os.environ.get("RANK", "0") == "0"
    if not leads:
        logging.getLogger("crnn").setLevel(logging.ERROR)
    with ExitStack() as stack:
        if leads:
            stack.enter_context(claimed(config, args.resume))
        signal = _train(config, args)
    folder = Path(config.output)
    if signal:
        log.info("saved %s. To go on:\n  %s", folder / "last.pt", _resume_command(folder))
        return 128 + signal
    if leads:
        print(folder / "best.pt")
    return 0


def _train(config: "Config", args: argparse.Namespace) -> int:
    import torch

    from crnn.data.loader import DEAD_WORKER
    from crnn.training.loop import train
    from crnn.training.ranks import join_ranks
    from crnn.training.run import Run

    # A follower takes the config from the leader, and needs only enough to join it.
    follower = [sys.executable, "-m", "crnn", "train", f"train.device={config.train.device}"]
    try:
        with join_ranks(config.train.device, config.train.devices, follower) as ranks:
            config, resume = ranks.gather((config, args.resume))[0]
            return train(Run(config, ranks, resume))
    except torch.OutOfMemoryError as error:
        raise CrnnError(
            "the GPU ran out of memory; resume with a higher train.accumulate, such as 4"
        ) from error
    except RuntimeError as error:
        if "DataLoader worker" in str(error) or "Pin memory thread" in str(error):
            raise CrnnError(DEAD_WORKER) from error
        raise


def _config(args: argparse.Namespace) -> "Config":
    from crnn.config import load_config
    from crnn.training.config import BUDGETS
    from crnn.training.folder import stored_config

    overrides = [f"finetune.{name}={value}" for name, value in foreign_options(args).items()] + args.overrides
    name = args.config
    if args.finetune:
        overrides.append(f"finetune.checkpoint={args.finetune}")
        name = name or "finetune"
        if name == "finetune" and args.alphabet:
            overrides[:0] = _FOREIGN_DEFAULTS
    if args.resume and name is None:
        outputs = [word for word in overrides if word.startswith("output=")]
        folder = load_config(None, outputs).output
        name, overrides = stored_config(Path(folder)), [*overrides, f"output={folder}"]
    elif args.resume and not with_home(name).is_file():
        # A bundled config may have changed since the run began, so it gives only the folder and the budget.
        bundled = load_config(name, overrides)
        budget = [f"train.{key}={amount}" for key in BUDGETS if (amount := getattr(bundled.train, key))]
        name, overrides = (
            stored_config(Path(bundled.output)),
            [*overrides, *budget, f"output={bundled.output}"],
        )
    config = load_config(name, overrides)
    if foreign_options(args) and not (config.finetune.checkpoint or args.resume):
        raise CrnnError(
            f"--{next(iter(foreign_options(args)))} describes the checkpoint of --finetune; "
            "from scratch, use keys such as alphabet=FILE and model.width=N"
        )
    return config


def _resume_command(folder: Path) -> str:
    program = ["python", sys.argv[0]] if sys.argv[0].endswith("train.py") else ["crnn", "train"]
    words = [*program, "--resume", f"output={folder}"]
    return subprocess.list2cmdline(words) if os.name == "nt" else shlex.join(words)
