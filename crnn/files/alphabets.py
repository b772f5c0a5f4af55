"""Built-in alphabets, and alphabet files as other toolkits write them."""

import ast
import difflib
import json
import logging
import os
import re
import string
import unicodedata
import warnings
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from crnn.alphabet import Alphabet
from crnn.errors import CrnnError
from crnn.files.text import read_text

logger = logging.getLogger(__name__)

BUILT_IN = ("default", "extended", "full", "common", "ascii", "digits")
DEFAULT_FILE = Path(__file__).parents[1] / "assets" / "alphabet-default.txt"
EXTENSION_FILE = DEFAULT_FILE.with_name("alphabet-extension.txt")
ASCII = "".join(map(chr, range(0x20, 0x7F)))
RAISED, LOWERED = "⁰¹²³⁴⁵⁶⁷⁸⁹⁺⁻ⁿ", "₀₁₂₃₄₅₆₇₈₉"
TONES = {"a": "āáǎà", "e": "ēéěè", "i": "īíǐì", "o": "ōóǒò", "u": "ūúǔù", "ü": "ǖǘǚǜ"}
BRACKETED = "".join(map(chr, range(ord("⑴"), ord("⒇") + 1)))
MAX_ALPHABET_BYTES = 8 * 2**20

_BLANK_WORDS = ("blank", "<blank>", "[blank]", "[ctcblank]")
# An emoji sequence is one entry of several code points; a longer line is no single class.
_MAX_ENTRY_LENGTH = 16
_SEPARATED = re.compile(r".(, |[,，、;；|\t ]).(?:\1.)+\1?")
_GLYPH_PARTS = ("Mn", "Mc", "Me", "Cf", "So", "Sk")


class _Reading(NamedTuple):
    """One way to take a file. A checkpoint's size chooses among them."""

    chars: list[str]
    note: str = ""


def load_alphabet(name_or_path: str | os.PathLike[str], *, classes: int | None = None) -> Alphabet:
    """A built-in alphabet, or a file's. `classes` is the size of the head it must fit, blank included."""
    if isinstance(name_or_path, str) and name_or_path in BUILT_IN:
        readings = [_Reading(_built_in(name_or_path))]
    else:
        readings = _file_readings(Path(name_or_path), classes)
    chosen = next((each for each in readings if classes in (None, len(each.chars) + 1)), None)
    if chosen is None:
        size = len(readings[0].chars)
        raise CrnnError(
            f"alphabet {name_or_path} has {size} characters, which with the blank make {size + 1} "
            f"classes, but the checkpoint has {classes}. Give the alphabet that it was trained with."
        )
    if chosen.note:
        logger.info("%s: %s", name_or_path, chosen.note)
    return Alphabet(chosen.chars)


def load_label_table(path: Path) -> list[str]:
    """Each line's character, for labels written as line numbers. The word "blank" stands for none."""
    entries = _entries(path, _read_small(path))
    if not entries[0] and next(filter(None, entries)).lower() in _BLANK_WORDS:
        raise CrnnError(f"{path}: empty lines above the word blank shift every number; remove them")
    return ["" if entry.lower() in _BLANK_WORDS else entry for entry in entries]


def gb2312_hanzi(level: int) -> str:
    """GB2312's Chinese characters up to `level`: 3,755 at level 1, 6,763 at level 2."""
    rows = range(0xB0, 0xD8 if level == 1 else 0xF8)
    cells = (bytes([row, cell]) for row in rows for cell in range(0xA1, 0xFF))
    return "".join(cell.decode("gb2312", "ignore") for cell in cells if not b"\xd7\xfa" <= cell < b"\xd8")


def big5_common_hanzi() -> str:
    """Big5's 5,401 common traditional characters."""
    trails = [*range(0x40, 0x7F), *range(0xA1, 0xFF)]
    cells = (bytes([lead, trail]) for lead in range(0xA4, 0xC7) for trail in trails)
    return "".join(cell.decode("big5") for cell in cells if cell <= b"\xc6\x7e")


