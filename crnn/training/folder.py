"""A run's folder: who may use it, and the config it was started with."""

import logging
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import yaml

from crnn.config import Config, flattened, load_config
from crnn.errors import CrnnError
from crnn.files import replacing
from crnn.training.config import BUDGETS

log = logging.getLogger(__name__)

_RUN_FILES = ("config.yaml", "last.pt", "best.pt", "metrics.jsonl")
_BUDGET_KEYS = {f"train.{budget}" for budget in BUDGETS}
# These say how long and on what the run goes on, not what it is.
_FREE_KEYS = _BUDGET_KEYS | {
    *("output", "data.workers", "loss.backend", "train.device", "train.devices", "train.precision"),
    *(
        "train.compile",
        "train.decay",
        "train.sampled",
        "train.accumulate",
        "train.val_every",
        "train.val_lines",
        "train.patience",
        "train.save_minutes",
    ),
}


@contextmanager
def claimed(config: Config, resume: bool) -> Iterator[None]:
    """Hold the run's folder against other runs, having checked that it may be written to."""
    folder = Path(config.output)
    if resume:
        _require_same_run(config, load_config(stored_config(folder)))
    try:
        folder.mkdir(parents=True, exist_ok=True)
        lock = (folder / ".lock").open("ab")
    except OSError as error:
        raise CrnnError(f"cannot use {folder} as output: {error.strerror}") from error
    with lock:
        if not _try_lock(lock.fileno()):
            raise CrnnError(f"another run is using {folder}; stop it, or choose another output=FOLDER")
        if not resume and (used := [name for name in _RUN_FILES if (folder / name).exists()]):
            raise CrnnError(
                f"{folder} already holds a run ({used[0]}); add --resume to continue it, "
                "or choose another output=FOLDER"
            )
        yield


def stored_config(folder: Path) -> Path:
    if not (folder / "config.yaml").is_file():
        raise CrnnError(
            f"{folder} holds no run to resume; give the run's output=FOLDER, or leave out --resume"
        )
    return folder / "config.yaml"


def store_config(config: Config) -> None:
    with replacing(Path(config.output) / "config.yaml") as scratch:
        # Quoted values read back as they are, even a name such as "1e3".
        text = yaml.dump(config.model_dump(), Dumper=_QuotingDumper, allow_unicode=True, sort_keys=False)
        scratch.write_text(text, encoding="utf-8")


class _QuotingDumper(yaml.SafeDumper):
    def represent_str(self, data: str) -> yaml.ScalarNode:
        plain = data.isidentifier() and data != "None"
        return self.represent_scalar("tag:yaml.org,2002:str", data, None if plain else "'")


_QuotingDumper.add_representer(str, _QuotingDumper.represent_str)


def _require_same_run(config: Config, stored: Config) -> None:
    if stored.finetune.checkpoint:
        # --finetune and its flags cannot be repeated beside --resume.
        for name in ("checkpoint", "alphabet", "preset", "width", "mean", "std"):
            setattr(config.finetune, name, getattr(stored.finetune, name))
    now, then = dict(flattened(config.model_dump())), dict(flattened(stored.model_dump()))
    changed = [key for key in now | then if now.get(key) != then.get(key)]
    if contradictions := [key for key in changed if key not in _FREE_KEYS]:
        listed = "".join(
            f"\n  {key}: the run has {then.get(key)}, not {now.get(key)}" for key in contradictions
        )
        raise CrnnError(
            f"the config contradicts the run in {config.output}:{listed}\n"
            "Leave out --config and these keys, or start a new run from its weights with --finetune."
        )
    if _BUDGET_KEYS.intersection(changed):
        log.warning("the budget differs from the run's; the learning-rate schedule now spans the new one")


def _try_lock(descriptor: int) -> bool:
    try:
        if sys.platform == "win32":
            import msvcrt

            msvcrt.locking(descriptor, msvcrt.LK_NBLCK, 1)
        else:
            import fcntl

            # lockf, not flock: forked workers that outlive a killed run must not keep the lock.
            fcntl.lockf(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except (BlockingIOError, PermissionError):
        return False
    except OSError as error:
        log.warning("the output folder cannot be locked (%s); see that no other run uses it", error.strerror)
    return True
