"""Starting a run: its config, its folder and its processes. The steps themselves are in loop.py."""

import os
import sys
from contextlib import nullcontext
from pathlib import Path
from typing import Any

import torch

from crnn.errors import CrnnError
from crnn.training.characters import characters_in, write_character_texts
from crnn.training.config import Config
from crnn.training.finetune import with_preset
from crnn.training.folder import claimed
from crnn.training.input.loader import DEAD_WORKER
from crnn.training.loop import run_loop
from crnn.training.ranks import join_ranks
from crnn.training.run import Run
from crnn.training.settings import Overrides, layer_of, load_config, load_run_config
from crnn.training.teacher import label_with_teacher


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
    teacher: str | os.PathLike[str] | None = None,
    allow: str | None = None,
    pattern: str | None = None,
    choices: str | os.PathLike[str] | None = None,
    add_characters: str | Path | None = None,
    **foreign: Any,
) -> Path:
    """Train as `crnn train` does, and return the path of the run's best.pt.

    `config` is a file or a bundled config's name. `overrides` are KEY=VALUE words, or a dict by dotted key.
    `teacher` labels the unlabelled images of data.train, within `allow`, `pattern` or the file `choices`.
    `add_characters`, a text or a file, are learnt from fonts alone.
    `foreign` takes `alphabet`, `preset`, `width`, `mean` and `std`, which describe the `finetune` checkpoint,
    or without one, the `teacher`.
    """
    if finetune and resume:
        raise CrnnError("give `finetune` to start a run, or `resume` to continue one, not both")
    described = "teacher" if teacher and not finetune else "finetune"
    flags = {f"{described}.{name}": value for name, value in foreign.items() if value is not None}
    named = {
        "finetune.checkpoint": finetune,
        "finetune.characters": None if add_characters is None else characters_in(add_characters),
        "teacher.checkpoint": teacher,
        "teacher.allow": allow,
        "teacher.pattern": pattern,
        "teacher.choices": choices,
    }
    start = {key: value for key, value in named.items() if value is not None}
    typed = layer_of(flags) + layer_of(overrides) + layer_of(start)
    if resume:
        settings = load_run_config(config, typed)
    else:
        settings = load_config(
            config or ("finetune" if finetune or teacher or add_characters else None), typed
        )
    if flags and not getattr(settings, described).checkpoint:
        raise CrnnError(
            f"`{next(iter(flags)).removeprefix('finetune.')}` describes the checkpoint of `finetune`; "
            "from scratch, use keys such as alphabet=FILE and model.width=N"
        )
    if not settings.teacher.checkpoint and (idle := settings.teacher.model_dump(exclude_defaults=True)):
        raise CrnnError(f"`{next(iter(idle))}` is an option of the teacher; add `teacher=CHECKPOINT`")
    with claimed(settings, resume) if is_leader() else nullcontext():
        signal = _run_on_every_rank(settings, resume)
    if signal:
        raise TrainingStopped(Path(settings.output), signal)
    return Path(settings.output) / "best.pt"


def is_leader() -> bool:
    return os.environ.get("RANK", "0") == "0"


def _run_on_every_rank(config: Config, resume: bool) -> int:
    if is_leader() and not (resume and (Path(config.output) / "last.pt").exists()):
        if config.teacher.checkpoint:
            label_with_teacher(config)
        config = with_preset(config)
        if config.finetune.characters:
            write_character_texts(config)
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