def _built_in(name: str) -> list[str]:
    if name == "default":
        return list(read_text(DEFAULT_FILE).replace("\n", ""))
    if name == "extended":
        return _built_in("default") + read_text(EXTENSION_FILE).split()
    if name == "full":
        return list(
            dict.fromkeys([*_built_in("extended"), *RAISED, *LOWERED, *"".join(TONES.values()), *BRACKETED])
        )
    return list({"common": gb2312_hanzi(level=1), "ascii": ASCII, "digits": string.digits}[name])


def _file_readings(path: Path, classes: int | None) -> list[_Reading]:
    if not path.exists():
        nearest = difflib.get_close_matches(str(path), BUILT_IN, n=1)
        advice = f"Did you mean {nearest[0]}?" if nearest else f"Give a file or one of {', '.join(BUILT_IN)}."
        raise CrnnError(f"alphabet {path} is neither a file nor a built-in name. {advice}")
    text = _read_small(path)
    if path.suffix.lower() == ".py":
        return _python_readings(path, text, classes)
    readings = _text_readings(path, text)
    with_space = [
        _Reading([*reading.chars, " "], "appended a space to fit the checkpoint, as use_space_char does")
        for reading in readings
        if " " not in reading.chars
    ]
    return readings + with_space


def _read_small(path: Path) -> str:
    text = read_text(path, MAX_ALPHABET_BYTES)
    if not text.strip(" \t\n"):
        raise CrnnError(f"{path} is empty; write one character a line")
    return text


def _text_readings(path: Path, text: str) -> list[_Reading]:
    if (listed := _listed_entries(path, text)) is not None:
        line = text.strip("\n")
        return [_Reading(listed), *(_string_readings(line) if "\n" not in line else ())]
    filled = [line for line in text.split("\n") if line.strip(" \t")]
    if len(filled) == 1 and len(filled[0].strip(" \t")) > 1:
        return _string_readings(filled[0])

    entries = _entries(path, text)
    first = next(i for i, entry in enumerate(entries) if entry)
    if entries[first].lower() in _BLANK_WORDS:
        entries = entries[first + 1 :]
    last = max(i for i, entry in enumerate(entries) if entry)
    kept = "empty lines hold their classes, to fit the checkpoint"
    return [
        _Reading([entry for entry in entries if entry]),
        _Reading(entries[: last + 1], kept),
        _Reading(entries, kept),
    ]


def _listed_entries(path: Path, text: str) -> list[str] | None:
    """Those of a JSON array or object, a Python list, or characters with a separator between each two."""
    items: object = None
    text = text.strip("\n")
    if re.match(r"""\s*[\[{]\s*["']""", text) or path.suffix.lower() == ".json":
        for parse in (ast.literal_eval, json.loads):
            with suppress(ValueError, SyntaxError, TypeError, RecursionError), warnings.catch_warnings():
                warnings.simplefilter("ignore")
                items = parse(text.strip())
        if items is None and re.search(r"""["']\s*[,:]\s*["'\d]""", text):
            raise CrnnError(
                f"{path} looks like JSON, but does not parse; correct it, or write one character a line"
            )
    elif separated := _SEPARATED.fullmatch(text.rstrip(" \t")):
        items = list(text.rstrip(" \t")[:: 1 + len(separated[1])])
    if items is None:
        return None
    if isinstance(items, dict):
        items = _in_order(items)
    if not isinstance(items, list | str) or not all(isinstance(item, str) for item in items):
        raise CrnnError(f"{path} is neither a list of characters nor a table that numbers them from 0 or 1")
    entries = list(items[1:] if items and items[0].lower() in (*_BLANK_WORDS, "") else items)
    if wrong := [entry for entry in entries if not _is_one_class(entry)] or (not entries and [""]):
        raise CrnnError(f"{path}: {wrong[0][:30]!r} is not one character; list each by itself")
    return entries


def _in_order(table: dict[Any, Any]) -> list[Any] | None:
    """From characters to numbers, or from numbers to characters."""
    numbers_first = not all(isinstance(value, int) for value in table.values())
    numbered = {
        str(key if numbers_first else value): value if numbers_first else key for key, value in table.items()
    }
    places = [str(number + ("0" not in numbered)) for number in range(len(table))]
    return [numbered[place] for place in places] if numbered.keys() == set(places) else None


