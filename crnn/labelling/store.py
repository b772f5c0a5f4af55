"""What a person has decided, kept on disk."""

import json
import logging
import os
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, Literal, NamedTuple

from pydantic import BaseModel, Field

from crnn.data.sources.lists import labelling_state_file
from crnn.errors import CrnnError
from crnn.files.outputs import replacing
from crnn.files.paths import IMAGE_SUFFIXES
from crnn.files.text import read_text
from crnn.labelling.lines import Lines, copies_folder, digest, match_copies, reported_as

log = logging.getLogger(__name__)

_QUOTED = re.compile(r'"(?:[^"]|"")*"')


class Decision(NamedTuple):
    """A line that is not confirmed has a `text` if someone typed one."""

    state: Literal["open", "confirmed", "skipped", "rejected"] = "open"
    text: str = ""


class _Row(NamedTuple):
    """`listed` is the path as the output spells it. A row of other data may have no `line`."""

    listed: str
    text: str
    line: str | None


class _State(BaseModel):
    version: Literal[2] = 2
    decisions: dict[str, Decision] = {}
    line_of_path: dict[str, str] = {}  # What was at each row's path when the row was last seen.
    set_aside: dict[str, Literal["skipped", "rejected"]] = {}  # By path, until their lines are found.
    matched_data: str = ""  # The data among which copies were last looked for.
    is_migrated: bool = Field(default=False, exclude=True)  # Its rows are not on record yet.


