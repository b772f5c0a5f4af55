"""Word lists: the bundled ones, and users' of any length."""

import re
from collections.abc import Iterator
from itertools import chain
from pathlib import Path

_SOME_LINES = re.compile(r"(?s).{1,262144}[^\n]*")


def everyday_topics() -> list[list[str]]:
    """By topic, the words of forms, shops and signs, which a dictionary counted on prose makes rare."""
    files = sorted((Path(__file__).parents[1] / "assets" / "words").glob("*.txt"))
    return [file.read_text(encoding="utf-8").split() for file in files]


def lines_of(text: str) -> Iterator[str]:
    """Split a piece at a time: a list of short lines takes 20 times the memory of their text."""
    return chain.from_iterable(piece[0].split("\n") for piece in _SOME_LINES.finditer(text))