def _string_readings(line: str) -> list[_Reading]:
    """One final space is a class, if there is no other. More than that is most likely an accident."""
    trimmed = line.rstrip(" \t")
    if line == trimmed or (line == trimmed + " " and " " not in trimmed):
        return [_Reading(list(line))]
    return [_Reading(list(trimmed)), _Reading(list(line), "final spaces are classes, to fit the checkpoint")]


def _entries(path: Path, text: str) -> list[str]:
    # Not splitlines(), which also breaks at characters that an alphabet may hold.
    lines = text.removesuffix("\n").split("\n")
    is_padded = any(line.endswith((" ", "\t")) for line in lines if line.strip(" \t"))
    entries = [_entry(line, is_padded) for line in lines]
    for index, entry in enumerate(entries):
        if not _is_one_class(entry) and (entry.lower() not in _BLANK_WORDS or any(entries[:index])):
            raise CrnnError(
                f"{path}, line {index + 1}: {entry[:30]!r} is more than one character; write one a line"
            )
    return entries


def _entry(line: str, is_padded: bool) -> str:
    """One space is a character. Several are an empty line, unless the other lines are padded too."""
    entry = line.strip(" \t") or (line[:1] if len(line) == 1 or is_padded else "")
    return " " if entry == "<space>" else entry


def _is_one_class(entry: str) -> bool:
    """One code point, a <token>, or a glyph built of several, such as a flag or an accented letter."""
    if len(entry) <= 1:
        return True
    is_token = entry[0] + entry[-1] in ("<>", "[]")
    is_glyph = all(unicodedata.category(char) in _GLYPH_PARTS for char in entry[1:])
    return len(entry) <= _MAX_ENTRY_LENGTH and (is_token or is_glyph)


def _python_readings(path: Path, text: str, classes: int | None) -> list[_Reading]:
    strings = _string_variables(path, text)
    if not strings:
        raise CrnnError(f'{path} assigns no string; expected a line like alphabet = "..."')
    fitting = {name: value for name, value in strings.items() if len(value) + 1 == classes} or strings
    if len(set(fitting.values())) > 1:
        sizes = ", ".join(f"{name} ({len(value)} characters)" for name, value in fitting.items())
        need = "" if classes is None else f", and the checkpoint's {classes} classes need {classes - 1}"
        raise CrnnError(f"{path} holds several strings: {sizes}{need}. Give a file with only the right one.")
    name, value = next(iter(fitting.items()))
    return [_Reading(list(value), f"using {name}" if len(strings) > 1 else "")]


def _string_variables(path: Path, text: str) -> dict[str, str]:
    """The file's top-level string assignments. It is parsed, never run."""
    try:
        with warnings.catch_warnings():
            # Alphabets hold stray backslashes, which Python keeps but warns about.
            warnings.simplefilter("ignore")
            statements = ast.parse(text).body
    except SyntaxError as error:
        raise CrnnError(f"{path}, line {error.lineno}: not valid Python ({error.msg})") from None
    except (RecursionError, MemoryError):
        raise CrnnError(f"{path} is nested too deeply to be an alphabet") from None

    strings: dict[str, str] = {}
    for statement in statements:
        match statement:
            case ast.Assign([ast.Name(name), *_], ast.Constant(str() as value)) | ast.AnnAssign(
                ast.Name(name), _, ast.Constant(str() as value)
            ):
                strings[name] = value
            case ast.Assign([ast.Name(name), *_], ast.List(items) | ast.Tuple(items)) if all(
                map(_is_char, items)
            ):
                strings[name] = "".join(map(ast.literal_eval, items))
            case ast.Assign([ast.Name(name), *_], node) | ast.AugAssign(ast.Name(name), _, node) if (
                name in strings or (isinstance(node, ast.BinOp) and isinstance(node.op, ast.Add))
            ):
                raise CrnnError(
                    f"{path}, line {statement.lineno}: {name} is changed by code, which is never run. "
                    "Save its final value to a text file, one character a line."
                )
    return {name: value for name, value in strings.items() if value}


def _is_char(node: ast.expr) -> bool:
    return isinstance(node, ast.Constant) and isinstance(node.value, str) and len(node.value) == 1
