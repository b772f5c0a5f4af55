"""Draws docs/images/ocr.png: a page with the paragraphs that crnn finds, beside their text.

python tools/draw_ocr_picture.py [DETECTOR]
"""

import sys
from pathlib import Path
from random import Random

from page_layouts import Sheet, font
from PIL import Image, ImageDraw

from crnn import PageReader

_BLUE = (20, 100, 220)
_LEFT = "自下月一日起，市图书馆每天早上八点开门，晚上九点关门。周末照常开放，法定节假日的安排另行通知。"
_RIGHT = "每位读者一次可以借十本书，期限延长到三十天。到期以前，可以在网上续借一次，不收任何费用。"

sheet = Sheet(Random(0), 800, 560)
sheet.font, sheet.size, sheet.leading, sheet.left, sheet.right = "Serif", 24, 1.6, 50, 750
sheet.put("图书馆延长开放时间", 50, 40, 700, 40, align=0.5)
sheet.put(_LEFT, 50, 125, 320, first=48)
sheet.put(_RIGHT, 430, 125, 320, first=48)
sheet.y = 330
sheet.table(
    [["阅览室", "开门", "座位"], ["少儿室", "9:00", "80"], ["自习室", "8:00", "240"]], [1, 1, 1], "grid"
)
scan = sheet.image().point(lambda level: 248 if level > 235 else level).convert("RGB")
(page,) = PageReader(*sys.argv[1:]).pages(scan)
picture = Image.new("RGB", (scan.width + 640, scan.height), "white")
picture.paste(scan)
draw, small, y = ImageDraw.Draw(picture), font("Sans", 20), 30
for number, paragraph in enumerate(page.paragraphs, start=1):
    draw.polygon(paragraph.box, outline=_BLUE, width=2)
    draw.text(paragraph.box[1], f" {number}", _BLUE, small)
    draw.text((scan.width + 55, y), f"{number} ", _BLUE, small, "ra")
    for start in range(0, len(paragraph.text), 27):
        draw.text((scan.width + 65, y), paragraph.text[start : start + 27], "black", small)
        y += 35
picture.quantize(32).save(Path(__file__).parents[1] / "docs" / "images" / "ocr.png", optimize=True)
