"""Rendered lines as files, and as a contact sheet."""

import io
from collections.abc import Generator, Iterable
from functools import partial
from pathlib import Path
from random import Random

from PIL import Image, ImageDraw, ImageFont

from crnn.cores import in_processes
from crnn.files.outputs import replacing
from crnn.synth.fonts import label_font
from crnn.synth.renderer import Renderer

SHEET_LINES = 400  # More than a sheet holds.
_LABEL_PIXELS, _ROW_PIXELS = 14, 56
Sample = tuple[bytes, str]


def render_samples(
    renderer: Renderer, count: int, stream: str, workers: int = 0
) -> Generator[Sample, None, None]:
    """PNG files and labels. They depend on the name of the `stream`, not on the workers."""
    return in_processes(partial(_sample, renderer, stream), range(count), workers, chunk=128)


def write_sheet(path: Path, samples: Iterable[Sample], size: tuple[int, int] = (1400, 900)) -> None:
    """As many lines as fit one picture, all 32 pixels high, each above its label."""
    sheet, x, y = Image.new("RGB", size, "#444"), 0, 0
    font = ImageFont.truetype(label_font(), _LABEL_PIXELS)
    for file, label in samples:
        image = Image.open(io.BytesIO(file))
        width = round(image.width * 32 / image.height)
        room = max(width, round(font.getlength(label)))
        if x and x + room > sheet.width:
            x, y = 0, y + _ROW_PIXELS
        if y + _ROW_PIXELS > sheet.height:
            break
        sheet.paste(image.resize((width, 32)), (x, y))
        ImageDraw.Draw(sheet).text((x, y + 32), label, "white", font)
        x += room + 8
    with replacing(path) as scratch:
        sheet.crop((0, 0, sheet.width, min(sheet.height, y + _ROW_PIXELS))).save(scratch)


def _sample(renderer: Renderer, stream: str, index: int) -> Sample:
    line = renderer.line(Random(f"{stream}/{index}"), "RGB")
    file = io.BytesIO()
    line.image.save(file, "PNG", compress_level=1)
    return file.getvalue(), line.text
