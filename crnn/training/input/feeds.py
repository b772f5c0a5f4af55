"""Endless, repeatable sequences of training samples: stored ones and rendered ones."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from random import Random
from typing import NamedTuple, Protocol

import numpy as np
from PIL import Image

from crnn.data.index import frames_needed, require_few_lost
from crnn.data.skips import BAD_IMAGE, TOO_LONG, Skip
from crnn.data.sources import Source
from crnn.errors import CrnnError
from crnn.files.images import load_image
from crnn.models.description import Description
from crnn.preprocess import is_tall, on_its_side
from crnn.reading.colour import clearest_grey
from crnn.reading.normaliser import ink_band, straightened
from crnn.synth.renderer import Renderer
from crnn.training.config import Effects

_TRIES = 200
_PROBED_ROWS = 500
_LEFT_AS_CROPPED = 0.15  # For reading with no second look.
_WRONG_POLARITY = 0.12  # Preprocessing misjudges some busy lines, and a small set has too few of them.


class Sample(NamedTuple):
    """The network's input, the label's classes, and each character's x in that input."""

    pixels: np.ndarray
    classes: list[int]
    centres: np.ndarray


class Feed(Protocol):
    def sample(self, position: int, skips: list[Skip]) -> Sample: ...


@dataclass
class StoredFeed:
    """`rows` of a source, in a new order each epoch. An unusable one gives way to the next."""

    source: Source
    rows: np.ndarray
    model: Description
    stream: str
    augment: float
    skipped_at_start: int = 0
    effects: Effects = field(default_factory=Effects)
    _failures: int = field(default=0, repr=False)
    _order: tuple[int, np.ndarray] | None = field(default=None, repr=False)

    def sample(self, position: int, skips: list[Skip]) -> Sample:
        rng = Random(f"{self.stream}/{position}")
        for attempt in range(_TRIES):
            row = self._row(position + attempt)
            try:
                label = self.source.label(row)
                image = self._image(row)
            except CrnnError as error:
                skips.append(Skip(self.source.locate(row), BAD_IMAGE, str(error)))
                self._count_failure(skips[-1])
                continue
            if sample := self._prepare(image, label, rng):
                return sample
            skips.append(Skip(self.source.locate(row), TOO_LONG, label))
        last = skips[-1]
        raise CrnnError(
            f"{_TRIES} lines in a row are unusable, such as {last.where}: {last.detail}; run crnn check"
        )

    def _image(self, row: int) -> Image.Image:
        data, preprocess = self.source.image_bytes(row), self.model.preprocess
        if preprocess.straighten and not preprocess.colour:
            return clearest_grey(load_image(data, None))
        return load_image(data, preprocess.mode)

    def _count_failure(self, skip: Skip) -> None:
        """Files can vanish during a run. Whenever the failures double, a sample tells how many have."""
        self._failures += 1
        if self._failures.bit_count() == 1:
            count, earlier = len(self.rows), self.skipped_at_start
            sample = np.random.default_rng(0).choice(self.rows, min(count, _PROBED_ROWS), replace=False)
            lost = round(count * np.mean([not self._is_readable(int(row)) for row in sample]))
            require_few_lost(self.source, earlier + lost, earlier + count, skip)

    def _is_readable(self, row: int) -> bool:
        try:
            return bool(load_image(self.source.image_bytes(row)))
        except CrnnError:
            return False

    def _row(self, position: int) -> int:
        epoch, place = divmod(position, len(self.rows))
        if self._order is None or self._order[0] != epoch:
            seed = Random(f"{self.stream}/epoch {epoch}").getrandbits(64)
            self._order = epoch, np.random.default_rng(seed).permutation(self.rows)
        return int(self._order[1][place])

    def _prepare(self, image: Image.Image, label: str, rng: Random) -> Sample | None:
        preprocess = self.model.preprocess
        classes = self.model.alphabet.encode(label)
        if is_tall(*image.size) and len(label) > 1:
            image = on_its_side(image)
        if preprocess.straighten and (band := ink_band(image.convert("L"))) is not None:
            image = straightened(image, band)
        image = preprocess.resize(image)
        if not _fits(self.model, classes, image.width):
            return None
        augments = rng.random() < self.augment
        if augments:
            from crnn.training.input.augment import augment  # torchvision takes seconds to import.

            changed = augment(image, rng, keep_width=preprocess.width is not None, effects=self.effects)
            image = changed if _fits(self.model, classes, changed.width) else image
        pixels = preprocess.normalise(image)
        if augments and preprocess.mean is None and rng.random() < _WRONG_POLARITY and self.effects.invert:
            pixels = -pixels
        return Sample(pixels, classes, estimate_centres(pixels[..., : image.width], label))


@dataclass
class RenderedFeed:
    """Lines of the renderer's own text, or of `texts` if there are any."""

    renderer: Renderer
    model: Description
    stream: str
    texts: Sequence[str] = ()

    def sample(self, position: int, skips: list[Skip]) -> Sample:
        rng, preprocess = Random(f"{self.stream}/{position}"), self.model.preprocess
        for _ in range(_TRIES):
            line = self.renderer.line(rng, preprocess.mode, rng.choice(self.texts) if self.texts else None)
            image, centres = line.image, line.centres
            straightens = preprocess.straighten and rng.random() >= _LEFT_AS_CROPPED
            if straightens and (band := ink_band(image.convert("L"))) is not None:
                middles = band[..., 0].mean(0) / image.width
                image = straightened(image, band)
                centres = np.interp(centres, middles, np.linspace(0, 1, len(middles)))
            image, classes = preprocess.resize(image), self.model.alphabet.encode(line.text)
            if _fits(self.model, classes, image.width):
                return Sample(preprocess.normalise(image), classes, centres * image.width)
        raise CrnnError("no rendered line fits the network's frames; lower synth.max_length")


def _fits(model: Description, classes: list[int], width: int) -> bool:
    (needed,) = frames_needed(np.array(classes), np.array([len(classes)]))
    return needed <= model.spec.frames(model.preprocess.padded_widths(width))


def estimate_centres(pixels: np.ndarray, label: str) -> np.ndarray:
    """Where the characters would be if they filled the inked span at their usual widths."""
    spread = np.ptp(pixels, -2).reshape(-1, pixels.shape[-1]).max(0)
    inked = np.flatnonzero(spread >= (spread.min() + spread.max()) / 2.5)
    start, end = (inked[0], inked[-1] + 1) if len(inked) else (0, len(spread))
    advances = np.array([0.55 if char.isascii() else 1 for char in label])
    return start + (np.cumsum(advances) - advances / 2) * ((end - start) / max(advances.sum(), 0.5))