class Store:
    """The output says which lines are confirmed, and may be edited. A hidden file holds the rest."""

    def __init__(self, lines: Lines) -> None:
        self._lines, self._path = lines, lines.output
        self._state_file = labelling_state_file(self._path)
        self._state = self._read_state()
        self._rows: list[_Row] = []
        self._stamp: tuple[int, int] | None = None
        self._match_paths()
        self._load()

    def __getitem__(self, line: str) -> Decision:
        return self._state.decisions.get(line, Decision())

    def states(self) -> list[str]:
        """Of this data's lines that have a decision."""
        return [each.state for line, each in self._state.decisions.items() if line in self._lines.by_id]

    def refresh(self) -> None:
        """Take in what was edited in the output by hand, which writing would otherwise undo."""
        if self._current_stamp() != self._stamp:
            self._load()

    def record(self, decisions: dict[str, Decision]) -> None:
        """Memory follows the disk, so a failed write changes nothing."""
        confirmed = {line: text for line, (state, text) in decisions.items() if state == "confirmed"}
        rows = [
            row._replace(text=confirmed[row.line]) if row.line in confirmed else row
            for row in self._rows
            if row.line in confirmed or row.line not in decisions
        ]
        listed = {row.line for row in rows}
        added = [
            row for line in confirmed if line not in listed for row in self._rows_for(line, confirmed[line])
        ]
        state = self._state.model_copy()
        state.decisions = state.decisions | decisions
        state.line_of_path = state.line_of_path | self._paths_of(added)
        self._write_state(state)  # First, so that a text which leaves the output is never in neither file.
        if rows + added != self._rows:
            self._write_rows(rows + added)
        self._state, self._rows = state, rows + added

    def _load(self) -> None:
        stamp = self._current_stamp()
        with reported_as("badOutput"):
            found = [_Row(listed, text, self._line_of(listed, text)) for listed, text in self._read_rows()]
            self._refuse_unrelated(found)
        rows, outdated = self._following_images(self._without_spreadsheet_quotes(found))
        state = self._state.model_copy(update={"is_migrated": False, "line_of_path": self._paths_of(rows)})
        state.decisions = {
            line: Decision("open", each.text) if each.state == "confirmed" else each
            for line, each in state.decisions.items()
        } | {row.line: Decision("confirmed", row.text) for row in rows if row.line and row.text}
        if outdated:
            self._keep_outdated(outdated)
        if rows != found:
            self._write_rows(rows)
            stamp = self._stamp
        self._write_state(state)
        self._state, self._rows, self._stamp = state, rows, stamp

    def _line_of(self, listed: str, text: str) -> str | None:
        path = self._lines.canonical(listed)
        then, now = self._state.line_of_path.get(path), self._lines.id_at(path)
        # A text that was edited by hand is meant for the image that is there now.
        return then if then and (not now or self[then].text == text) else now

    def _without_spreadsheet_quotes(self, rows: list[_Row]) -> list[_Row]:
        """Excel quotes a cell that holds a quote or a comma. Quotes that were typed on the page stay."""
        known = {each.text for each in self._state.decisions.values()}
        inner = {
            row.text: row.text[1:-1] for row in rows if _QUOTED.fullmatch(row.text) and row.text not in known
        }
        if not any('""' in text or ("," in text and text in known) for text in inner.values()):
            return rows
        return [
            row._replace(text=inner[row.text].replace('""', '"')) if row.text in inner else row
            for row in rows
        ]

    def _following_images(self, found: list[_Row]) -> tuple[list[_Row], list[_Row]]:
        """The rows, with renamed images under their new paths; and those whose image was replaced."""
        rows: list[_Row] = []
        displaced: list[_Row] = []
        for row in found:
            path = self._lines.canonical(row.listed)
            now = self._lines.id_at(path)
            is_renamed = not now and row.line in self._lines.by_id and not (self._path.parent / path).exists()
            (displaced if is_renamed or (now and now != row.line) else rows).append(row)
        listed = {row.line for row in rows}
        for row in displaced:
            if row.line in self._lines.by_id and row.line not in listed:
                rows += self._rows_for(row.line, row.text)
                listed.add(row.line)
        return rows, [row for row in displaced if row.line not in self._lines.by_id]

    def _rows_for(self, line: str, text: str) -> list[_Row]:
        image = self._lines.image(line)  # Raises for one that could not be trained on.
        if paths := self._lines.by_id[line].paths:
            return [_Row(path, text, line) for path in paths]
        copy = copies_folder(self._path) / f"{line}.png"
        with self._writing(copy, sweep=False) as scratch:
            image.save(scratch)
        return [_Row(f"{copy.parent.name}/{copy.name}", text, line)]

    def _paths_of(self, rows: list[_Row]) -> dict[str, str]:
        return {self._lines.canonical(row.listed): row.line for row in rows if row.line}

    def _refuse_unrelated(self, rows: list[_Row]) -> None:
        # Rows that are not on record may all be another folder's.
        is_earlier = self._state.is_migrated and any(
            row.listed.lower().endswith(IMAGE_SUFFIXES) for row in rows
        )
        if rows and not (is_earlier or any(row.line for row in rows)):
            raise CrnnError(
                f"{self._path} lists none of these images and is not known as an output of `crnn label`, so "
                "it is left alone; choose another name for the output"
            )

    def _match_paths(self) -> None:
        """Find the lines behind paths that were stored without one."""
        state, lines = self._state, self._lines
        if state.matched_data == (data := digest("".join(lines.ids).encode())):
            return
        paths = [lines.canonical(listed) for listed, _ in self._read_rows()]
        unknown = [
            path for path in paths if (lines.id_at(path) or state.line_of_path.get(path)) not in lines.by_id
        ]
        copies = match_copies(lines, unknown, state.set_aside)
        for path in copies.keys() & unknown:
            state.line_of_path[path] = copies[path]
        for path in list(state.set_aside):
            if line := lines.id_at(path) or copies.get(path):
                state.decisions.setdefault(line, Decision(state.set_aside.pop(path)))
        state.matched_data = data

    def _read_rows(self) -> Iterator[tuple[str, str]]:
        for number, row in enumerate(read_text(self._path).split("\n") if self._path.exists() else (), 1):
            listed, _, text = (part.strip() for part in row.partition("\t"))
            if row.strip() and (not listed or "\t" not in row or "\t" in text):
                raise CrnnError(
                    f"{self._path}, line {number}: not an image's path, a tab and a text, so the file is "
                    "left alone; correct the line, or choose another name for the output"
                )
            if listed:
                yield listed, text

    def _read_state(self) -> _State:
        if not self._state_file.exists():
            return _State()
        try:
            stored = json.loads(self._state_file.read_bytes())
            return _State.model_validate(_migrated(stored))
        except (ValueError, TypeError) as error:
            raise CrnnError(
                f"{self._state_file} is damaged; delete it, which reopens the skipped and rejected lines"
            ) from error

    def _write_rows(self, rows: list[_Row]) -> None:
        with self._writing(self._path) as scratch:
            scratch.write_bytes(_as_tsv(rows))
        self._stamp = self._current_stamp()

    def _write_state(self, state: _State) -> None:
        with self._writing(self._state_file) as scratch:
            scratch.write_bytes(state.model_dump_json().encode())

    def _keep_outdated(self, rows: list[_Row]) -> None:
        file = self._path.with_name(f"{self._path.name}.outdated")
        with self._writing(file) as scratch:
            scratch.write_bytes((file.read_bytes() if file.exists() else b"") + _as_tsv(rows))
        log.warning(
            "%d images, such as %s, have changed since they were labelled, so their rows were moved to %s. "
            "Paste back any that are still right",
            *(len(rows), rows[0].listed, file),
        )

    @contextmanager
    def _writing(self, file: Path, sweep: bool = True) -> Iterator[Path]:
        """Whatever holds labels or images is as private as the output, from before its first byte."""
        with reported_as("cannotWrite"), replacing(file, sweep) as scratch:
            if self._path.exists():
                scratch.touch(0o600)
                if os.name == "posix":
                    with suppress(PermissionError):
                        shutil.chown(scratch, group=self._path.stat().st_gid)
                shutil.copymode(self._path, scratch)
            yield scratch

    def _current_stamp(self) -> tuple[int, int] | None:
        if not self._path.exists():
            return None
        status = self._path.stat()
        return status.st_mtime_ns, status.st_size


def _migrated(stored: dict[str, Any]) -> dict[str, Any]:
    """The first format had no version, and held only the lines that were set aside."""
    return stored if "version" in stored else {"set_aside": stored, "is_migrated": True}


def _as_tsv(rows: list[_Row]) -> bytes:
    return "".join(f"{row.listed}\t{row.text}\n" for row in rows).encode()
