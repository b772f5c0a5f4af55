"""Reading every line of a labelled source. `crnn eval` and training's validation both use this."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

from crnn.data.sources import Source
from crnn.decoding.decoder import Decoded
from crnn.decoding.scores import Scores
from crnn.errors import CrnnError
from crnn.reading.reader import Reader


class Outcome(NamedTuple):
    """One line's label and reading. A line with an `error` could not be read, and counts as wrong."""

    row: int
    label: str
    text: str
    confidence: float
    error: str | None = None
    probed: Any = None
    written: tuple[str, str] = ("", "")  # The label and the reading before they were normalised.

    @property
    def is_exact(self) -> bool:
        return self.error is None and self.label == self.text


def read_source(
    reader: Reader,
    source: Source,
    rows: Iterable[int],
    normalise: Callable[[str], str] = str,
    probe: Callable[[str, Scores, Decoded], Any] | None = None,
) -> Iterator[Outcome]:
    """`probe` is given each line's label and scores, and its result stands in `probed`."""
    pending: dict[int, tuple[int, str, str | None]] = {}

    def images() -> Iterator[bytes]:
        for place, row in enumerate(map(int, rows)):
            label, file, error = "", b"", None
            try:
                label = source.label(row)
                file = source.image_bytes(row)
            except CrnnError as cause:
                error = str(cause)
            pending[place] = row, label, error
            yield file

    by_place = (lambda place, scores, decoded: probe(pending[place][1], scores, decoded)) if probe else None
    for place, (result, probed) in enumerate(reader.probe(images(), by_place)):
        row, label, error = pending.pop(place)
        if isinstance(result, CrnnError):
            yield Outcome(row, normalise(label), "", 0.0, error or str(result), written=(label, ""))
        else:
            compared, written = (normalise(label), normalise(result.text)), (label, result.text)
            yield Outcome(row, *compared, result.confidence, probed=probed, written=written)
