"""YAML files and KEY=VALUE words as plain settings. Types are left to the sections."""

import re
from pathlib import Path
from typing import Any, ClassVar

import yaml

from crnn.errors import CrnnError
from crnn.files.text import read_text

MAX_CONFIG_BYTES = 2**20


class _Loader(yaml.SafeLoader):
    """Keeps `no`, `010` and `2024-01-01` as typed, and refuses a key that stands twice."""

    yaml_implicit_resolvers: ClassVar[dict[Any, Any]] = {}  # type: ignore[misc]

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        seen = set()
        for key, _ in node.value:
            if str(key.value) in seen:
                raise yaml.MarkedYAMLError(problem=f"{key.value} stands twice", problem_mark=key.start_mark)
            seen.add(str(key.value))
        return super().construct_mapping(node, deep)


_Loader.add_implicit_resolver("tag:yaml.org,2002:null", re.compile(r"^(~|null|Null|NULL|)$"), [*"~nN", ""])
_Loader.add_implicit_resolver("tag:yaml.org,2002:merge", re.compile(r"^<<$"), ["<"])


def read_settings(file: Path) -> dict[str, Any]:
    text = read_text(file, MAX_CONFIG_BYTES)
    # YAML forbids tabs there, and would take a wide or a no-break space for a part of the key.
    if odd := re.search(r"(?m)^(?: *|[ \w.-]+:)[\t\xa0\u3000]+[^\s#]", text):
        line = text.count("\n", 0, odd.start()) + 1
        raise CrnnError(f"{file}, line {line}: a tab or a special space stands where YAML needs plain spaces")
    try:
        stored = yaml.load(text, _Loader) or {}
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        hint = "; write a Windows path without double quotes" if "escape" in str(error.problem) else ""
        raise CrnnError(f"{file}, line {line}: {error.problem}{hint}") from error
    except (yaml.YAMLError, RecursionError) as error:
        raise CrnnError(f"{file} is not a YAML file") from error
    if not isinstance(stored, dict):
        raise CrnnError(f"{file} must hold `key: value` lines, with an ASCII colon and a space after it")
    return stored


def parse_override(word: str) -> tuple[str, Any]:
    key, equals, text = word.partition("=")
    if not equals or not key:
        raise CrnnError(
            f"{word} is not KEY=VALUE, such as train.lr=1e-3; give a config file as `config=FILE`"
        )
    if text in ("", "null"):
        return key, None
    # [0-9] is a pattern, not a list.
    is_pattern = key.endswith("patterns") and not re.match(r"\[\s*['\"\]]", text)
    is_pattern |= key.endswith((".pattern", ".allow", ".characters"))
    if not is_pattern and text[0] + text[-1] in ("[]", "{}"):
        try:
            return key, yaml.load(text, _Loader)
        except yaml.YAMLError as error:
            raise CrnnError(
                f"{word}: the value is not a YAML list or mapping; put text in ['quotes']"
            ) from error
    return key, text


def set_key(settings: dict[str, Any], key: str, value: Any) -> None:
    """Set a dotted key, in which a number picks an item of a list."""
    *parents, last = key.split(".")
    holder: Any = settings
    try:
        for part in parents:
            slot = int(part) if isinstance(holder, list) else part
            if isinstance(holder, dict) and holder.get(slot) is None:
                holder[slot] = {}
            if isinstance(holder, list) and key.startswith("data.") and isinstance(holder[int(slot)], str):
                source = holder[int(slot)]
                holder[int(slot)] = {"synth": {}} if source == "synth" else {"path": source}
            holder = holder[slot]
        holder[int(last) if isinstance(holder, list) else last] = value
    except (ValueError, IndexError, TypeError) as error:
        raise CrnnError(
            f"cannot set {key}: {'.'.join(parents)} has no such part; set it as a whole"
        ) from error
