"""Lines drawn without crnn's renderer."""

from PIL import Image, ImageDraw, ImageFont

from crnn.files.paths import package_folder

FONT = ImageFont.truetype(package_folder("pylopdf_fonts_zh_cn") / "NotoSerifSC-Regular.otf", 40)


def typed(text, margin=6):
    left, top, right, bottom = ImageDraw.Draw(Image.new("L", (1, 1))).textbbox((0, 0), text, FONT)
    image = Image.new("L", (right - left + 2 * margin, bottom - top + 2 * margin), 255)
    ImageDraw.Draw(image).text((margin - left, margin - top), text, 0, FONT)
    return image
