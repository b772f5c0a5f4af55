"""The public face of reading."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path

from crnn.checkpoint.origin import PRETRAINED, ForeignOptions
from crnn.decoding.decoder import Decoder
from crnn.errors import CrnnError
from crnn.files.images import ImageSource, is_one_image
from crnn.files.paths import expand
from crnn.reading.engines import Engine, open_engine
from crnn.reading.reader import Reader
from crnn.reading.results import Reading


class Recognizer:
    """Reads images of single lines. Make one with `Recognizer.load`."""

    def __init__(self, engine: Engine) -> None:
        self._engine = engine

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
        return cls(open_engine(checkpoint, ForeignOptions(alphabet, preset, width, mean, std), device))

    def read(self, images: ImageSource | Iterable[ImageSource], *, allow: str | None = None) -> list[Reading]:
        """One reading for each image, in order. An unreadable image raises CrnnError.

        Images are paths, folders, wildcards, encoded bytes, binary files, PIL images, arrays or tensors.
        With `allow`, only those characters are read.
        """
        readings = []
        for result in self.stream(images, allow=allow):
            if isinstance(result, CrnnError):
                raise result
            readings.append(result)
        return readings

    def stream(
        self, images: ImageSource | Iterable[ImageSource], *, allow: str | None = None
    ) -> Iterator[Reading | CrnnError]:
        """As `read`, but lazily and in bounded memory. An unreadable image yields its error."""
        return Reader(self._engine, Decoder(self._engine.description.alphabet, allow)).stream(
            _each_image(images)
        )


def _each_image(images: ImageSource | Iterable[ImageSource]) -> Iterator[ImageSource]:
    for image in [images] if is_one_image(images) else images:
        if isinstance(image, str | os.PathLike):
            yield from expand(os.fspath(image))
        else:
            yield image
