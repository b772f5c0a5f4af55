"""Seven-segment and dot-matrix glyphs, drawn afresh in some style for each line."""

from random import Random

import numpy as np
from PIL import Image, ImageDraw

from crnn.synth.glyphs import Glyph

_FINE = 3  # Shapes are drawn this many times too large, for soft edges.
# The lit segments, a to g, with the forms that makers differ in.
_SEGMENTS = {
    "0": ["abcdef"], "1": ["bc"], "2": ["abdeg"], "3": ["abcdg"], "4": ["bcfg"], "5": ["acdfg"],
    "6": ["acdefg", "acdefg", "cdefg"], "7": ["abc", "abcf"], "8": ["abcdefg"],
    "9": ["abcdfg", "abcdfg", "abcfg"], "-": ["g"], ".": [""], ":": [""],
}  # fmt: skip
# Each segment's ends, in a cell that is 1 wide and 2 high.
_ENDS = {
    "a": (0, 0, 1, 0), "b": (1, 0, 1, 1), "c": (1, 1, 1, 2), "d": (0, 2, 1, 2),
    "e": (0, 1, 0, 2), "f": (0, 0, 0, 1), "g": (0, 1, 1, 1),
}  # fmt: skip
# Seven rows of five dots; a row is one digit in base 32.
_DOTS = {
    "0": "ehhhhhe ehjlphe", "1": "4c4444e 4ck444v", "2": "eh1248v eh1eggv", "3": "v2421he eh161he",
    "4": "26aiv22", "5": "vgu11he", "6": "68guhhe ehguhhe", "7": "v124888 v112444", "8": "ehhehhe",
    "9": "ehhf12c ehhf1he", "A": "ehhvhhh 4ahhvhh", "B": "uhhuhhu", "C": "ehggghe", "D": "sihhhis uhhhhhu",
    "E": "vgguggv", "F": "vgguggg", "G": "ehgnhhf", "H": "hhhvhhh", "I": "e44444e", "J": "72222ic",
    "K": "hikokih", "L": "ggggggv", "M": "hrllhhh", "N": "hhpljhh", "O": "ehhhhhe", "P": "uhhuggg",
    "Q": "ehhhlid", "R": "uhhukih", "S": "fgge11u", "T": "v444444", "U": "hhhhhhe", "V": "hhhhha4",
    "W": "hhhllla", "X": "hha4ahh", "Y": "hha4444", "Z": "v1248gv", "-": "000v000 000e000",
    "/": "01248g0 11248gg", ":": "0cc0cc0 0040400", ".": "00000cc 0000004",
}  # fmt: skip


def fits_segments(text: str) -> bool:
    return set(text) - {" "} <= _SEGMENTS.keys()


def display_glyphs(text: str, em: int, rng: Random) -> list[Glyph | None] | None:
    """None where no display can show the text."""
    chars = sorted(set(text) - {" "})
    if fits_segments(text) and rng.random() < 0.5:
        glyphs = _segments(chars, em, rng)
    elif set(chars) <= _DOTS.keys():
        glyphs = _dots(chars, em, rng)
    else:
        return None
    return [glyphs.get(char) for char in text]


def _segments(chars: list[str], em: int, rng: Random) -> dict[str, Glyph]:
    height = em * _FINE
    half, width = height * rng.uniform(0.025, 0.075), height * rng.uniform(0.42, 0.62)
    gap, spacing = half * rng.uniform(0.1, 0.8), height * rng.uniform(0.1, 0.3)
    unlit, point = rng.choice((0, 0, rng.randint(10, 45))), rng.choice((0, 0.4, 1)) * width * 0.5
    glyphs = {}
    for char in chars:
        is_mark = char in ".:"
        tile = Image.new("L", (round(2.4 * half if is_mark else width), height))
        draw, lit = ImageDraw.Draw(tile), rng.choice(_SEGMENTS[char])
        for y in {".": (height - 1.2 * half,), ":": (0.3 * height, 0.7 * height)}.get(char, ()):
            draw.ellipse((0, y - 1.2 * half, 2.4 * half, y + 1.2 * half), 255)
        for name, ends in {} if is_mark else _ENDS.items():
            start, end = np.reshape(ends, (2, 2)) * (width - 2 * half, height / 2 - half) + half
            along = np.sign(end - start)
            start, end, side = start + along * gap, end - along * gap, along[::-1] * half
            near, far = start + along * half, end - along * half
            corners = (start, near + side, far + side, end, far - side, near - side)
            draw.polygon(np.ravel(corners).tolist(), 255 if name in lit else unlit)
        advance = max(point, 0.4 * width * (char == ":")) if is_mark else width + spacing
        left = (advance - spacing - tile.width) / 2 if is_mark else 0
        glyphs[char] = Glyph(np.asarray(tile.reduce(_FINE)), round(left / _FINE), -em // 2, advance / _FINE)
    return glyphs


def _dots(chars: list[str], em: int, rng: Random) -> dict[str, Glyph]:
    down = em * _FINE / 7
    across, fill, spacing = down * rng.uniform(0.7, 1.1), rng.uniform(0.5, 1.2), rng.choice((6, 6, 7))
    is_round, stray = rng.random() < 0.8, rng.choice((0, 0, 0.12)) * down
    glyphs = {}
    for char in chars:
        tile = Image.new("L", (round(5 * across), em * _FINE))
        draw = ImageDraw.Draw(tile)
        rows = [f"{int(row, 32):05b}" for row in rng.choice(_DOTS[char].split())]
        for row, column in np.argwhere(np.array([*map(list, rows)]) == "1").tolist():
            x, y = (column + 0.5) * across + rng.gauss(0, stray), (row + 0.5) * down + rng.gauss(0, stray)
            reach = fill * min(across, down) / 2
            (draw.ellipse if is_round else draw.rectangle)((x - reach, y - reach, x + reach, y + reach), 255)
        glyphs[char] = Glyph(np.asarray(tile.reduce(_FINE)), 0, -em // 2, spacing * across / _FINE)
    return glyphs
