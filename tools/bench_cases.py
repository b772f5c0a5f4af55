"""Lines exact on awkward kinds of print and crop. They are drawn here, not by crnn's renderer.

    python tools/bench_cases.py [--checkpoint FILE] [--no-second-look]

It needs the fonts of tools/gather_material.py.
"""

import argparse
from collections.abc import Callable
from pathlib import Path
from random import Random

import numpy as np
from PIL import Image, ImageChops, ImageDraw, ImageFilter, ImageFont, ImageOps

from crnn import Recognizer

SUBJECTS = [
    "学校",
    "本公司",
    "物业部门",
    "这家医院",
    "我们班",
    "当地政府",
    "维修人员",
    "顾客",
    "乘客",
    "所有员工",
]
ACTS = [
    "将于下周举办运动会",
    "已经收到您的申请",
    "需要提前办理手续",
    "每天早上八点开门",
    "不得带走任何资料",
    "正在检查消防设备",
]
ACTS += ["请保管好随身物品", "应当按时缴纳费用", "欢迎大家提出建议", "决定调整营业时间"]
WORDS = [
    "the",
    "will",
    "all",
    "small",
    "bill",
    "follow",
    "well",
    "call",
    "list",
    "in",
    "it",
    "is",
    "a",
    "please",
    "fill",
    "this",
    "form",
    "before",
    "you",
    "leave",
    "today",
]
MENUS = ["Save As", "Log Out", "New Folder", "Select All", "Page Setup", "Full Screen", "Install Now"]
CHINESE = ["NotoSansCJK-Regular.ttc", "NotoSansCJK-Bold.ttc", "NotoSerifCJK-Regular.ttc", "ukai.ttc"]
LATIN = [
    "LiberationSans-Regular.ttf",
    "LiberationSans-Bold.ttf",
    "LiberationMono-Regular.ttf",
    "DejaVuSerif.ttf",
]

Case = tuple[Image.Image, str]


