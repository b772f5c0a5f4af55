"""Loading a config. A key has its default, then the model family's, the config file's, the command line's."""

import difflib
import json
import logging
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from copy import deepcopy
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from crnn.errors import CrnnError
from crnn.files.paths import with_home
from crnn.files.settings import parse_override, read_settings, set_key
from crnn.models.locate import FOREIGN_KEYS, PRETRAINED
from crnn.training.config import BUDGETS, SECTIONS, Config, SourceConfig, keys
from crnn.training.folder import holds_run_config, is_stored, migrated, stored_config

log = logging.getLogger(__name__)

Layer = list[tuple[str, Any]]  # Dotted keys and their values.
Overrides = Sequence[str] | Mapping[str, Any] | Layer  # KEY=VALUE words, or values by dotted key.

_PACKAGE = Path(__file__).parents[1]
# Inside the package once installed, and beside it in a checkout.
BUNDLED_CONFIGS = _PACKAGE / "configs" if (_PACKAGE / "configs").is_dir() else _PACKAGE.parent / "configs"
_BUDGET_KEYS = {f"train.{budget}" for budget in BUDGETS}
_FREE_TRAIN_KEYS = (
    "device devices precision compile accumulate decay sampled val_every val_lines patience save_minutes"
)
# These say how long and on what a run goes on, not what it is, so they may change on resuming.
_FREE_KEYS = _BUDGET_KEYS | {"output", "data.workers", "loss.backend"}
_FREE_KEYS |= {f"train.{name}" for name in _FREE_TRAIN_KEYS.split()}
_START_KEYS = {f"finetune.{name}" for name in ("checkpoint", *FOREIGN_KEYS)}
_RISKY_RATE = 5  # Times the family's learning rate.


def load_config(name_or_path: str | os.PathLike[str] | None, overrides: Overrides = ()) -> Config:
    """For a new run."""
    file, typed = _find(name_or_path), layer_of(overrides)
    stated = _read(file)
    config = _validated([stated], file, typed)
    if (config.teacher.checkpoint or config.finetune.characters) and not config.finetune.checkpoint:
        config = _validated([stated], file, typed := [*typed, ("finetune.checkpoint", PRETRAINED)])
    # A run's own config states every key, and its starting checkpoint may be gone.
    if not config.finetune.checkpoint or (file and holds_run_config(file)):
        return config
    with quietly():
        spec = config.finetune.load().description.spec
    defaults: dict[str, Any] = dict(spec.family.finetune_defaults)
    config = _validated([list(defaults.items()), stated], file, typed)
    if used := [f"{key}={value}" for key, value in defaults.items() if key not in dict(stated + typed)]:
        log.info("defaults for fine-tuning a %s network: %s", spec.name, " ".join(used))
    if config.train.lr > _RISKY_RATE * (usual := defaults["train.lr"]):
        log.warning("train.lr is %g, and a %s network usually takes %g", config.train.lr, spec.name, usual)
    return config


def load_run_config(name_or_path: str | os.PathLike[str] | None, overrides: Overrides = ()) -> Config:
    """For a run that goes on: its own config takes the place of the defaults, and few keys may change."""
    file, typed = _find(name_or_path), layer_of(overrides)
    stated = _read(file)
    output = _validated([[each for each in stated + typed if each[0] == "output"]], file, []).output
    own = [*_read(own_file := stored_config(Path(output))), ("output", output)]
    stored = _validated([own], own_file, [])
    if file and file.resolve().parent == BUNDLED_CONFIGS.resolve():  # It may have changed since the start.
        if differing := _changed_keys(stored, _validated([own, stated], file, typed)).keys() - _FREE_KEYS:
            log.warning("the run keeps its own %s; %s now differs", ", ".join(sorted(differing)), file.stem)
        stated = [each for each in stated if each[0] in _BUDGET_KEYS]
    # A fine-tune has its weights in last.pt by now, so its starting checkpoint may be named in any way.
    start = [each for each in own if each[0] in _START_KEYS and stored.finetune.checkpoint]
    config = _validated([own, stated], file, typed + start)
    changed = _changed_keys(stored, config)
    if listed := "".join(f"\n  {key}: {change}" for key, change in changed.items() if key not in _FREE_KEYS):
        raise CrnnError(
            f"the config contradicts the run in {output}:{listed}\n"
            "Leave out `config` and these keys, or start a new run from its weights with `finetune`."
        )
    if _BUDGET_KEYS.intersection(changed):
        log.warning("the budget differs from the run's; the learning-rate schedule now spans the new one")
    return config


