"""Reading a stream of single images, in batches of similar width."""

import logging
import os
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice
from typing import Any, NamedTuple

import numpy as np
from PIL import Image

from crnn.decoding.decoder import Decoded, Decoder
from crnn.decoding.scores import Scores
from crnn.errors import CrnnError
from crnn.files.images import ImageSource, load_image
from crnn.files.pixels import to_grey
from crnn.preprocess import stack
from crnn.reading.crops import is_blank, looks_like_several_lines
from crnn.reading.engines import Engine
from crnn.reading.framing import Framed
from crnn.reading.results import Reading
from crnn.reading.second_look import Attempt, Line
from crnn.reading.views import View, first_views, placed

log = logging.getLogger(__name__)

_WINDOW = 256  # Images that are sorted by width together, and the most that are held at once.
_WINDOW_PIXELS = 100_000_000  # One in colour counts for three.
_MAX_PADDING = 1.25  # A batch's widest line over its narrowest.

Result = Reading | CrnnError
Probe = Callable[[int, Scores, Decoded], Any]  # Is also told the image's place in the stream.


class _Job(NamedTuple):
    line: Line
    view: View
    standing: float
    pixels: np.ndarray


@dataclass(frozen=True)
class Reader:
    engine: Engine
    decoder: Decoder
    second_look: bool = True

    def stream(self, images: Iterable[ImageSource]) -> Iterator[Result]:
        """A result for each image, in order. Folders and wildcards are the caller's to expand."""
        return (result for result, _ in self.probe(images, None))

    def probe(self, images: Iterable[ImageSource], probe: Probe | None) -> Iterator[tuple[Result, Any]]:
        """With each result, what `probe` made of the scores behind it; None where there are none."""
        stages: list[Callable[[Line], list[tuple[View, float]]]] = [_first_views]
        if self.second_look:
            stages += [Line.reframed_views, Line.padded_views, Line.turned_views]
            stages += [Line.column_views, Line.upside_down_views, Line.widened_views]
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
                for stage in stages:
                    jobs = [job for line in lines for job in self._jobs(stage, line)]
                    for batch in run(partial(self._read_batch, probe), self._batches(jobs)):
                        for line, attempt in batch:
                            line.attempts.append(attempt)
                yield from map(self._result, window)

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
            log.warning(
                "%s has %d pages, and only the first is read without `detector=FILE.onnx`", name, pages
            )
        grey = to_grey(image)
        if image.mode == mode:
            return Line(index, image, is_blank=is_blank(grey))
        grey.info = image.info
        return Line(index, grey, colours=image, is_blank=is_blank(grey))

    def _jobs(self, stage: Callable[[Line], list[tuple[View, float]]], line: Line) -> list[_Job]:
        preprocess = self.engine.description.preprocess
        return [_Job(line, view, standing, preprocess(view.framed.image)) for view, standing in stage(line)]

    def _batches(self, jobs: list[_Job]) -> Iterator[list[_Job]]:
        max_padding = _MAX_PADDING if self.engine.description.spec.ignores_padding else 1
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

    def _read_batch(self, probe: Probe | None, jobs: list[_Job]) -> list[tuple[Line, Attempt]]:
        images, widths = stack([job.pixels for job in jobs])
        every_class = self.decoder.needs_every_class or probe is not None
        attempts = []
        for job, scores in zip(jobs, self.engine.scores(images, widths, every_class), strict=True):
            decoded = self.decoder(scores)
            probed = probe(job.line.index, scores, decoded) if probe else None
            attempts.append((job.line, Attempt(job.view, decoded, probed, job.standing)))
        return attempts

    def _result(self, line: Line | CrnnError) -> tuple[Result, Any]:
        if isinstance(line, CrnnError):
            return line, None
        model, image = self.engine.description, line.image
        if line.is_blank:
            return placed(View(Framed.whole(image)), self.decoder.nothing(), model, image), None
        view, decoded, probed, _ = line.best
        reading = placed(view, decoded, model, image)
        several_lines = looks_like_several_lines(
            to_grey(image), len(decoded.chars), decoded.confidence, view.vertical
        )
        return replace(reading, several_lines=several_lines), probed


def _is_file(source: ImageSource) -> bool:
    return isinstance(source, str | os.PathLike | bytes)


def _first_views(line: Line) -> list[tuple[View, float]]:
    return [(view, 1) for view in first_views(line.image)]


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
