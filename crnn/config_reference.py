"""Every config key with its default and meaning, as `crnn train --help` and docs/configs.md show them."""

import textwrap
from collections.abc import Iterator
from typing import Any, NamedTuple

from pydantic import BaseModel

from crnn.training.config import Config


class Key(NamedTuple):
    name: str
    default: str
    meaning: str


def keys(section: type[BaseModel] = Config, prefix: str = "") -> Iterator[Key]:
    for name, field in section.model_fields.items():
        if isinstance(field.default, BaseModel):
            yield from keys(type(field.default), f"{prefix}{name}.")
        else:
            yield Key(prefix + name, _as_typed(field.default), field.description or "")


def help_text() -> str:
    def entry(key: Key) -> str:
        meaning = textwrap.fill(key.meaning, 100, initial_indent=" " * 6, subsequent_indent=" " * 6)
        return f"  {key.name}={key.default}\n{meaning}"

    return "keys and their defaults:\n" + "\n".join(map(entry, keys()))


def _as_typed(value: Any) -> str:
    if isinstance(value, dict):
        return "{" + ", ".join(f"{name}: {item}" for name, item in value.items()) + "}"
    if isinstance(value, list):
        return f"[{', '.join(value)}]" if value else ""
    return "" if value is None else f"{value:g}" if isinstance(value, float) else str(value).lower()
