"""Labels from a teacher: it reads the unlabelled lines once, and those that it is sure of are trained on."""

import hashlib
import json
import logging
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image
from tqdm import tqdm

from crnn.alphabet import is_han
from crnn.data.index import LineIndex, index_source
from crnn.data.sources.folders import Folder, look_in
from crnn.data.sources.listed import ListSource, Row
from crnn.decoding.confidence import plain_form
from crnn.errors import CrnnError
from crnn.files.images import load_image
from crnn.files.outputs import Output, check_outputs, replacing
from crnn.models.locate import FOREIGN_KEYS, locate
from crnn.reading.reader import Reader
from crnn.reading.recognizer import Recognizer
from crnn.training.config import Config, SourceConfig, TeacherConfig
from crnn.training.input.datasets import open_entry
from crnn.training.settings import quietly

log = logging.getLogger(__name__)

FOLDER, _READINGS, _ALL_LINES = "teacher", "readings.jsonl", "model-labelled.tsv"
_CHUNK = 64  # Lines between two writes of the readings.
_CERTAIN = 0.99  # From this confidence, a second view would all but never disagree.
_UNLISTABLE = re.compile(r"[\x00-\x1f\ud800-\udfff]")


class Reading(NamedTuple):
    """`is_stable` says that the second view gave the same text."""

    text: str
    confidence: float
    is_stable: bool


def label_with_teacher(config: Config) -> None:
    """Write the lists that `with_teachers_labels` trains on."""
    folder, teacher = Path(config.output) / FOLDER, config.teacher
    check_outputs([Output(folder, lambda _: (folder / _READINGS).exists(), is_folder=True)])
    unlabelled = _unlabelled(config)
    files = {digest: file for lines in unlabelled.values() for digest, file in lines.items()}
    if not files:
        raise CrnnError("the teacher has nothing to read; give a folder of unlabelled lines as data.train")
    readings = _readings(config, files)
    sure = {
        digest
        for digest, (text, confidence, is_stable) in readings.items()
        if text and is_stable and confidence >= teacher.min_confidence
    }

    def write(path: Path, digests: list[int]) -> None:
        with replacing(path) as scratch:
            scratch.write_bytes(
                "".join(f"{files[each]}\t{readings[each].text}\n" for each in digests).encode()
            )

    write(folder / _ALL_LINES, list(files))
    for stale in folder.glob("kept-*.tsv"):
        stale.unlink()
    for place, lines in unlabelled.items():
        if not (kept := [digest for digest in lines if digest in sure]):
            raise CrnnError(
                f"the teacher is sure of no line in {config.data.train[place].path}; see its readings in "
                f"{folder / _ALL_LINES}. Try another `teacher`, or a lower teacher.min_confidence"
            )
        write(_kept_list(config, place), kept)
    log.info(
        "the teacher is sure of %s of %s lines. To correct any, open this list with crnn label: %s",
        *(f"{len(sure):,}", f"{len(files):,}", folder / _ALL_LINES),
    )


def with_teachers_labels(config: Config) -> Config:
    """Each folder of unlabelled lines gives way to the list of those that the teacher is sure of."""
    if not config.teacher.checkpoint:
        return config
    entries = []
    for place, entry in enumerate(config.data.train):
        folder = _loose_images(entry)
        if not folder or _has_labels(folder):
            entries.append(entry)
        if (kept := _kept_list(config, place)).exists():
            listed = {"path": str(kept), "format": "tsv", "name": entry.title, "model_labelled": True}
            entries.append(entry.model_copy(update=listed))
    return config.model_copy(update={"data": config.data.model_copy(update={"train": entries})})


def _kept_list(config: Config, place: int) -> Path:
    return Path(config.output) / FOLDER / f"kept-{place + 1}.tsv"


def _loose_images(entry: SourceConfig) -> Folder | None:
    if not entry.path or entry.format or entry.label_table or not Path(entry.path).is_dir():
        return None
    folder = look_in(Path(entry.path))
    return folder if folder.images and not folder.data_files else None


def _has_labels(folder: Folder) -> bool:
    return bool(folder.lists()) or folder.has_sidecars()


def _unlabelled(config: Config) -> dict[int, dict[int, str]]:
    """For each folder in data.train, by their pixels' digests, the files that no source has a label for."""
    folders, taken = {}, set[int]()
    with quietly():
        for place, entry in enumerate(config.data.train + config.data.val):
            folder = _loose_images(entry) if place < len(config.data.train) else None
            if entry.path and (not folder or _has_labels(folder)):
                source = open_entry(entry)
                taken.update(index_source(source).digests.tolist())
                folder = None if source.format == "ppocrlabel" else folder  # Its images are pages.
            if folder:
                folders[place] = folder
    unlabelled = {}
    for place, folder in folders.items():
        index = index_source(ListSource(folder.path, "folder", (Row(0, name, "") for name in folder.images)))
        if lines := {digest: file for digest, file in _usable(index) if digest not in taken}:
            unlabelled[place] = lines
            taken.update(lines)
    return unlabelled


