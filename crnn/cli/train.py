"""crnn train"""

import argparse
import logging
import os
import sys
from contextlib import ExitStack
from pathlib import Path

from crnn.cli.console import as_typed
from crnn.cli.options import add_config_options, add_foreign_options
from crnn.cli.train_config import config_from
from crnn.config import Config
from crnn.config_reference import help_text
from crnn.errors import CrnnError
from crnn.training.folder import claimed

log = logging.getLogger(__name__)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_config_options(parser)
    start = parser.add_mutually_exclusive_group()
    start.add_argument(
        "--finetune", metavar="CHECKPOINT", help="start from these weights, or from 'pretrained'"
    )
    start.add_argument("--resume", action="store_true", help="continue the run in output")
    add_foreign_options(parser)
    parser.formatter_class = argparse.RawDescriptionHelpFormatter
    parser.epilog = "bundled configs: quickstart, finetune, classic, base, pretrain\n\n" + help_text()


def run(args: argparse.Namespace) -> int:
    config = config_from(args)
    leads = os.environ.get("RANK", "0") == "0"
    if not leads:
        logging.getLogger("crnn").setLevel(logging.ERROR)
    with ExitStack() as stack:
        if leads:
            stack.enter_context(claimed(config, args.resume))
        signal = _train(config, args.resume, leads)
    folder = Path(config.output)
    if signal:
        log.info("saved %s. To go on:\n  %s", folder / "last.pt", _resume_command(folder))
        return 128 + signal
    if leads:
        print(folder / "best.pt")
    return 0


def _train(config: Config, resume: bool, leads: bool) -> int:
    import torch

    from crnn.training.input.loader import DEAD_WORKER
    from crnn.training.loop import train
    from crnn.training.preset import with_preset
    from crnn.training.ranks import join_ranks
    from crnn.training.run import Run

    if leads and not (resume and (Path(config.output) / "last.pt").exists()):
        config = with_preset(config)
    # A follower takes the config from the leader, and needs only enough to join it.
    follower = [sys.executable, "-m", "crnn", "train", f"train.device={config.train.device}"]
    try:
        with join_ranks(config.train.device, config.train.devices, follower) as ranks:
            config, resume = ranks.gather((config, resume))[0]
            return train(Run(config, ranks, resume))
    except torch.OutOfMemoryError as error:
        raise CrnnError(
            "the GPU ran out of memory; resume with a higher train.accumulate, such as 4"
        ) from error
    except (RuntimeError, MemoryError) as error:
        if isinstance(error, MemoryError) or "DefaultCPUAllocator" in str(error):
            raise CrnnError("memory ran out; resume with a higher train.accumulate, such as 4") from error
        if "DataLoader worker" in str(error) or "Pin memory thread" in str(error):
            raise CrnnError(DEAD_WORKER) from error
        raise


def _resume_command(folder: Path) -> str:
    program = ["python", sys.argv[0]] if sys.argv[0].endswith("train.py") else ["crnn", "train"]
    return as_typed([*program, "--resume", f"output={folder}"])
