"""What a person has decided, kept on disk."""

import json
from pathlib import Path
from typing import Literal, NamedTuple

from crnn.data.sources.lists import labelling_state_file
from crnn.errors import CrnnError
from crnn.files.atomic import replacing
from crnn.files.text import read_text

State = Literal["open", "confirmed", "skipped", "rejected"]


class Decision(NamedTuple):
    state: State = "open"
    text: str = ""


class Store:
    """The list holds confirmed lines alone. Skipped and rejected ones are in a hidden file beside it."""

    def __init__(self, path: Path) -> None:
        self.path, self._state_file = path, labelling_state_file(path)
        self._set_aside: dict[str, State] = {}
        self._confirmed: dict[str, str] = {}
        self._stamp: tuple[int, int] | None = None
        if self._state_file.exists():
            try:
                self._set_aside = dict(json.loads(self._state_file.read_bytes()))
            except (ValueError, TypeError) as error:
                raise CrnnError(
                    f"{self._state_file} is damaged; delete it, which reopens the skipped lines"
                ) from error
        self.refresh()
        self._write_set_aside(self._set_aside)

    def __getitem__(self, name: str) -> Decision:
        if name in self._confirmed:
            return Decision("confirmed", self._confirmed[name])
        return Decision(self._set_aside.get(name, "open"))

    def refresh(self) -> None:
        """Take in what was edited in the list by hand, which writing would otherwise undo."""
        if (stamp := self._current_stamp()) == self._stamp:
            return
        confirmed: dict[str, str] = {}
        for number, row in enumerate(read_text(self.path).split("\n") if stamp else (), start=1):
            name, tab, text = row.partition("\t")
            if row.strip() and (not tab or confirmed.setdefault(name, text) != text):
                raise CrnnError(
                    f"{self.path}, line {number}: not a new image's path, a tab and a text, so the file is "
                    "left "
                    "alone; mend the line, or choose another name for the output"
                )
        self._confirmed, self._stamp = confirmed, stamp

    def record(self, decisions: dict[str, Decision]) -> None:
        """Memory follows the disk, so a failed write changes nothing."""
        confirmed, set_aside = dict(self._confirmed), dict(self._set_aside)
        for name, (state, text) in decisions.items():
            set_aside.pop(name, None)
            if state == "confirmed":
                confirmed[name] = text
                continue
            confirmed.pop(name, None)
            if state != "open":
                set_aside[name] = state
        if confirmed != self._confirmed:
            with replacing(self.path) as scratch:
                scratch.write_bytes("".join(f"{name}\t{text}\n" for name, text in confirmed.items()).encode())
            self._confirmed, self._stamp = confirmed, self._current_stamp()
        if set_aside != self._set_aside:
            self._write_set_aside(set_aside)

    def _write_set_aside(self, set_aside: dict[str, State]) -> None:
        with replacing(self._state_file) as scratch:
            scratch.write_text(json.dumps(set_aside))
        self._set_aside = set_aside

    def _current_stamp(self) -> tuple[int, int] | None:
        if not self.path.exists():
            return None
        status = self.path.stat()
        return status.st_mtime_ns, status.st_size
