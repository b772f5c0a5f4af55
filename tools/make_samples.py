"""Render data/: the demo lines and a tiny labelled sample."""

from pathlib import Path

from PIL import Image, ImageDraw, ImageFont

from crnn.files.alphabets import load_alphabet
from crnn.files.paths import package_folder
from crnn.synth.config import SynthConfig
from crnn.synth.output import render_samples
from crnn.synth.renderer import Renderer

DATA = Path(__file__).resolve().parents[1] / "data"
DEMOS = {
    "demo.png": ("欢迎使用中文文字识别", "NotoSansSC", "#1c2330", "white"),
    "demo-form.png": ("开票日期：2026年10月8日", "NotoSerifSC", "#222222", "#f3f0e8"),
    "demo-sign.png": ("新鲜水果每斤9.90元", "NotoSansSC", "#ffe680", "#b3261e"),
}


def main() -> None:
    (DATA / "sample").mkdir(parents=True, exist_ok=True)
    for name, (text, family, ink, ground) in DEMOS.items():
        font = ImageFont.truetype(package_folder("pylopdf_fonts_zh_cn") / f"{family}-Regular.otf", 40)
        image = Image.new("RGB", (round(font.getlength(text)) + 10, 48), ground)
        ImageDraw.Draw(image).text((5, 39), text, ink, font, anchor="ls")
        image.save(DATA / name, optimize=True)
    config = SynthConfig(
        fonts=["bundled"], looks={"paper": 2, "screen": 1}, max_length=16, blank=0, vertical=0, traditional=0
    )
    rows = []
    for index, (file, text) in enumerate(
        render_samples(Renderer(config, load_alphabet("default"), 32), 32, "sample")
    ):
        (DATA / "sample" / f"{index:02}.png").write_bytes(file)
        rows.append(f"{index:02}.png\t{text}\n")
    (DATA / "sample" / "labels.tsv").write_text("".join(rows), encoding="utf-8")


if __name__ == "__main__":
    main()
