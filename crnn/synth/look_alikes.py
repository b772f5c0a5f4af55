"""Characters that differ by a stroke or so, found by comparing their glyphs."""

from collections.abc import Sequence
from functools import lru_cache
from random import Random

import numpy as np
from PIL import Image

from crnn.files.alphabets import gb2312_hanzi
from crnn.synth.glyphs import Face, glyph

_SIDE = 10  # Pixels. A coarse picture forgives strokes that have only moved.
_KEPT = 6


class LookAlikes:
    """Among those of `chars` that are in everyday use."""

    def __init__(self, faces: Sequence[Face], chars: Sequence[str]) -> None:
        face = min(faces, key=lambda face: (not face.has("这国个"), "Noto Sans" not in face.family))
        found = {char: glyph(face, char) for char in sorted(set(chars) & set(gb2312_hanzi(level=2)))}
        masks = {char: each.mask for char, each in found.items() if each}
        self._chars, self._places = list(masks), {char: place for place, char in enumerate(masks)}
        pictures = [Image.fromarray(mask).resize((_SIDE, _SIDE)) for mask in masks.values()]
        vectors = np.array(pictures, np.float32).reshape(-1, _SIDE**2)
        vectors -= vectors.mean(1, keepdims=True)
        self._vectors = vectors / (np.linalg.norm(vectors, axis=1, keepdims=True) + 1)
        self.of = lru_cache(None)(self._of)

    def _of(self, char: str) -> list[str]:
        likeness = self._vectors @ self._vectors[self._places[char]]
        return [
            self._chars[place] for place in np.argsort(-likeness)[: _KEPT + 1] if self._chars[place] != char
        ]

    def misprinted(self, text: str, rng: Random) -> str:
        places = [place for place, char in enumerate(text) if char in self._places]
        if not places or len(self._chars) < 2:
            return text
        place = rng.choice(places)
        return text[:place] + rng.choice(self.of(text[place])) + text[place + 1 :]
