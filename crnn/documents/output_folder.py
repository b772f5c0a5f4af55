"""A folder of results: a name for each document, and a journal from which a run can go on."""

import hashlib
import json
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path
from typing import IO, NamedTuple

from crnn.errors import CrnnError
from crnn.files.outputs import Output, check_outputs, replacing
from crnn.files.paths import expand

JOURNAL = ".crnn-ocr.jsonl"
_LONGEST_STEM = 200  # In bytes. Most systems allow 255 for a name, and a scratch file's is longer.


class _Entry(NamedTuple):
    """All but `name` are digests, since the folder may be passed on. `settings` is empty after an error."""

    name: str
    place: str
    version: str
    settings: str
    content: str


class Job(NamedTuple):
    document: str
    output: Path
    is_done: bool


class OutputFolder:
    def __init__(self, path: Path, suffix: str, settings: object) -> None:
        """A result that was made with other `settings` is made again."""
        self._path, self._suffix, self._settings = path, suffix, _digest(settings)
        self._history: dict[str, list[_Entry]] = {}
        with suppress(FileNotFoundError, NotADirectoryError):
            for row in (path / JOURNAL).read_bytes().splitlines():
                with suppress(ValueError, TypeError):  # A row that a crash cut short.
                    entry = _Entry(*map(str, json.loads(row)))
                    self._history.setdefault(entry.name.casefold(), []).append(entry)

    def plan(self, names: Iterable[str]) -> list[Job]:
        """For documents, folders and wildcards. Raises, before any work, if a file would be lost."""
        jobs: dict[str, Job] = {}
        taken: set[str] = set()
        for document, relative in self._documents(names):
            if (place := _place(document)) not in jobs:
                name = self._free_name(document, relative, taken)
                taken.add(name.casefold())
                jobs[place] = Job(document, self._path / name, self._is_done(name, document))
        for job in jobs.values():
            if _place(job.output) in jobs:
                raise CrnnError(f"cannot write {job.output}: it is an input. Choose another `output` folder.")
            if not job.is_done:
                check_outputs(
                    [
                        Output(
                            job.output,
                            self._is_ours,
                            "exists, and is not as crnn wrote it. Move it, or choose another `output`.",
                        )
                    ]
                )
        return list(jobs.values())

    @contextmanager
    def writing(self, job: Job, errors: list[str]) -> Iterator[IO[bytes]]:
        """The file appears whole or not at all. If there are `errors` by then, the next run tries again."""
        version = _version(job.document)
        with replacing(job.output, sweep=False) as scratch:
            with scratch.open("wb") as file:
                yield file
            # Before the file takes its place: a result that the journal lacked would look like a stranger's.
            name = job.output.relative_to(self._path).as_posix()
            entry = _Entry(
                name, _place(job.document), version, "" if errors else self._settings, _content(scratch)
            )
            with (self._path / JOURNAL).open("a", encoding="ascii") as journal:
                journal.write(f"\n{json.dumps(entry)}")

    def _documents(self, names: Iterable[str]) -> Iterator[tuple[str, Path]]:
        """With each, its path within the folder that was named. Earlier results are not documents."""
        results = {_place(self._path / entries[0].name) for entries in self._history.values()}
        for name in names:
            for document in expand(name, with_pdfs=True):
                if document == name or _place(document) not in results:
                    is_inside = document != name and Path(name).is_dir()
                    yield (
                        document,
                        Path(document).relative_to(name) if is_inside else Path(Path(document).name),
                    )

    def _free_name(self, document: str, relative: Path, taken: set[str]) -> str:
        stem = os.fsencode(relative.stem)[:_LONGEST_STEM].decode("utf-8", "ignore") or "document"
        for number in count(1):
            name = (relative.parent / f"{stem}{f'~{number}' * (number > 1)}{self._suffix}").as_posix()
            entries = self._history.get(name.casefold(), []) if (self._path / name).exists() else []
            # A document that was moved keeps its version, and one that was changed keeps its place.
            is_own = (
                not entries
                or entries[-1].place == _place(document)
                or entries[-1].version == _version(document)
            )
            if is_own and name.casefold() not in taken:
                break
        return name

    def _is_done(self, name: str, document: str) -> bool:
        entries = self._history.get(name.casefold(), [])
        if not (entries and (self._path / name).is_file()):
            return False
        is_current = (entries[-1].version, entries[-1].settings) == (_version(document), self._settings)
        # A result that someone has corrected is done too. An older one was about to be replaced.
        older = {entry.content for entry in entries} - {entries[-1].content}
        return is_current and not (older and _content(self._path / name) in older)

    def _is_ours(self, file: Path) -> bool:
        entries = self._history.get(file.relative_to(self._path).as_posix().casefold(), [])
        return _content(file) in [entry.content for entry in entries]


def _digest(value: object) -> str:
    return hashlib.blake2b(ascii(value).encode(), digest_size=12).hexdigest()


def _place(path: str | Path) -> str:
    """Where a file is, by whatever links or spelling."""
    return _digest(os.path.normcase(os.path.realpath(path)))


def _version(document: str) -> str:
    try:
        status = Path(document).stat()
    except OSError:  # Reading it will say why.
        return ""
    return _digest((Path(document).name, status.st_size, status.st_mtime_ns))


def _content(file: Path) -> str:
    digest = hashlib.blake2b(digest_size=12)
    with file.open("rb") as opened:
        while block := opened.read(2**20):
            digest.update(block)
    return digest.hexdigest()
