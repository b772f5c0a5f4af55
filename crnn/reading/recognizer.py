"""The public interface for reading lines."""

import os
from collections.abc import Iterable, Iterator
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

from crnn.decoding.choices import ChoicesLike, entries_of
from crnn.decoding.decoder import Decoder
from crnn.decoding.language_model import with_lm
from crnn.errors import CrnnError
from crnn.files.images import ImageSource, is_one_image
from crnn.files.paths import expand
from crnn.models.description import Decoding
from crnn.models.locate import PRETRAINED, ForeignOptions
from crnn.reading.engines import Engine, open_engine
from crnn.reading.reader import Reader
from crnn.reading.results import Reading

_KEPT_DECODERS = 8


class Recognizer:
    """Reads images of single lines. Make one with `Recognizer.load`. It can be pickled."""

    def __init__(self, engine: Engine, decoding: Decoding, loaded_with: dict[str, Any]) -> None:
        self._engine, self._decoding, self.loaded_with = engine, decoding, loaded_with
        # A long list or a pattern takes longer to prepare than a line takes to read.
        self._decoder = lru_cache(_KEPT_DECODERS)(partial(Decoder, engine.description.alphabet, decoding))

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self._engine, self._decoding, self.loaded_with)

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
        lm: str | os.PathLike[str] | None = None,
        second_look: bool = True,
        threads: int | None = None,
    ) -> "Recognizer":
        """Load the bundled model, a checkpoint, a run's folder or an exported .onnx file.

        `alphabet`, `preset`, `width`, `mean` and `std` describe another project's checkpoint.
        `lm` is "none", "builtin" or a text file; by default, the checkpoint's own decoding is used.
        `threads` is how many cores to read on; by default OMP_NUM_THREADS, or else all.
        """
        engine = open_engine(checkpoint, ForeignOptions(alphabet, preset, width, mean, std), device, threads)
        loaded_with = {"checkpoint": checkpoint, "alphabet": alphabet, "lm": lm, "second_look": second_look}
        return cls(engine, with_lm(engine.description.decoding, lm), loaded_with)

    def read(
        self,
        images: ImageSource | Iterable[ImageSource],
        *,
        allow: str | None = None,
        pattern: str | None = None,
        choices: ChoicesLike | None = None,
        alternatives: int = 0,
    ) -> list[Reading]:
        """One reading for each image, in order. An unreadable image raises CrnnError.

        Images are paths, folders, wildcards, encoded bytes, binary files, PIL images, arrays or tensors.
        The text has only characters of `allow`, matches `pattern` in full, or is one of `choices`
        (strings, or a file of them). `alternatives` asks for so many of the likeliest texts.
        """
        readings = []
        for result in self.stream(
            images, allow=allow, pattern=pattern, choices=choices, alternatives=alternatives
        ):
            if isinstance(result, CrnnError):
                raise result
            readings.append(result)
        return readings

    def stream(
        self,
        images: ImageSource | Iterable[ImageSource],
        *,
        allow: str | None = None,
        pattern: str | None = None,
        choices: ChoicesLike | None = None,
        alternatives: int = 0,
    ) -> Iterator[Reading | CrnnError]:
        """As `read`, but lazily and in bounded memory. An unreadable image yields its error."""
        return self._reader(allow, pattern, choices, alternatives).stream(_each_image(images))

    def _reader(
        self,
        allow: str | None = None,
        pattern: str | None = None,
        choices: ChoicesLike | None = None,
        alternatives: int = 0,
    ) -> Reader:
        if choices is not None:
            choices = tuple(entries_of(choices) if isinstance(choices, str | os.PathLike) else choices)
        allow = allow if allow is None else "".join(allow)
        decoder = self._decoder(allow=allow, pattern=pattern, choices=choices, alternatives=alternatives)
        return Reader(self._engine, decoder, self.loaded_with["second_look"])


def _each_image(images: ImageSource | Iterable[ImageSource]) -> Iterator[ImageSource]:
    for image in [images] if is_one_image(images) else images:
        if isinstance(image, str | os.PathLike):
            yield from expand(os.fspath(image))
        else:
            yield image