def _usable(index: LineIndex) -> Iterator[tuple[int, str]]:
    for skip in index.unreadable():
        log.warning("%s is left out: %s", skip.where, skip.detail)
    for row in np.flatnonzero(index.readable).tolist():
        if _UNLISTABLE.search(file := str(index.source.image_path(row))):
            log.warning("%r is left out, since a list cannot hold its name", file)
        else:
            yield int(index.digests[row]), file


def _readings(config: Config, files: dict[int, str]) -> dict[int, Reading]:
    """Each is kept as it is made, so that a run that was stopped, or a later one, need not read it again."""
    teacher, store = config.teacher, Path(config.output) / FOLDER / _READINGS
    identity = _identity(teacher)
    known = dict(_stored(store, identity))
    if teacher.reuse:
        if not (earlier := Path(teacher.reuse) / FOLDER / _READINGS).is_file():
            raise CrnnError(f"teacher.reuse: {teacher.reuse} is not the folder of a run that had a teacher")
        known |= _stored(earlier, identity)
    readings = {digest: known[digest] for digest in files if digest in known}
    unread = [digest for digest in files if digest not in known]

    def as_rows(some: dict[int, Reading]) -> bytes:
        return "".join(json.dumps([identity, key, *each]) + "\n" for key, each in some.items()).encode()

    with replacing(store) as scratch:
        scratch.write_bytes(as_rows(readings))
    if unread:
        device = "cpu" if config.train.device == "cpu" else None
        options = teacher.model_dump(include={"checkpoint", *FOREIGN_KEYS})
        reader = Recognizer.load(**options, device=device)._reader(
            teacher.allow, teacher.pattern, teacher.choices
        )
        log.info("the teacher, %s, reads %s lines", teacher.checkpoint, f"{len(unread):,}")
    with tqdm(total=len(unread), unit=" lines", leave=False, disable=None) as bar:
        for start in range(0, len(unread), _CHUNK):
            chunk = unread[start : start + _CHUNK]
            made = dict(zip(chunk, _read(reader, [files[each] for each in chunk]), strict=True))
            with store.open("ab") as file:
                file.write(as_rows(made))
            readings |= made
            bar.update(len(chunk))
    return readings


def _stored(file: Path, identity: str) -> Iterator[tuple[int, Reading]]:
    for row in file.read_bytes().splitlines() if file.exists() else ():
        with suppress(ValueError, TypeError):  # A crash can cut a row short.
            teacher, digest, *fields = json.loads(row)
            if teacher == identity:
                yield digest, Reading(*fields)


def _identity(teacher: TeacherConfig) -> str:
    """Of all that a reading depends on."""
    assert teacher.checkpoint
    options = teacher.model_dump(include={"allow", "pattern", *FOREIGN_KEYS})
    digest = hashlib.blake2b(json.dumps(options).encode(), digest_size=8)
    for file in (locate(teacher.checkpoint), teacher.choices, teacher.alphabet):
        digest.update(Path(file).read_bytes() if file and Path(file).is_file() else b"")
    return digest.hexdigest()


def _read(reader: Reader, files: list[str]) -> Iterator[Reading]:
    images = [load_image(file, "RGB") for file in files]
    firsts = list(reader.stream(images))
    uncertain = [
        place
        for place, first in enumerate(firsts)
        if not isinstance(first, CrnnError) and first.confidence < _CERTAIN
    ]
    views = (_second_view(images[place]) for place in uncertain)
    seconds = dict(zip(uncertain, replace(reader, second_look=False).stream(views), strict=True))
    for place, first in enumerate(firsts):
        if isinstance(first, CrnnError) or isinstance(second := seconds.get(place, first), CrnnError):
            yield Reading("", 0, False)
            continue
        text = _UNLISTABLE.sub(" ", first.text).strip()
        is_chinese = any(map(is_han, text))
        is_same = plain_form(text, is_chinese) == plain_form(second.text, is_chinese)
        # Training takes a line as it lies, or a column on its side.
        is_trainable = not first.several_lines and (first.vertical or abs(first.rotation) < 45)
        yield Reading(text, round(first.confidence, 4), is_same and is_trainable)


def _second_view(image: Image.Image) -> Image.Image:
    margin = max(1, round(min(image.size) / 10))
    return Image.fromarray(np.pad(np.asarray(image), ((margin, margin), (margin, margin), (0, 0)), "edge"))
