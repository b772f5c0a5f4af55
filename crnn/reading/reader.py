"""Reading a stream of single images, in batches of similar width."""

import logging
import os
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import chain, islice
from typing import Any, NamedTuple

import numpy as np
from PIL import Image

from crnn.decoding.decoder import Decoded, Decoder
from crnn.decoding.scores import Scores
from crnn.errors import CrnnError
from crnn.files.images import ImageSource, load_image
from crnn.files.pixels import to_grey
from crnn.preprocess import stack
from crnn.reading.colour import clearest_grey
from crnn.reading.engines import Engine
from crnn.reading.framing import Framed
from crnn.reading.normaliser import is_blank
from crnn.reading.orientation import Attempt, Line, piece_of
from crnn.reading.results import Reading, placed
from crnn.reading.several_lines import looks_like_several_lines

log = logging.getLogger(__name__)

_WINDOW = 256  # Images that are sorted by width together, and the most that are held at once.
_WINDOW_PIXELS = 100_000_000  # One in colour counts for three.
_MAX_PADDING = 1.25  # A batch's widest line over its narrowest.

Result = Reading | CrnnError
Probe = Callable[[int, Scores, Decoded], Any]  # Is also told the image's place in the stream.


class _Job(NamedTuple):
    line: Line
    view: Framed
    pixels: np.ndarray


@dataclass(frozen=True)
class Reader:
    """With `is_upright`, as on a page, no wide crop is tried upside down."""

    engine: Engine
    decoder: Decoder
    second_look: bool = True
    is_upright: bool = False

    def stream(self, images: Iterable[ImageSource]) -> Iterator[Result]:
        """A result for each image, in order. Folders and wildcards are the caller's to expand."""
        return (result for result, _ in self.probe(images, None))

    def probe(self, images: Iterable[ImageSource], probe: Probe | None) -> Iterator[tuple[Result, Any]]:
        """With each result, what `probe` made of the scores behind it; None where there are none."""
        with ThreadPoolExecutor(self.engine.threads) as pool:
            # Only files and batches: in smaller steps, threads lose more to the GIL than they gain.
            run: Any = pool.map if self.engine.threads > 1 else map
            # An iterator may reuse or close an object once it moves on, so only files wait to be decoded.
            drawn = (
                (index, each) if _is_file(each) else self._load((index, each))
                for index, each in enumerate(images)
            )
            for window in _windows(drawn, partial(run, self._load), self.engine.threads):
                lines = [line for line in window if isinstance(line, Line) and not line.is_blank]
                read = partial(self._read, run, probe, lines)
                for line, attempt in read(Line.first_view):
                    line.best = attempt
                for line, attempt in read(
                    lambda line: line.turns(self.second_look, self.is_upright), in_pieces=True
                ):
                    line.pieces.append(attempt)
                for line, attempt in read(lambda line: line.second_views(self.second_look)):
                    line.consider(attempt)
                yield from map(self._result, window)

    @cached_property
    def _greedy(self) -> Decoder:
        return Decoder(self.engine.description.alphabet)

    @property
    def _straightens(self) -> bool:
        return self.second_look and self.engine.description.preprocess.straighten

    def _read(
        self,
        run: Any,
        probe: Probe | None,
        lines: list[Line],
        views: Callable[[Line], list[Framed]],
        in_pieces: bool = False,
    ) -> Iterator[tuple[Line, Attempt]]:
        preprocess = self.engine.description.preprocess
        jobs = [
            _Job(line, view, preprocess(piece_of(view.image) if in_pieces else view.image))
            for line in lines
            for view in views(line)
        ]
        decoder, probe = (self._greedy, None) if in_pieces else (self.decoder, probe)
        return chain.from_iterable(run(partial(self._read_batch, decoder, probe), self._batches(jobs)))

    def _load(self, numbered: tuple[int, ImageSource] | Line | CrnnError) -> Line | CrnnError:
        if not isinstance(numbered, tuple):
            return numbered
        (index, source), mode = numbered, self.engine.description.preprocess.mode
        try:
            image = load_image(source, None if self.second_look and mode == "L" else mode)
        except CrnnError as error:
            return error
        if (pages := image.info["pages"]) > 1 and not isinstance(source, Image.Image):
            name = source if isinstance(source, str | os.PathLike) else "an image"
            log.warning("%s has %d pages, and only the first is read; `crnn ocr` reads them all", name, pages)
        grey = clearest_grey(image) if self.second_look else to_grey(image)
        if image.mode == mode:
            return Line(index, image, None, is_blank(grey), self._straightens)
        grey.info = image.info
        return Line(index, grey, image, is_blank(grey), self._straightens)

    def _batches(self, jobs: list[_Job]) -> Iterator[list[_Job]]:
        max_padding = _MAX_PADDING if self.engine.description.spec.family.ignores_padding else 1
        batch: list[_Job] = []
        for job in sorted(jobs, key=lambda job: -job.pixels.shape[-1]):
            widest = (batch[0] if batch else job).pixels.shape[-1]
            is_full = (len(batch) + 1) * widest > self.engine.batch_pixels
            if batch and (is_full or job.pixels.shape[-1] * max_padding < widest):
                yield batch
                batch = []
            batch.append(job)
        if batch:
            yield batch

    def _read_batch(
        self, decoder: Decoder, probe: Probe | None, jobs: list[_Job]
    ) -> list[tuple[Line, Attempt]]:
        images, widths = stack([job.pixels for job in jobs])
        every_class = decoder.needs_every_class or probe is not None
        attempts = []
        for job, scores in zip(jobs, self.engine.scores(images, widths, every_class), strict=True):
            decoded = decoder(scores)
            probed = probe(job.line.index, scores, decoded) if probe else None
            attempts.append((job.line, Attempt(job.view, decoded, probed)))
        return attempts

    def _result(self, line: Line | CrnnError) -> tuple[Result, Any]:
        if isinstance(line, CrnnError):
            return line, None
        model, image = self.engine.description, line.image
        if line.is_blank:
            return placed(Framed.whole(image), self.decoder.nothing(), model, image), None
        view, decoded, probed = line.best
        reading = placed(view, decoded, model, image)
        several_lines = looks_like_several_lines(
            image if image.mode == "L" else to_grey(image),
            len(decoded.chars),
            decoded.confidence,
            view.vertical,
        )
        return replace(reading, several_lines=several_lines), probed


def _is_file(source: ImageSource) -> bool:
    return isinstance(source, str | os.PathLike | bytes)


def _windows(
    sources: Iterator[Any], load: Callable[[Any], Any], threads: int
) -> Iterator[list[Line | CrnnError]]:
    window: list[Line | CrnnError] = []
    pixels = 0
    while loaded := list(load(list(islice(sources, 4 * threads)))):
        window += loaded
        held = (each for line in loaded if isinstance(line, Line) for each in (line.image, line.colours))
        pixels += sum(image.width * image.height * len(image.mode) for image in held if image)
        if len(window) >= _WINDOW or pixels >= _WINDOW_PIXELS:
            yield window
            window, pixels = [], 0
    if window:
        yield window
