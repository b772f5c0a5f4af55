"""From a checkpoint and images to readings."""

import os
from collections import defaultdict
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image

from crnn import decode
from crnn.checkpoint.origin import PRETRAINED, ForeignOptions, locate
from crnn.decode import Char, Reading
from crnn.engines import Engine
from crnn.errors import CrnnError
from crnn.image_paths import expand
from crnn.images import load_image
from crnn.page import has_several_lines, is_blank, unstacked
from crnn.preprocess import TALL, on_its_side, stack

ImageLike = str | os.PathLike[str] | bytes | Image.Image | np.ndarray
_WINDOW = 256  # Images that are sorted by width together, and the most that are held at once.


class _View(NamedTuple):
    """One way to read image number `owner` of a window. Input pixel x lies at start + x * scale in it."""

    owner: int
    pixels: np.ndarray
    size: tuple[int, int]
    vertical: bool
    start: float
    scale: float
    several_lines: bool


class Recognizer:
    """Reads images of single lines. Make one with `Recognizer.load`."""

    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._model = engine.description

    @classmethod
    def load(
        cls,
        checkpoint: str | os.PathLike[str] = PRETRAINED,
        *,
        alphabet: str | Path | None = None,
        preset: str | None = None,
        width: int | str | None = None,
        mean: float | None = None,
        std: float | None = None,
        device: str | None = None,
    ) -> "Recognizer":
        """Load the bundled model, a checkpoint, a run's folder or an exported .onnx file.

        `alphabet`, `preset`, `width`, `mean` and `std` describe another project's checkpoint.
        """
        path = locate(checkpoint if isinstance(checkpoint, str) else Path(checkpoint))
        options = ForeignOptions(alphabet, preset, width, mean, std)
        if path.suffix.lower() == ".onnx":
            from crnn.engines.with_onnx import OnnxEngine

            options.refuse(path)
            return cls(OnnxEngine(path, device))
        from crnn.checkpoint.store import load_checkpoint
        from crnn.engines.with_torch import TorchEngine, choose_device

        loaded = load_checkpoint(path, options)
        return cls(TorchEngine(loaded.description, loaded.network.to(choose_device(device))))

    def read(self, images: ImageLike | Iterable[ImageLike], *, allow: str | None = None) -> list[Reading]:
        """One reading for each image, in order. An unreadable image raises CrnnError.

        Images are paths, folders, wildcards, encoded bytes, PIL images or arrays.
        With `allow`, only those characters are read.
        """
        readings = []
        for result in self.stream(images, allow=allow):
            if isinstance(result, CrnnError):
                raise result
            readings.append(result)
        return readings

    def stream(
        self, images: ImageLike | Iterable[ImageLike], *, allow: str | None = None
    ) -> Iterator[Reading | CrnnError]:
        """As `read`, but lazily and in bounded memory. An unreadable image yields its error."""
        allowed = None if allow is None else self._classes_of(allow)
        sources = _each_image(images)
        with ThreadPoolExecutor(self._engine.threads) as pool:
            run = pool.map if self._engine.threads > 1 else map
            while window := list(islice(sources, _WINDOW)):
                results: dict[int, Reading | CrnnError] = {}
                views: list[_View] = []
                for owner, prepared in enumerate(run(self._prepare, range(len(window)), window)):
                    if isinstance(prepared, list):
                        views += prepared
                    else:
                        results[owner] = prepared
                candidates = defaultdict(list)
                for batch in run(lambda batch: self._read_batch(batch, allowed), self._batches(views)):
                    for view, reading in batch:
                        candidates[view.owner].append(reading)
                results |= {owner: max(found, key=_likelihood) for owner, found in candidates.items()}
                yield from (results[owner] for owner in range(len(window)))

    def _classes_of(self, allow: str) -> np.ndarray:
        if not allow:
            raise CrnnError("--allow is empty; list the characters, such as 0123456789")
        alphabet = self._model.alphabet
        if missing := alphabet.missing(allow):
            raise CrnnError(f"--allow has characters that the model does not know: {''.join(missing)}")
        return np.array([0, *(index for index, char in enumerate(alphabet.chars, 1) if char in allow)])

    def _prepare(self, owner: int, source: ImageLike) -> list[_View] | Reading | CrnnError:
        if isinstance(source, str) and os.path.isdir(source):  # noqa: PTH112 (never raises)
            return CrnnError(f"the folder {source} holds no image")
        try:
            image = load_image(source)
        except CrnnError as error:
            return error
        if is_blank(image):
            return Reading("", 1.0)
        ways = [(image, False, 0.0, float(image.width))]
        # A tall image is one narrow character such as "1", or a column, which few models read on its side.
        if image.height >= TALL * image.width:
            ways.append((on_its_side(image), True, 0, image.height))
            if (upright := unstacked(image)) is not None:
                ways.append((upright[0], True, *upright[1:]))
        preprocess, several_lines = self._model.preprocess, has_several_lines(image)
        views = []
        for line, vertical, start, end in ways:
            scale = (end - start) / int(preprocess.scaled_widths(*line.size))
            views.append(_View(owner, preprocess(line), image.size, vertical, start, scale, several_lines))
        return views

    def _batches(self, views: list[_View]) -> Iterator[list[_View]]:
        slack = 1.25 if self._model.spec.ignores_padding else 1
        batch: list[_View] = []
        for view in sorted(views, key=lambda view: -view.pixels.shape[1]):
            if batch:
                widest = batch[0].pixels.shape[1]
                if (len(batch) + 1) * widest > self._engine.batch_pixels or view.pixels.shape[
                    1
                ] * slack < widest:
                    yield batch
                    batch = []
            batch.append(view)
        if batch:
            yield batch

    def _read_batch(self, views: list[_View], allowed: np.ndarray | None) -> list[tuple[_View, Reading]]:
        images, widths = stack([view.pixels for view in views])
        scores = self._engine(images, widths)
        return [
            (view, self._reading(view, decode.best_path(line[:frames], self._model.alphabet, allowed)))
            for view, line, frames in zip(views, scores, self._model.spec.frames(widths), strict=True)
        ]

    def _reading(self, view: _View, path: decode.Path) -> Reading:
        spec = self._model.spec
        length, thickness = view.size[::-1] if view.vertical else view.size
        centres = view.start + (path.centres * spec.stride + spec.first_frame_centre) * view.scale
        narrow = np.array([char.isascii() and not view.vertical for char in path.chars], bool)
        spans = decode.spans(centres, narrow, length, thickness).tolist()
        chars = tuple(
            Char(char, probability, *((0, thickness, *span) if view.vertical else (*span, 0, thickness)))
            for char, probability, span in zip(path.chars, path.probabilities.tolist(), spans, strict=True)
        )
        # 吕 and 昌 also part into two bands, but are then read surely and at the image's full height.
        fills_height = path.confidence > 0.3 and 0.6 < len(chars) * thickness / length < 1.5
        several_lines = view.several_lines and not (view.vertical or fills_height)
        return Reading("".join(path.chars), path.confidence, chars, view.vertical, several_lines)


def _each_image(images: ImageLike | Iterable[ImageLike]) -> Iterator[ImageLike]:
    single = isinstance(images, str | os.PathLike | bytes | Image.Image) or (
        isinstance(images, np.ndarray) and (images.ndim == 2 or (images.ndim == 3 and images.shape[2] <= 4))
    )
    for image in [images] if single else images:  # type: ignore[union-attr]
        if isinstance(image, str | os.PathLike):
            yield from expand(os.fspath(image))
        else:
            yield image  # type: ignore[misc]


def _likelihood(reading: Reading) -> float:
    """Confidence a character, for choosing among the ways to read one image."""
    if len(reading.chars) < 1 + reading.vertical:
        return -reading.vertical
    # Several characters in a row are less easily read by chance than one.
    return reading.confidence ** (1 / len(reading.chars)) * (1.4 if reading.vertical else 1)
