"""A run's folder: who may use it, and the config it was started with."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import filelock
import yaml

from crnn.data.lmdb_writer import lmdb_output
from crnn.errors import CrnnError
from crnn.files.outputs import Output, check_outputs, replacing
from crnn.files.settings import read_settings
from crnn.training.config import Config

_RUN_FILES = ("config.yaml", "last.pt", "best.pt", "metrics.jsonl")
_LOG_FILES = ("skipped.jsonl", "curves.png")
CONFIG_VERSION = 1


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
    is_run = os.path.exists(folder / "last.pt") or holds_run_config(folder / "config.yaml")  # noqa: PTH110
    refusal = "exists, and no run of crnn wrote it. Choose another output=FOLDER, or move the file."
    outputs = [Output(folder / name, lambda _: is_run, refusal) for name in (*_RUN_FILES, *_LOG_FILES)]
    for place, entry in enumerate(config.data.val or config.data.train):
        if not entry.path:
            outputs.append(lmdb_output(rendered_val_path(config, place), overwrite=True))
    check_outputs(outputs, [entry.path for entry in config.data.train + config.data.val])


def holds_run_config(file: Path) -> bool:
    try:
        return is_stored(read_settings(file))
    except (OSError, CrnnError):
        return False


def is_stored(settings: dict[str, Any]) -> bool:
    """A run stores every section of its config, as a config that someone wrote does not."""
    sections = {"output", "seed", "alphabet", "model", "loss", "data", "synth", "train", "finetune"}
    return "version" in settings or settings.keys() >= sections


def migrated(settings: dict[str, Any], file: Path) -> dict[str, Any]:
    """The one place that knows earlier runs' configs. A key that a run lacks takes its default."""
    version = str(settings.pop("version", 0))  # The first releases wrote none.
    if not version.isdecimal() or int(version) > CONFIG_VERSION:
        raise CrnnError(
            f"{file} has version {version}, and this crnn reads up to {CONFIG_VERSION}; upgrade crnn"
        )
    return settings


def stored_config(folder: Path) -> Path:
    if not (folder / "config.yaml").is_file():
        raise CrnnError(
            f"{folder} holds no run to resume; give the run's output=FOLDER, or leave out `resume`"
        )
    return folder / "config.yaml"


def store_config(config: Config) -> None:
    with replacing(Path(config.output) / "config.yaml") as scratch:
        settings = {"version": CONFIG_VERSION} | config.model_dump()
        scratch.write_text(yaml.safe_dump(settings, allow_unicode=True, sort_keys=False), encoding="utf-8")
