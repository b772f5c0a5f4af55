"""The model's reading of every line, made in the background and kept for the next start."""

import json
import logging
import threading
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from random import Random
from typing import NamedTuple

from PIL import Image, ImageDraw

from crnn import __version__
from crnn.decoding.decoder import Decoded
from crnn.decoding.scores import Scores
from crnn.errors import CrnnError
from crnn.evaluation.label_errors import LabelDoubt
from crnn.labelling.lines import Lines, digest
from crnn.reading.reader import Reader

log = logging.getLogger(__name__)

_UNCERTAIN_BELOW = 0.9  # A character's confidence.
_FIRST_ROUND = 32  # Lines, so that the page need not wait for a whole window of them.


class Suggestion(NamedTuple):
    """`uncertain` are places in `text`. The higher a line's `priority`, the sooner a person should see it."""

    text: str
    confidence: float
    uncertain: Sequence[int]
    priority: float
    error: str | None = None


class Suggestions:
    def __init__(self, lines: Lines, reader: Reader, alternatives: int, folder: Path, options: str) -> None:
        """Readings are kept in `folder`, while the model and the reader's `options` stay the same."""
        self._lines = lines
        self._reader, self._with_alternatives = (
            replace(reader, decoder=reader.decoder.with_alternatives(count)) for count in (0, alternatives)
        )
        self._label_doubt = LabelDoubt(reader.engine.description.alphabet)
        self._stopping, self._writing = threading.Event(), threading.Lock()
        self._file = folder / f"{digest(ascii((__version__, options, _fingerprint(reader))).encode())}.jsonl"
        for other in set(folder.glob("*.jsonl")) - {self._file}:
            other.unlink()
        self.made = dict(self._kept())
        self.failure: str | None = None

    def start(self, undecided: Sequence[str], decided: Sequence[str]) -> None:
        # At random, so that the first few hundred already hold the set's hard kinds.
        order = Random(0).sample(undecided, len(undecided)) + list(decided)
        self._thread = threading.Thread(target=self._read_all, args=(order,))
        self._thread.start()

    def stop(self) -> None:
        self._stopping.set()
        self._thread.join()

    def alternatives(self, line: str) -> list[str]:
        (reading,) = self._with_alternatives.stream([self._lines.image(line)])
        if isinstance(reading, CrnnError):
            raise reading
        return [each.text for each in reading.alternatives if each.text]

    def read(self, wanted: Sequence[str]) -> None:
        """Those that have no reading yet."""
        lines, errors = self._lines, {}
        order = [line for line in wanted if line not in self.made]

        def files() -> Iterator[bytes]:
            for line in order:
                if self._stopping.is_set():
                    return
                try:
                    yield lines.file_bytes(line)
                except CrnnError as error:
                    errors[line] = str(error)
                    yield b""

        def label_doubt(place: int, scores: Scores, decoded: Decoded) -> float:
            return self._label_doubt(lines.by_id[order[place]].label or "", scores, decoded)

        results = self._reader.probe(files(), label_doubt if lines.source else None)
        for line, (reading, suspicion) in zip(order, results, strict=False):
            if isinstance(reading, CrnnError):
                self.made[line] = Suggestion("", 0, [], -1, errors.get(line, str(reading)))
                continue
            priority, label = 1 - reading.confidence, lines.by_id[line].label
            if lines.source:
                suspicion = self._label_doubt.of_blank(label or "") if suspicion is None else suspicion
                priority = max(0, suspicion) + priority / 1000
            uncertain = [at for at, char in enumerate(reading.chars) if char.confidence < _UNCERTAIN_BELOW]
            self.made[line] = Suggestion(reading.text, float(reading.confidence), uncertain, float(priority))
            # A full disk costs only the next start's time. The line break ends a row that was cut short.
            with self._writing, suppress(OSError), self._file.open("a") as file:
                file.write("\n" + json.dumps([line, label, *self.made[line]]))

    def _read_all(self, order: list[str]) -> None:
        try:
            for part in (order[:_FIRST_ROUND], order[_FIRST_ROUND:]):
                self.read(part)
        except Exception as error:  # The page shows it, or it would wait for ever.
            self.failure = str(error)
            log.error("reading stopped: %s", error)

    def _kept(self) -> Iterator[tuple[str, Suggestion]]:
        for row in self._file.read_bytes().splitlines() if self._file.exists() else ():
            with suppress(ValueError, TypeError, KeyError):
                line, label, *fields = json.loads(row)
                if self._lines.by_id[line].label == label:
                    yield line, Suggestion(*fields)


def _fingerprint(reader: Reader) -> str:
    """The scores of a fixed image tell models apart, wherever their weights came from."""
    image = Image.new("L", (160, 32), 255)
    ImageDraw.Draw(image).text((4, 2), "Label 2468", 0, font_size=24)
    ((_, scores),) = reader.probe([image], lambda _, scores, __: scores.log_probs.tobytes())
    return digest(scores)
