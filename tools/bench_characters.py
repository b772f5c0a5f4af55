"""--add-characters, scored on names drawn here in a font that the run does not have."""

import argparse
import os
import re
from pathlib import Path
from random import Random

import numpy as np
from _runs import crnn
from PIL import Image, ImageDraw, ImageFilter, ImageFont

from crnn import Recognizer

SURNAMES, GIVEN = "王李张刘陈杨黄赵吴周徐孙马朱胡郭何林", "伟芳娜敏静丽强磊军洋勇艳杰娟涛明超秀霞平刚华文"


def names_with(chars: str, fonts: list[Path], count: int) -> list[tuple[str, Image.Image]]:
    rng, names = Random(0), []
    for index in range(count):
        given = [chars[index % len(chars)], *rng.choices(GIVEN, k=rng.randint(0, 1))]
        name = rng.choice(SURNAMES) + "".join(rng.sample(given, len(given)))
        font = ImageFont.truetype(rng.choice(fonts), size := rng.randint(24, 40))
        image = Image.new("L", (size * len(name) + 12, size * 5 // 4), rng.randint(200, 255))
        ImageDraw.Draw(image).text((6, image.height / 2), name, rng.randint(0, 70), font, anchor="lm")
        pixels = np.asarray(image.filter(ImageFilter.GaussianBlur(rng.uniform(0.2, 0.8))))
        noise = np.random.default_rng(index).normal(0, 4, pixels.shape)
        names.append((name, Image.fromarray((pixels + noise).clip(0, 255).astype(np.uint8))))
    return names


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run", type=Path, help="a new folder")
    parser.add_argument("characters")
    parser.add_argument("--font", type=Path, action="append", required=True, help="it must have them all")
    parser.add_argument("--steps", type=int, default=300)
    parser.add_argument("overrides", nargs="*", metavar="KEY=VALUE")
    args = parser.parse_intermixed_args()
    words = ["synth.fonts=bundled", f"train.steps={args.steps}", f"output={args.run}", *args.overrides]
    crnn("train", "--add-characters", args.characters, *words)
    print(f"{sum(os.times()[2:4]) / 60:.1f} minutes of CPU time")
    groups = (args.run / "characters" / "look-alikes-of.txt").read_text(encoding="utf-8")
    look_alikes = "".join(re.findall(r"\t(.*)", groups))
    sets = {"new": args.characters, "look-alikes": look_alikes, "common": GIVEN}
    for model in ("pretrained", args.run):
        recognizer = Recognizer.load(model)
        for title, chars in sets.items():
            names, images = zip(*names_with(chars, args.font, 400), strict=True)
            pairs = zip(names, recognizer.read(images), strict=True)
            wrong = [f"{name}>{reading.text}" for name, reading in pairs if reading.text != name]
            print(f"{model}, {title}: {1 - len(wrong) / len(names):.1%} exact", *wrong[:8])


if __name__ == "__main__":
    main()
