"""Starting a run: its config, its folder and its processes. The steps themselves are in loop.py."""

import os
import sys
from contextlib import nullcontext
from pathlib import Path
from typing import Any

import torch

from crnn.errors import CrnnError
from crnn.training.config import Config
from crnn.training.folder import claimed
from crnn.training.input.loader import DEAD_WORKER
from crnn.training.loop import run_loop
from crnn.training.preset import with_preset
from crnn.training.ranks import join_ranks
from crnn.training.run import Run
from crnn.training.settings import Overrides, layer_of, load_config, load_run_config


class TrainingStopped(KeyboardInterrupt):
    """A `signal` stopped the run in `folder`. It is saved, and can be resumed."""

    def __init__(self, folder: Path, signal: int) -> None:
        super().__init__(folder, signal)
        self.folder, self.signal = folder, signal


def train(
    config: str | os.PathLike[str] | None = None,
    overrides: Overrides = (),
    *,
    finetune: str | os.PathLike[str] | None = None,
    resume: bool = False,
    **foreign: Any,
) -> Path:
    """Train as `crnn train` does, and return the path of the run's best.pt.

    `config` is a file or a bundled config's name. `overrides` are KEY=VALUE words, or a dict by dotted key.
    `foreign` takes `alphabet`, `preset`, `width`, `mean` and `std`, which describe the `finetune` checkpoint.
    """
    if finetune and resume:
        raise CrnnError("give `finetune` to start a run, or `resume` to continue one, not both")
    flags = {f"finetune.{name}": value for name, value in foreign.items() if value is not None}
    start = {"finetune.checkpoint": finetune} if finetune else {}
    typed = layer_of(flags) + layer_of(overrides) + layer_of(start)
    load = load_run_config if resume else load_config
    settings = load(config or ("finetune" if finetune else None), typed)
    if flags and not settings.finetune.checkpoint:
        raise CrnnError(
            f"`{next(iter(flags)).removeprefix('finetune.')}` describes the checkpoint of `finetune`; "
            "from scratch, use keys such as alphabet=FILE and model.width=N"
        )
    with claimed(settings, resume) if is_leader() else nullcontext():
        signal = _run_on_every_rank(settings, resume)
    if signal:
        raise TrainingStopped(Path(settings.output), signal)
    return Path(settings.output) / "best.pt"


def is_leader() -> bool:
    return os.environ.get("RANK", "0") == "0"


def _run_on_every_rank(config: Config, resume: bool) -> int:
    if is_leader() and not (resume and (Path(config.output) / "last.pt").exists()):
        config = with_preset(config)
    # A follower takes the config from the leader, and needs only enough to join it.
    follower = [sys.executable, "-m", "crnn", "train", f"train.device={config.train.device}"]
    try:
        with join_ranks(config.train.device, config.train.devices, follower) as ranks:
            config, resume = ranks.gather((config, resume))[0]
            return run_loop(Run(config, ranks, resume))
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
