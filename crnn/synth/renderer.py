"""A labelled line from a random generator."""

from collections.abc import Iterable, Sequence
from random import Random
from typing import Any, NamedTuple

import numpy as np
from PIL import Image

from crnn.alphabet import Alphabet, is_han
from crnn.errors import CrnnError
from crnn.synth import fields
from crnn.synth.camera import blank_crop, crop
from crnn.synth.config import SynthConfig
from crnn.synth.damage import damage
from crnn.synth.fonts import find_fonts
from crnn.synth.glyphs import LookAlikes
from crnn.synth.layout import Typesetter
from crnn.synth.paint import paint
from crnn.synth.styles import STYLES
from crnn.synth.surroundings import stamp
from crnn.synth.text import TextSampler
from crnn.synth.textures import Backgrounds
from crnn.synth.words import Traditional, traditional_only

_FIGURES = {"display": fields.readout, "cell": fields.cell}


class Line(NamedTuple):
    """`centres` holds each character's x as a share of the width."""

    image: Image.Image
    text: str
    centres: np.ndarray


class Renderer:
    """Draws lines over an alphabet. A line depends on the generator's state alone."""

    def __init__(
        self, config: SynthConfig, alphabet: Alphabet, height: int, focus: Sequence[str] = ()
    ) -> None:
        self._arguments = (config, alphabet, height, focus)
        self._config, self._height = config, height
        self._em = height * 9 // 8
        self.fonts = find_fonts(config.fonts, self._em)
        chars = [char for char in dict.fromkeys(alphabet.chars) if len(char) == 1]
        drawable = [char for char in chars if char == " " or (not char.isspace() and self._can_draw(char))]
        self._drawable = frozenset(drawable)
        self.undrawable = sorted(set(chars) - self._drawable)
        if not self._drawable - {" "}:
            raise CrnnError("synth.fonts: no font has any character of the alphabet; add 'bundled'")
        self._text = TextSampler(config, drawable, focus)
        self._traditional = Traditional(drawable, self._can_draw, config.rare)
        self._look_alikes = LookAlikes(self.fonts, drawable if config.misprints else [])
        self._backgrounds = Backgrounds(config.backgrounds)
        self._typesetters = {name: Typesetter(self.fonts, STYLES[name]) for name in config.looks}

    def __reduce__(self) -> tuple[Any, ...]:
        # Spawned workers reopen the fonts, which is quicker than sending them.
        return Renderer, self._arguments

    def describe(self) -> str:
        chinese = sum(font.is_chinese for font in self.fonts)
        text = f"rendered from {chinese} Chinese and {len(self.fonts) - chinese} Latin fonts"
        total = sum(self._config.looks.values())
        text += "; looks: " + ", ".join(
            f"{name} {weight / total:.0%}" for name, weight in self._config.looks.items()
        )
        if self.undrawable:
            text += f"; no font has {len(self.undrawable)} characters: {''.join(self.undrawable[:20])!r}"
        return text

    def drawable(self, texts: Iterable[str]) -> list[str]:
        """The different ones among `texts` that are short enough, and that the fonts can show."""
        short = (text for text in dict.fromkeys(texts) if len(text) <= self._config.max_length)
        return list(filter(self._drawable.issuperset, short))

    def line(self, rng: Random, mode: str = "L", text: str | None = None) -> Line:
        config = self._config
        name = rng.choices(list(config.looks), list(config.looks.values()))[0]
        style = STYLES[name]
        if text is None:
            figures = _FIGURES.get(name) if name != "cell" or rng.random() < 0.75 else None
            text = "" if rng.random() < config.blank else self._text.draw(rng, figures)
            if rng.random() < config.misprints and not config.patterns:
                text = self._look_alikes.misprinted(text, rng)
        if text:
            converts = rng.random() < config.traditional
            shown, label = self._traditional(text, rng) if converts else (text, text)
            if label != text and config.patterns:  # A pattern's text keeps its spelling.
                shown = label = text
            is_column = len(text) > 1 and is_han(text[0]) and not text[-1].isascii()
            vertical = rng.random() < config.vertical and is_column
            traditional = converts or not traditional_only().isdisjoint(shown)
            ink = self._typesetters[name].set(shown, rng, vertical, traditional)
            coverage, centres, em = crop(ink, shown, style, self._em, self._height, rng)
        else:
            label, (coverage, centres, em) = "", blank_crop(self._height, rng)
        pixels, contrast = paint(coverage, style, self._backgrounds, mode, rng)
        if rng.random() < style.stamped:
            pixels = stamp(pixels, self.fonts[0], rng)
        return Line(damage(pixels, contrast, em, style, rng), label, centres)

    def _can_draw(self, char: str) -> bool:
        return char == " " or any(font.has(char) for font in self.fonts)
