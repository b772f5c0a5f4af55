"""A run's folder: who may use it, and the config it was started with."""

import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import filelock
import yaml

from crnn.data.lmdb_writer import lmdb_output
from crnn.errors import CrnnError
from crnn.files.atomic import replacing
from crnn.files.outputs import Output, check_outputs
from crnn.files.settings import flattened, read_settings
from crnn.section import Section
from crnn.training.config import Config
from crnn.training.sections import BUDGETS, FOREIGN_KEYS

log = logging.getLogger(__name__)

_RUN_FILES = ("config.yaml", "last.pt", "best.pt", "metrics.jsonl")
_LOG_FILES = ("skipped.jsonl", "curves.png")
_BUDGET_KEYS = {f"train.{budget}" for budget in BUDGETS}
# These say how long and on what the run goes on, not what it is.
_FREE_TRAIN_KEYS = (
    "device devices precision compile accumulate decay sampled val_every val_lines patience save_minutes"
)
_FREE_KEYS = _BUDGET_KEYS | {"output", "data.workers", "loss.backend"}
_FREE_KEYS |= {f"train.{name}" for name in _FREE_TRAIN_KEYS.split()}


@contextmanager
def claimed(config: Config, resume: bool) -> Iterator[None]:
    """Hold the run's folder against other runs, having checked that it may be written to."""
    folder = Path(config.output)
    _check_outputs(config)
    try:
        lock = filelock.FileLock(folder / ".lock").acquire(timeout=0)
    except filelock.Timeout:
        raise CrnnError(f"another run is using {folder}; stop it, or choose another output=FOLDER") from None
    except OSError as error:
        raise CrnnError(f"cannot use {folder} as output: {error.strerror}") from error
    with lock:
        if not resume and (used := [name for name in _RUN_FILES if (folder / name).exists()]):
            raise CrnnError(
                f"{folder} already holds a run ({used[0]}); add `resume` to continue it, "
                "or choose another output=FOLDER"
            )
        if resume and (folder / "best.pt").exists() and not (folder / "last.pt").exists():
            raise CrnnError(
                f"{folder} has best.pt but no last.pt, so the run cannot go on. "
                f"Start from its weights with `finetune={folder / 'best.pt'}` and another output=FOLDER"
            )
        yield


def rendered_val_path(config: Config, place: int) -> Path:
    return Path(config.output) / f"rendered-val-{place + 1}.lmdb"


def _check_outputs(config: Config) -> None:
    """A run's folder may hold other files, but none under the names that the run writes."""
    folder = Path(config.output)
    is_run = os.path.exists(folder / "last.pt") or _has_stored_config(folder)  # noqa: PTH110
    refusal = "exists, and no run of crnn wrote it. Choose another output=FOLDER, or move the file."
    outputs = [Output(folder / name, lambda _: is_run, refusal) for name in (*_RUN_FILES, *_LOG_FILES)]
    for place, entry in enumerate(config.data.val or config.data.train):
        if not entry.path:
            outputs.append(lmdb_output(rendered_val_path(config, place), overwrite=True))
    check_outputs(outputs, [entry.path for entry in config.data.train + config.data.val])


def _has_stored_config(folder: Path) -> bool:
    """A run stores every section of its config, as a config that someone wrote does not."""
    try:
        sections = read_settings(folder / "config.yaml").keys()
    except (OSError, CrnnError):
        return False
    return sections >= {"output", "seed", "alphabet", "model", "loss", "data", "synth", "train", "finetune"}


def stored_config(folder: Path) -> Path:
    if not (folder / "config.yaml").is_file():
        raise CrnnError(
            f"{folder} holds no run to resume; give the run's output=FOLDER, or leave out `resume`"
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


def require_same_run(config: Config, stored: Config) -> None:
    _inherit(config, stored)
    if stored.finetune.checkpoint:  # A run that goes on is not told its starting checkpoint again.
        for name in ("checkpoint", *FOREIGN_KEYS):
            setattr(config.finetune, name, getattr(stored.finetune, name))
    now, then = dict(flattened(config.model_dump())), dict(flattened(stored.model_dump()))
    changed = [key for key in now | then if now.get(key) != then.get(key)]
    if contradictions := [key for key in changed if key not in _FREE_KEYS]:
        listed = "".join(
            f"\n  {key}: the run has {then.get(key)}, not {now.get(key)}" for key in contradictions
        )
        raise CrnnError(
            f"the config contradicts the run in {config.output}:{listed}\n"
            "Leave out `config` and these keys, or start a new run from its weights with `finetune`."
        )
    if _BUDGET_KEYS.intersection(changed):
        log.warning("the budget differs from the run's; the learning-rate schedule now spans the new one")


def _inherit(section: Section, stored: Section, prefix: str = "") -> None:
    """A key that is left unset keeps the run's value, since its default may have changed."""
    for name, value in list(section):
        if isinstance(value, Section):
            _inherit(value, getattr(stored, name), f"{prefix}{name}.")
        elif name not in section.model_fields_set and prefix + name not in _FREE_KEYS:
            setattr(section, name, getattr(stored, name))
