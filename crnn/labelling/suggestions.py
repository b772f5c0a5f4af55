"""The model's reading of every image, made in the background."""

import logging
import threading
from collections.abc import Iterator, Sequence
from random import Random
from typing import NamedTuple

from crnn.decoding.decoder import Decoded
from crnn.decoding.scores import Scores
from crnn.errors import CrnnError
from crnn.evaluation.doubt import LabelDoubt
from crnn.labelling.images import Images
from crnn.reading.reader import Reader

log = logging.getLogger(__name__)

_DOUBTFUL_BELOW = 0.9  # A character's confidence.
_FIRST_ROUND = 32  # Lines, so that the page need not wait for a whole window of them.


class Suggestion(NamedTuple):
    """`doubtful` are places in `text`. The higher a line's `urgency`, the sooner a person should see it."""

    text: str
    confidence: float
    doubtful: tuple[int, ...]
    urgency: float
    error: str | None = None


class Suggestions:
    def __init__(self, images: Images, reader: Reader, with_alternatives: Reader) -> None:
        self._images, self._reader, self._with_alternatives = images, reader, with_alternatives
        self._doubt = LabelDoubt(reader.engine.description.alphabet)
        self._stopping = threading.Event()
        self.made: dict[int, Suggestion] = {}
        self.failure: str | None = None

    def start(self, undecided: Sequence[int], decided: Sequence[int]) -> None:
        # At random, so that the first few hundred already hold the set's hard kinds.
        order = Random(0).sample(undecided, len(undecided)) + list(decided)
        self._thread = threading.Thread(target=self._read_all, args=(order,))
        self._thread.start()

    def stop(self) -> None:
        self._stopping.set()
        self._thread.join()

    def alternatives(self, index: int) -> list[str]:
        (reading,) = self._with_alternatives.stream([self._images.file_bytes(index)])
        return (
            []
            if isinstance(reading, CrnnError)
            else [each.text for each in reading.alternatives if each.text]
        )

    def _read_all(self, order: list[int]) -> None:
        try:
            for part in (order[:_FIRST_ROUND], order[_FIRST_ROUND:]):
                self._read(part)
        except Exception as error:  # The page shows it, or it would wait for ever.
            self.failure = str(error)
            log.error("reading stopped: %s", error)

    def _read(self, order: list[int]) -> None:
        images, errors = self._images, {}

        def files() -> Iterator[bytes]:
            for index in order:
                if self._stopping.is_set():
                    return
                try:
                    yield images.file_bytes(index)
                except CrnnError as error:
                    errors[index] = str(error)
                    yield b""

        def label_doubt(place: int, scores: Scores, decoded: Decoded) -> float:
            return self._doubt(images.label(order[place]) or "", scores, decoded)

        results = self._reader.probe(files(), label_doubt if images.is_labelled else None)
        for index, (reading, doubt) in zip(order, results, strict=False):
            if isinstance(reading, CrnnError):
                self.made[index] = Suggestion("", 0, (), -1, errors.get(index, str(reading)))
                continue
            urgency = 1 - reading.confidence
            if images.is_labelled:
                doubt = self._doubt.of_blank(images.label(index) or "") if doubt is None else doubt
                urgency = max(0, doubt) + urgency / 1000
            doubtful = tuple(
                place for place, char in enumerate(reading.chars) if char.confidence < _DOUBTFUL_BELOW
            )
            self.made[index] = Suggestion(reading.text, reading.confidence, doubtful, urgency)