class Cases:
    def __init__(self, fonts: Path, seed: int) -> None:
        self._fonts, self._rng = fonts, Random(seed)

    def kinds(self) -> dict[str, Callable[[], Case]]:
        pick, number = self._rng.choice, self._rng.randint
        return {
            "loose crop, 0.5": lambda: self._sentence(margin=0.5),
            "loose crop, 1": lambda: self._sentence(margin=1),
            "loose crop, 2": lambda: self._sentence(margin=2),
            "wide margins": lambda: self._changed(lambda image: ImageOps.expand(image, (400, 0), "white")),
            "tilted": lambda: self._changed(
                lambda image: _turned(image, pick((-1, 1)) * self._rng.uniform(3, 6))
            ),
            "upside down": lambda: self._changed(lambda image: _turned(image, 180)),
            "sideways": lambda: self._changed(lambda image: _turned(image, pick((90, 270)))),
            "column on its side": self._column,
            "blank": self._blank,
            "black border": lambda: self._changed(
                lambda image: ImageOps.expand(image, number(3, 9), "black")
            ),
            "stamp": lambda: self._changed(self._stamped),
            "dot matrix": lambda: self._typed(self._date(), ["Doto_400Regular.ttf", "Doto_600SemiBold.ttf"]),
            "seven segments": lambda: self._typed(
                f"{number(10, 9999)}{pick(('', '.5', '.08'))}",
                ["DSEG7Classic-Regular.ttf", "DSEG7Modern-Bold.ttf"],
            ),
            "underscores": lambda: self._typed(
                "_".join(self._rng.sample([*WORDS, "02", "MAX"], number(2, 3))), LATIN
            ),
            "English spaces": lambda: self._typed(" ".join(self._rng.sample(WORDS, 7)), LATIN),
            "mixed spaces": lambda: self._typed(
                f"{pick(('点击', '打开'))}{pick(MENUS)}{pick(('菜单', '即可'))}", CHINESE
            ),
            "units": lambda: self._typed(
                pick(("温度{}℃", "面积{}m²", "容量{}m³", "浓度{}μg/L", "误差±{}%", "电阻{}Ω")).format(
                    number(2, 99)
                ),
                CHINESE[:3],
            ),
            "currency": lambda: self._typed(f"{pick('¥$€£')}{number(100, 999999) / 100:,.2f}", LATIN),
            "Roman numerals": lambda: self._typed(
                pick(("附表{}", "{}级风险", "{}类医疗器械", "第{}部分")).format(pick("ⅠⅡⅢⅣⅤⅥ")), CHINESE[:3]
            ),
            "loose, on grainy paper": lambda: self._changed(self._grainy, 2),
            "loose, with specks": lambda: self._changed(self._specked, 2),
            "loose, in a ruled box": lambda: self._changed(lambda image: ImageOps.expand(image, 2), 2),
            "loose, with print from overleaf": lambda: self._changed(self._showing_through, 2),
        }

    def _typed(self, text: str, fonts: list[str], margin: float = 0.15) -> Case:
        name, size = self._rng.choice(fonts), self._rng.randint(28, 44)
        font = ImageFont.truetype(self._fonts / name, size, index=2 * name.startswith("Noto"))
        left, top, right, bottom = ImageDraw.Draw(Image.new("L", (1, 1))).textbbox((0, 0), text, font)
        room = round(margin * size)
        image = Image.new("RGB", (int(right - left) + 2 * room, int(bottom - top) + 2 * room), "white")
        ImageDraw.Draw(image).text((room - left, room - top), text, "black", font)
        return image, text

    def _sentence(self, margin: float = 0.15) -> Case:
        return self._typed(self._rng.choice(SUBJECTS) + self._rng.choice(ACTS), CHINESE, margin)

    def _changed(self, change: Callable[[Image.Image], Image.Image], margin: float = 0.15) -> Case:
        image, text = self._sentence(margin)
        return change(image), text

    def _column(self) -> Case:
        text = self._sentence()[1]
        return _turned(self._typed("\n".join(text), CHINESE)[0], 90), text

    def _date(self) -> str:
        parts = (self._rng.randint(2020, 2030), self._rng.randint(1, 12), self._rng.randint(1, 28))
        return self._rng.choice(("-", "/", "", ":")).join(f"{part:02}" for part in parts)

    def _blank(self) -> Case:
        rng = self._rng
        size, noise = (rng.randint(100, 400), rng.randint(32, 60)), np.random.default_rng(rng.getrandbits(32))
        shades = np.linspace(rng.randint(170, 250), rng.randint(200, 250), size[0])
        image = Image.fromarray(
            noise.normal(shades, rng.uniform(0, 4), size[::-1]).clip(0, 255).astype(np.uint8)
        )
        for _ in range(rng.choice((0, 3, 12))):
            x, y = rng.randrange(size[0]), rng.randrange(size[1])
            ImageDraw.Draw(image).ellipse(
                (x, y, x + rng.randint(1, 3), y + rng.randint(1, 3)), rng.randint(0, 120)
            )
        return ImageOps.expand(image, rng.choice((0, 0, 2)), 0), ""

    def _grainy(self, image: Image.Image) -> Image.Image:
        shades = np.asarray(image.convert("L")) * self._rng.uniform(0.8, 1)
        noisy = np.random.default_rng(self._rng.getrandbits(32)).normal(shades, self._rng.uniform(1, 12))
        return Image.fromarray(noisy.clip(0, 255).astype(np.uint8))

    def _specked(self, image: Image.Image) -> Image.Image:
        for _ in range(self._rng.choice((1, 3, 30))):
            x, y = map(self._rng.randrange, image.size)
            ImageDraw.Draw(image).ellipse((x, y, x + 2, y + 2), "dimgrey")
        return image

    def _showing_through(self, image: Image.Image) -> Image.Image:
        back = ImageChops.offset(ImageOps.mirror(image), 0, self._rng.randrange(image.height))
        both = ImageChops.multiply(image, back.filter(ImageFilter.GaussianBlur(1.5)))
        return Image.blend(image, both, self._rng.uniform(0.08, 0.25))

    def _stamped(self, image: Image.Image) -> Image.Image:
        side, red = 3 * image.height, (230, 30, 40)
        seal = Image.new("RGB", (side, side), "white")
        font = ImageFont.truetype(self._fonts / CHINESE[2], side // 6, index=2)
        for char in "东方机械制造厂公章":
            ImageDraw.Draw(seal).text((side / 2, side / 14), char, red, font, "mt")
            seal = seal.rotate(28, Image.Resampling.BICUBIC, fillcolor="white")
        seal = seal.rotate(-140, Image.Resampling.BICUBIC, fillcolor="white")
        ImageDraw.Draw(seal).ellipse((0, 0, side - 1, side - 1), outline=red, width=4)
        ImageDraw.Draw(seal).text((side / 2, side / 2), "★", red, font.font_variant(size=side // 3), "mm")
        layer = Image.new("RGB", image.size, "white")
        layer.paste(
            seal, (self._rng.randint(0, image.width - side), -self._rng.randint(0, side - image.height))
        )
        return ImageChops.multiply(image, layer)


def _turned(image: Image.Image, degrees: float) -> Image.Image:
    return image.rotate(degrees, Image.Resampling.BICUBIC, expand=True, fillcolor="white")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--checkpoint", default="pretrained")
    parser.add_argument("--fonts", type=Path, default=Path("runs/material/fonts"))
    parser.add_argument("--count", type=int, default=100)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--no-second-look", action="store_true")
    args = parser.parse_args()
    recognizer = Recognizer.load(args.checkpoint, second_look=not args.no_second_look)
    print("| kind | exact | a miss |\n| --- | --- | --- |")
    for kind, make in Cases(args.fonts, args.seed).kinds().items():
        images, labels = zip(*(make() for _ in range(args.count)), strict=True)
        pairs = zip(labels, recognizer.read(images), strict=True)
        misses = [f"{label} as {reading.text}" for label, reading in pairs if reading.text != label]
        print(f"| {kind} | {1 - len(misses) / args.count:.0%} | {misses[0] if misses else ''} |", flush=True)


if __name__ == "__main__":
    main()
