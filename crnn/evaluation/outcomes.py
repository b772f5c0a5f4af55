"""Reading every line of a labelled source. `crnn eval` and training's validation both use this."""

from collections import deque
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from crnn.data.sources import Source
from crnn.errors import CrnnError
from crnn.evaluation.metrics import fold
from crnn.reading.reader import Reader


class Outcome(NamedTuple):
    """One line's label and reading. A line with an `error` could not be read, and counts as wrong."""

    row: int
    label: str
    text: str
    confidence: float
    error: str | None = None

    @property
    def is_exact(self) -> bool:
        return self.error is None and self.label == self.text


def read_source(
    reader: Reader, source: Source, rows: Iterable[int], folded: bool = False
) -> Iterator[Outcome]:
    pending: deque[tuple[int, str, str | None]] = deque()
    normalise = fold if folded else str

    def images() -> Iterator[bytes]:
        for row in map(int, rows):
            label, file, error = "", b"", None
            try:
                label = source.label(row)
                file = source.image_bytes(row)
            except CrnnError as cause:
                error = str(cause)
            pending.append((row, normalise(label), error))
            yield file

    for result in reader.stream(images()):
        row, label, error = pending.popleft()
        if isinstance(result, CrnnError):
            yield Outcome(row, label, "", 0.0, error or str(result))
        else:
            yield Outcome(row, label, normalise(result.text), result.confidence)
