"""Reading a stream of single images, in batches of similar width."""

import logging
import os
from collections import defaultdict
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import islice

from crnn.decoding.decoder import Decoder
from crnn.errors import CrnnError
from crnn.files.images import ImageSource, load_image
from crnn.preprocess import stack
from crnn.reading.crops import is_blank
from crnn.reading.engines import Engine
from crnn.reading.results import Reading
from crnn.reading.views import View, merit, placed, views_of

log = logging.getLogger(__name__)

_WINDOW = 256  # Images that are sorted by width together, and the most that are held at once.
_MAX_PADDING = 1.25  # A batch's widest line over its narrowest.

_Job = tuple[int, View]  # With the image's place in its window.


@dataclass(frozen=True)
class Reader:
    engine: Engine
    decoder: Decoder

    def stream(self, images: Iterable[ImageSource]) -> Iterator[Reading | CrnnError]:
        """A result for each image, in order. Folders and wildcards are the caller's to expand."""
        sources = iter(images)
        with ThreadPoolExecutor(self.engine.threads) as pool:
            run = pool.map if self.engine.threads > 1 else map
            while window := list(islice(sources, _WINDOW)):
                results: dict[int, Reading | CrnnError] = {}
                jobs: list[_Job] = []
                for owner, prepared in enumerate(run(self._prepare, window)):
                    if isinstance(prepared, list):
                        jobs += [(owner, view) for view in prepared]
                    else:
                        results[owner] = prepared
                candidates = defaultdict(list)
                for batch in run(self._read_batch, self._batches(jobs)):
                    for owner, reading in batch:
                        candidates[owner].append(reading)
                results |= {owner: max(found, key=merit) for owner, found in candidates.items()}
                yield from (results[owner] for owner in range(len(window)))

    def _prepare(self, source: ImageSource) -> list[View] | Reading | CrnnError:
        try:
            image = load_image(source)
        except CrnnError as error:
            return error
        if (pages := image.info["pages"]) > 1:
            name = source if isinstance(source, str | os.PathLike) else "an image"
            log.warning("%s has %d pages, and only the first is read", name, pages)
        return Reading("", 1.0) if is_blank(image) else views_of(image, self.engine.description.preprocess)

    def _batches(self, jobs: list[_Job]) -> Iterator[list[_Job]]:
        max_padding = _MAX_PADDING if self.engine.description.spec.ignores_padding else 1
        batch: list[_Job] = []
        widest = 0
        for job in sorted(jobs, key=lambda job: -job[1].pixels.shape[-1]):
            width = job[1].pixels.shape[-1]
            is_full = (len(batch) + 1) * widest > self.engine.batch_pixels
            if batch and (is_full or width * max_padding < widest):
                yield batch
                batch = []
            widest = widest if batch else width
            batch.append(job)
        if batch:
            yield batch

    def _read_batch(self, jobs: list[_Job]) -> list[tuple[int, Reading]]:
        spec = self.engine.description.spec
        images, widths = stack([view.pixels for _, view in jobs])
        lines = zip(jobs, self.engine(images, widths), spec.frames(widths), strict=True)
        return [
            (owner, placed(view, self.decoder(scores[:frames]), spec))
            for (owner, view), scores, frames in lines
        ]
