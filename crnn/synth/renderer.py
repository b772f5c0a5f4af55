"""A labelled line from a random generator."""

from collections.abc import Sequence
from functools import cache
from random import Random
from typing import Any, NamedTuple

import numpy as np
from opencc import OpenCC
from PIL import Image

from crnn.alphabet import Alphabet
from crnn.errors import CrnnError
from crnn.synth.camera import crop
from crnn.synth.config import SynthConfig
from crnn.synth.damage import damage
from crnn.synth.fonts import find_faces
from crnn.synth.layout import Typesetter
from crnn.synth.looks import LOOKS
from crnn.synth.paint import paint
from crnn.synth.text import TextSampler, is_han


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
        self._config, self._alphabet, self._height = config, alphabet, height
        self._em = height * 9 // 8
        self.faces = find_faces(config.fonts, self._em)
        chars = [char for char in dict.fromkeys(alphabet.chars) if len(char) == 1]
        drawable = [char for char in chars if char == " " or (not char.isspace() and self._can_draw(char))]
        self.undrawable = sorted(set(chars) - set(drawable))
        if not set(drawable) - {" "}:
            raise CrnnError("synth.fonts: no font has any character of the alphabet; add 'bundled'")
        self._text = TextSampler(config, drawable, focus)
        self._typesetters = {name: Typesetter(self.faces, LOOKS[name]) for name in config.looks}

    def __reduce__(self) -> tuple[Any, ...]:
        # Spawned workers reopen the fonts, which is quicker than sending them.
        return Renderer, self._arguments

    def describe(self) -> str:
        chinese = sum(face.is_chinese for face in self.faces)
        text = f"rendered from {chinese} Chinese and {len(self.faces) - chinese} Latin faces"
        if self.undrawable:
            text += f"; no font has {len(self.undrawable)} characters: {''.join(self.undrawable[:20])!r}"
        return text

    def text(self, rng: Random) -> str:
        return "" if rng.random() < self._config.blank else self._text.draw(rng)

    def line(self, rng: Random, mode: str = "L") -> Line:
        config = self._config
        name = rng.choices(list(config.looks), list(config.looks.values()))[0]
        look = LOOKS[name]
        text = self.text(rng)
        if text:
            vertical = (
                rng.random() < config.vertical and len(text) > 1 and is_han(text[0]) and is_han(text[-1])
            )
            shown = self._in_traditional(text) if rng.random() < config.traditional else text
            ink = self._typesetters[name].set(shown, rng, vertical)
            coverage, centres = crop(ink, look, self._em, self._height, rng)
        else:
            coverage = Image.new("L", (round(self._height * rng.uniform(0.5, 8)), self._height))
            centres = np.zeros(0)
        pixels, contrast = paint(coverage, look, mode, rng)
        return Line(damage(pixels, contrast, look, rng), text, centres)

    def _can_draw(self, char: str) -> bool:
        return any(face.has(char) for face in self.faces)

    def _in_traditional(self, text: str) -> str:
        """Traditional forms that the alphabet lacks are drawn under their simplified labels."""
        converted = _to_traditional().convert(text)
        if len(converted) != len(text):
            return text
        return "".join(
            new if new not in self._alphabet and self._can_draw(new) else old
            for old, new in zip(text, converted, strict=True)
        )


@cache
def _to_traditional() -> OpenCC:
    return OpenCC("s2tw")
