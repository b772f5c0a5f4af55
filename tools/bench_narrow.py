"""Fine-tuning on a narrow, unfamiliar domain: camera-like codes in a font that the model never saw.

The lines are drawn here, not by crnn's renderer. OCR-A (Debian's fonts-ocr-a) is a suitable font.
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np
from _runs import accuracy, crnn
from PIL import Image, ImageDraw, ImageFilter, ImageFont

LETTERS, DIGITS = list("ABCDEFGHJKLMNPRSTUVWXYZ"), list("0123456789")


def photograph(text: str, font: ImageFont.FreeTypeFont, rng: np.random.Generator) -> Image.Image:
    """Dot-printed ink on a stained background, seen askew and out of focus."""
    width, height = round(font.getlength(text)) + 80, 140
    ink = Image.new("L", (width, height))
    ImageDraw.Draw(ink).text((40, 70), text, 255, font, anchor="lm", stroke_width=1)
    y, x = np.mgrid[:height, :width]
    dots = np.hypot(x % 7 - 3, y % 7 - 3) < rng.uniform(2.2, 3.4)
    ink = Image.fromarray(np.asarray(ink) * dots)
    corners = np.array([22, 32, 22, 108, width - 22, 108, width - 22, 32]) + rng.uniform(-11, 11, 8)
    size = (round((width - 44) * rng.uniform(0.8, 1.1)), 76)
    ink = ink.transform(size, Image.Transform.QUAD, corners.tolist(), Image.Resampling.BILINEAR)
    stains = Image.fromarray(rng.normal(170, 22, (3, 12)).astype(np.float32)).resize(
        size, Image.Resampling.BICUBIC
    )
    pixels = np.asarray(stains) * (1 - np.asarray(ink) / 255 * rng.uniform(0.6, 0.95))
    image = Image.fromarray(pixels.clip(0, 255).astype(np.uint8)).filter(
        ImageFilter.GaussianBlur(rng.uniform(1.5, 3.2))
    )
    small = np.asarray(image.reduce(3))
    return Image.fromarray(
        (small + rng.normal(0, rng.uniform(2, 6), small.shape)).clip(0, 255).astype(np.uint8)
    )


def write_set(folder: Path, count: int, font: ImageFont.FreeTypeFont, seed: int) -> Path:
    rng, rows = np.random.default_rng(seed), []
    folder.mkdir(parents=True)
    for index in range(count):
        parts = (rng.choice(LETTERS, 2), rng.choice(DIGITS, 4), ["-"], rng.choice(LETTERS + DIGITS, 3))
        text = "".join(char for part in parts for char in part)
        photograph(text, font, rng).save(folder / f"{index}.jpg", quality=int(rng.integers(50, 85)))
        rows.append(f"{index}.jpg\t{text}\n")
    (folder / "labels.tsv").write_text("".join(rows), encoding="utf-8")
    return folder / "labels.tsv"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("font", type=Path)
    parser.add_argument("--minutes", type=float, default=3)
    parser.add_argument("--also", type=Path, help="a general set, to see what is forgotten")
    parser.add_argument("--checkpoint", default="pretrained")
    parser.add_argument("overrides", nargs="*", metavar="KEY=VALUE")
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_intermixed_args()
    font = ImageFont.truetype(args.font, 64)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        train, test = (
            write_set(folder / "train", 500, font, 2 * args.seed),
            write_set(folder / "test", 1000, font, 2 * args.seed + 1),
        )
        sets = [test, args.also] if args.also else [test]
        print("before:", *(f"{accuracy(each, args.checkpoint):.1%}" for each in sets), flush=True)
        crnn(
            "train",
            "--finetune",
            args.checkpoint,
            f"data.train={train}",
            f"train.minutes={args.minutes}",
            f"output={folder / 'run'}",
            *args.overrides,
        )
        crnn("export", tuned := folder / "tuned.onnx", "--checkpoint", folder / "run")
        print("after: ", *(f"{accuracy(each, tuned):.1%}" for each in sets))


if __name__ == "__main__":
    main()