@contextmanager
def quietly() -> Iterator[None]:
    """For a look at what the run will open again, and report on then."""
    logging.disable(logging.WARNING)
    try:
        yield
    finally:
        logging.disable(logging.NOTSET)


def layer_of(overrides: Overrides) -> Layer:
    if isinstance(overrides, Mapping):
        return _by_key(json.loads(json.dumps(dict(overrides), default=os.fspath)).items())
    words = [overrides] if isinstance(overrides, str) else overrides
    return _by_key(parse_override(word) if isinstance(word, str) else word for word in words)


def _find(name_or_path: str | os.PathLike[str] | None) -> Path | None:
    if name_or_path is None:
        return None
    if (path := with_home(name := os.fspath(name_or_path))).is_file():
        return path
    bundled = {file.stem: file for file in sorted(BUNDLED_CONFIGS.glob("*.yaml"))}
    if (stem := name.removesuffix(".yaml")) in bundled:
        return bundled[stem]
    raise CrnnError(f"config {name} is not a file, nor one of {', '.join(bundled)}")


def _read(file: Path | None) -> Layer:
    if file is None:
        return []
    settings = read_settings(file)
    settings = migrated(settings, file) if is_stored(settings) else settings
    # An empty section is one whose keys are all commented out.
    return [
        ("output", f"runs/{file.stem}"),
        *_by_key(each for each in settings.items() if each[1] is not None),
    ]


def _by_key(settings: Iterable[tuple[Any, Any]], prefix: str = "") -> Layer:
    """Sections are opened, so that layers merge key by key. Any other value is replaced whole."""
    layer: Layer = []
    for name, value in settings:
        is_section = isinstance(value, dict) and f"{prefix}{name}" in SECTIONS
        layer += _by_key(value.items(), f"{prefix}{name}.") if is_section else [(f"{prefix}{name}", value)]
    return layer


def _validated(layers: list[Layer], file: Path | None, typed: Layer) -> Config:
    """Later layers win, and `typed` is the last. A mistake in any other key is blamed on `file`."""
    settings: dict[str, Any] = {}
    for layer in (*layers, typed):
        replaced = _BUDGET_KEYS if _BUDGET_KEYS.intersection(dict(layer)) else ()
        for key, value in [*dict.fromkeys(replaced).items(), *layer]:
            set_key(settings, key, deepcopy(value))
    prefix: tuple[str, ...] = ()
    try:
        config = Config.model_validate(settings)
        prefix = ("synth",)
        for source in config.data.train + config.data.val:
            if source.synth:
                source.synth = config.synth_for(source).model_dump(include=set(source.synth))
    except ValidationError as error:
        # A value that fits no member of a union is reported for each; the last is the most telling.
        problems = {_key(prefix + problem["loc"]): problem for problem in error.errors()}
        message = "; ".join(_explain(key, dict(problem)) for key, problem in problems.items())
        is_typed = any(key.startswith(typed_key) for key in problems for typed_key, _ in typed)
        raise CrnnError(message if is_typed or not file else f"{file}: {message}") from error
    return config


def _changed_keys(old: Config, new: Config) -> dict[str, str]:
    then, now = (dict(_by_key(config.model_dump().items())) for config in (old, new))
    return {key: f"the run has {then[key]}, not {now[key]}" for key in now if now[key] != then[key]}


def _key(location: tuple[Any, ...]) -> str:
    union_members = ("literal[", "constrained-", "function-", "[key]")
    return ".".join(str(part) for part in location if not str(part).startswith(union_members))


def _explain(key: str, problem: dict[str, Any]) -> str:
    if problem["type"] == "extra_forbidden":
        return f"unknown key {key}; did you mean {_nearest_key(key)}?"
    if problem["type"] == "value_error":
        return f"{key}: {problem['msg'].removeprefix('Value error, ')}"
    if problem["type"] == "model_type":
        return f"{key} is a section of keys, not a value such as {problem['input']!r}"
    return f"{key} {problem['msg'].removeprefix('Input ').removeprefix('List ')}, not {problem['input']!r}"


def _nearest_key(wrong: str) -> str:
    parts = [part for part in wrong.lower().split(".") if not part.isdigit()]

    def closeness(key: str) -> float:
        whole = difflib.SequenceMatcher(None, ".".join(parts), key).ratio()
        return whole + difflib.SequenceMatcher(None, parts[-1], key.rpartition(".")[2]).ratio()

    of_sources = (f"data.{use}.{name}" for use in ("train", "val") for name in SourceConfig.model_fields)
    return max([*sorted(SECTIONS), *(key.name for key in keys()), *of_sources], key=closeness)
