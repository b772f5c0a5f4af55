"""Loading a config from a YAML file and KEY=VALUE overrides, and explaining its mistakes."""

import difflib
import hashlib
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, get_args

from pydantic import BaseModel, ValidationError

from crnn.errors import CrnnError
from crnn.files.paths import with_home
from crnn.files.settings import parse_override, read_settings, set_key
from crnn.training.config import Config
from crnn.training.sections import BUDGETS

_PACKAGE = Path(__file__).parent
# Inside the package once installed, and beside it in a checkout.
BUNDLED_CONFIGS = _PACKAGE / "configs" if (_PACKAGE / "configs").is_dir() else _PACKAGE.parent / "configs"
# Of bundled configs as earlier releases had them. Add a config's before changing it.
_EARLIER_DIGESTS = (
    "94d97033904c2bb8",  # pretrain at 4b99fb9
    "ddb4d232b89fd222",  # pretrain at ae04cfc
    "31a18ed9a47c5f81",  # finetune of tests/released/v1
    "c9b1b07d5c72c899",  # pretrain of v1
    "f1b1b81cc9be23ef",  # quickstart of v1
    "03a4f13834623474",  # finetune of v2
)


def load_config(name_or_path: str | Path | None, overrides: Sequence[str] = ()) -> Config:
    file = None if name_or_path is None else _find(str(name_or_path))
    settings = {"output": f"runs/{file.stem}"} | read_settings(file) if file else {}
    changes = [parse_override(override) for override in overrides]
    if any(key == f"train.{budget}" for key, _ in changes for budget in BUDGETS):
        changes[:0] = [(f"train.{budget}", None) for budget in BUDGETS]
    for key, value in changes:
        set_key(settings, key, value)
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
        lines = [_explain(key, dict(problem)) for key, problem in problems.items()]
        typed = any(key.startswith(changed) for key in problems for changed, _ in changes)
        raise CrnnError(("" if typed or not file else f"{file}: ") + "; ".join(lines)) from error
    return config


def is_bundled(name_or_path: str) -> bool:
    """Also of a path to a bundled config, or to an unedited copy of this release's or an earlier one's."""
    file = _find(name_or_path)
    bundled = BUNDLED_CONFIGS / file.name
    return bundled.is_file() and _digest(file) in {_digest(bundled), *_EARLIER_DIGESTS}


def _digest(file: Path) -> str:
    return hashlib.sha256(b"\n".join(file.read_bytes().splitlines())).hexdigest()[:16]


def _find(name: str) -> Path:
    path = with_home(name)
    bundled = {file.stem: file for file in sorted(BUNDLED_CONFIGS.glob("*.yaml"))}
    if path.is_file():
        return path
    if (stem := name.removesuffix(".yaml")) in bundled:
        return bundled[stem]
    raise CrnnError(f"config {name} is not a file, nor one of {', '.join(bundled)}")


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

    return max(_keys_of(Config), key=closeness)


def _keys_of(section: type[BaseModel], prefix: str = "") -> Iterator[str]:
    for name, field in section.model_fields.items():
        yield prefix + name
        for kind in (field.annotation, *get_args(field.annotation)):
            if isinstance(kind, type) and not get_args(kind) and issubclass(kind, BaseModel):
                yield from _keys_of(kind, f"{prefix}{name}.")
