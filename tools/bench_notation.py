"""Lines exact on notation, curves, cells and look-alike words, in fonts that the bundled model never saw.

    python tools/bench_notation.py [--checkpoint FILE] [--lm none]

The lines are drawn here, not by crnn's renderer, with the held-out fonts of tools/gather_material.py.
Spaces count, and scripts are not folded.
"""

import argparse
from collections.abc import Callable
from pathlib import Path
from random import Random

import numpy as np
from fontTools.ttLib import TTFont
from PIL import Image, ImageDraw, ImageFont, ImageOps

from crnn import Recognizer
from crnn.alphabet import converter, is_han
from crnn.files.paths import package_folder

RAISED, LOWERED = "⁰¹²³⁴⁵⁶⁷⁸⁹", "₀₁₂₃₄₅₆₇₈₉"
FORMULAS = "H₂O CO₂ H₂SO₄ CaCO₃ Fe₂O₃ NH₃ KMnO₄ C₆H₁₂O₆ Na₂CO₃ CH₄ SiO₂ Al₂O₃ HNO₃ P₂O₅ C₂H₅OH MgCl₂"
SYLLABLES = (
    "nǐ hǎo zhōng guó xué shēng lǎo shī péng yǒu míng tiān xià yǔ lǜ sè nǚ ér huā duǒ kuài lè dōng běi "
    "jīn nián wǒ chī fàn hē shuǐ qù kàn diàn yǐng yuè liàng tài yáng fēi jī hú biān yī fú"
)
LOOK_ALIKES = [
    "土士",
    "未末",
    "己已",
    "日曰",
    "人入",
    "大太",
    "王玉",
    "午牛",
    "辛幸",
    "今令",
    "天夭",
    "干千",
    "刀力",
    "兔免",
]

Case = tuple[Image.Image, str]


class Cases:
    def __init__(self, fonts: Path, seed: int) -> None:
        self._rng, files = Random(seed), sorted(fonts.iterdir())
        self._chinese = [file for file in files if file.name.startswith("ipaex")]
        self._latin = [file for file in files if file not in self._chinese]
        self._drawable = set(map(chr, TTFont(self._chinese[0]).getBestCmap()))
        rows = (package_folder("jieba") / "dict.txt").read_text(encoding="utf-8").splitlines()
        common = (word for word, count, _ in map(str.split, rows) if int(count) > 500 and len(word) > 1)
        self._words = [word for word in common if self._drawable.issuperset(word) and all(map(is_han, word))]

    def kinds(self) -> dict[str, Callable[[], Case]]:
        pick, number = self._rng.choice, self._rng.randint
        return {
            "exponents": lambda: self._typed(f"{self._text(2)}{number(10, 99) / 10}×10{pick(RAISED[2:])}"),
            "subscripts": lambda: self._typed(self._text(1) + pick(FORMULAS.split()) + self._text(1)),
            "pinyin": lambda: self._typed(" ".join(self._rng.sample(SYLLABLES.split(), 4))),
            "curved": self._curved,
            "numbers in cells": self._cell,
            "near-words": self._near_word,
            "mixed scripts": self._mixed,
        }

    def _text(self, words: int) -> str:
        return "".join(self._rng.choices(self._words, k=words))

    def _typed(self, text: str, size: int = 0) -> Case:
        size, is_made = size or self._rng.randint(26, 44), self._rng.random() < 0.5
        chinese, latin = (
            ImageFont.truetype(self._rng.choice(files), size) for files in (self._chinese, self._latin)
        )
        ink, x = Image.new("L", (size * (len(text) + 2), 3 * size)), float(size)
        for char in text:
            font, y = chinese if is_han(char) else latin, 2.0 * size
            if is_made and char in RAISED + LOWERED:  # As a word processor sets it.
                font, y = latin.font_variant(size=0.62 * size), y + size * (-0.36 if char in RAISED else 0.14)
                char = str((RAISED + LOWERED).index(char) % 10)
            ImageDraw.Draw(ink).text((x, y), char, 255, font, "ls")
            x += font.getlength(char)
        return _cropped(ink, size // 7), text

    def _curved(self) -> Case:
        text, size = self._text(5), self._rng.randint(28, 40)
        font = ImageFont.truetype(self._rng.choice(self._chinese), size)
        sweep = np.radians(self._rng.uniform(40, 90)) * self._rng.choice((1, 1, -1))
        radius, side = 1.05 * size * len(text) / sweep, size * (len(text) + 4)
        ink = Image.new("L", (side, side))
        for char, angle in zip(text, np.linspace(-sweep / 2, sweep / 2, len(text)), strict=True):
            tile = Image.new("L", (2 * size, 2 * size))
            ImageDraw.Draw(tile).text((size, size), char, 255, font, "mm")
            place = np.array((np.sin(angle), 1 - np.cos(angle))) * radius + side / 2 - size
            ink.paste(
                255, tuple(place.astype(int)), tile.rotate(-np.degrees(angle), Image.Resampling.BICUBIC)
            )
        return _cropped(ink, size // 7), text

    def _cell(self) -> Case:
        rng = self._rng
        text = rng.choice(("", "", "-")) + str(rng.randrange(10 ** rng.randint(1, 3)))
        number = self._typed(text, rng.randint(14, 24))[0]
        cell = Image.new("L", (rng.randint(100, 200), number.height + rng.randint(6, 20)), 255)
        cell.paste(
            number, (rng.randint(4, cell.width - number.width - 4), (cell.height - number.height) // 2)
        )
        if rng.random() < 0.5:
            ImageDraw.Draw(cell).line((0, cell.height - 2, cell.width, cell.height - 2), 0)
        return cell, text

    def _near_word(self) -> Case:
        while True:
            (old, new), word = self._rng.sample(self._rng.choice(LOOK_ALIKES), 2), self._text(1)
            if old in word:
                return self._typed(self._text(1) + word.replace(old, new, 1))

    def _mixed(self) -> Case:
        while True:
            first, second = self._text(3), self._text(3)
            changed = converter("s2tw").convert(second)
            if (
                changed != second
                and first != converter("s2tw").convert(first)
                and self._drawable.issuperset(changed)
            ):
                return self._typed(first + changed, self._rng.randint(18, 30))


def _cropped(ink: Image.Image, margin: int) -> Image.Image:
    return ImageOps.invert(ImageOps.expand(ink.crop(ink.getbbox()), margin))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--checkpoint", default="pretrained")
    parser.add_argument("--fonts", type=Path, default=Path("runs/material/held-out"))
    parser.add_argument("--count", type=int, default=200)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--lm")
    args = parser.parse_args()
    recognizer = Recognizer.load(args.checkpoint, lm=args.lm)
    print("| kind | exact | some misses |\n| --- | --- | --- |")
    for kind, make in Cases(args.fonts, args.seed).kinds().items():
        images, labels = zip(*(make() for _ in range(args.count)), strict=True)
        pairs = zip(labels, recognizer.read(images), strict=True)
        misses = [f"{label} as {reading.text}" for label, reading in pairs if reading.text != label]
        print(f"| {kind} | {1 - len(misses) / args.count:.1%} | {'; '.join(misses[:3])} |", flush=True)


if __name__ == "__main__":
    main()
