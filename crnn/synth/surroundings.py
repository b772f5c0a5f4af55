"""What lies around a line's text: rules, frames, and bits of its neighbours."""

import math
import re
from functools import lru_cache
from random import Random

import numpy as np
from PIL import Image, ImageDraw

from crnn.alphabet import is_han
from crnn.synth.glyphs import Font, Ink, glyph
from crnn.synth.styles import Style

_LONGEST_BUTTON = 12
_SEALS, _SIDE = 40, 200
_LEGEND = "某市省区人民政府局委员会科技贸易发展有限责任公司合同财务发票业专用章"


def surround(ink: Ink, text: str, style: Style, em: int, rng: Random) -> Ink:
    if rng.random() < style.badges and 1 < len(text) < 7 and all(map(is_han, text)):
        _put_on_badges(ink, em, rng)
        return ink
    if style.buttons and len(text) <= _LONGEST_BUTTON and rng.random() < style.buttons:
        return _on_button(ink, em, rng)
    pitch = min(np.diff(ink.centres), default=0)
    if text.isdigit() and pitch > 0.8 * em and rng.random() < style.rules * 3:
        return _in_boxes(ink, pitch, em, rng)
    if rng.random() < style.neighbours / 2 and is_han(text[0]) and is_han(text[-1]):
        _add_next_character(ink, em, rng)
    if rng.random() < style.neighbours:
        return _with_neighbours(ink, em, rng)
    if rng.random() < style.rules and "_" not in text:
        _add_rules(ink, em, rng)
    if " " in text and any(map(is_han, text)) and rng.random() < style.rules * 2.5:
        _underline_blanks(ink, text, em, rng)
    return ink


def add_border(coverage: Image.Image, thickest: int, rng: Random) -> None:
    """Ink along a crop's edges, as a scanner's lid or a box leaves."""
    (width, height), inset = coverage.size, rng.choice((0, 0, 1, rng.randint(0, thickest)))
    thickness = rng.randint(1, max(1, rng.choice((thickest, thickest // 3)) - inset)) - 1
    x0, y0, x1, y1 = inset, inset, max(inset, width - 1 - inset), max(inset, height - 1 - inset)
    sides = (
        (x0, y0, x1, y0 + thickness),
        (x0, y1 - thickness, x1, y1),
        (x0, y0, x0 + thickness, y1),
        (x1 - thickness, y0, x1, y1),
    )
    shade = rng.choice((255, rng.randint(60, 255)))
    for side in rng.sample(sides, rng.choice((1, 1, 2, 3, 4, 4))):
        ImageDraw.Draw(coverage).rectangle(side, shade)


def add_dust(coverage: Image.Image, rng: Random) -> None:
    (width, height), draw = coverage.size, ImageDraw.Draw(coverage)
    for _ in range(1 + int(width / height * 3 * rng.random() ** 2)):
        x, y, size = rng.randrange(width), rng.randrange(height), rng.choice((0, 0, 0, 1, 1, 2))
        draw.ellipse((x, y, x + size, y + max(1, size)), rng.randint(110, 255))


def _put_on_badges(ink: Ink, em: int, rng: Random) -> None:
    """Each character cut out of a disc or a tile, or inside a ring."""
    _, top, _, bottom = ink.box
    shapes, middle = Image.new("L", ink.canvas.shape[::-1]), (top + bottom) / 2
    reach, rounding, filled = em * rng.uniform(0.6, 0.72), rng.choice((0.2, 1)), rng.random() < 0.7
    for x in ink.centres:
        box = (round(x - reach), round(middle - reach), round(x + reach), round(middle + reach))
        ImageDraw.Draw(shapes).rounded_rectangle(box, reach * rounding, 255 if filled else None, 255, 2)
    ink.canvas[:] = np.abs(np.asarray(shapes, np.int16) - ink.canvas)


def _on_button(ink: Ink, em: int, rng: Random) -> Ink:
    """Inside an outline whose round ends are no brackets, or cut out of its filled shape."""
    left, top, right, bottom = ink.box
    wide, high, fill = em * rng.uniform(0.3, 0.9), em * rng.uniform(0.1, 0.45), rng.choice((0, 0, 0, 255))
    box = tuple(map(round, (left - wide, top - high, right + wide, bottom + high)))
    radius, shape = (
        (box[3] - box[1]) / 2 * rng.choice((1, 1, rng.random())),
        Image.new("L", ink.canvas.shape[::-1]),
    )
    ImageDraw.Draw(shape).rounded_rectangle(
        box, radius, fill, fill or rng.randint(110, 255), rng.randint(1, 4)
    )
    canvas = np.abs(np.asarray(shape, np.int16) - ink.canvas).astype(np.uint8)
    return Ink(canvas, ink.centres, shape.getbbox() or ink.box)


def _in_boxes(ink: Ink, pitch: float, em: int, rng: Random) -> Ink:
    """A box for each digit, filled in off centre. The crop takes in the boxes."""
    boxes, thickness = Image.new("L", ink.canvas.shape[::-1]), rng.choice((1, 1, 2))
    reach, room = min(pitch * rng.uniform(0.42, 0.52), 0.75 * em), em * rng.uniform(0.05, 0.2)
    slack = max(0, reach - 0.35 * em)
    first, last = (ink.centres[end] + slack * rng.uniform(-1, 1) for end in (0, -1))
    for x in np.linspace(first, last, len(ink.centres)):
        box = (x - reach, ink.box[1] - room, x + reach, ink.box[3] + room)
        ImageDraw.Draw(boxes).rectangle(box, None, 255, thickness)
    return Ink(np.maximum(ink.canvas, np.asarray(boxes)), ink.centres, boxes.getbbox() or ink.box)


def _add_next_character(ink: Ink, em: int, rng: Random) -> None:
    """Put the edge of one more character beside the line."""
    canvas, (left, _, right, _) = ink.canvas, ink.box
    gap, sliver = rng.randint(1, em // 8), em // 5
    if rng.random() < 0.5:
        canvas[:, right + gap : right + gap + sliver] = canvas[:, left : left + sliver]
    elif left >= gap + sliver:
        canvas[:, left - gap - sliver : left - gap] = canvas[:, right - sliver : right]


def _with_neighbours(ink: Ink, em: int, rng: Random) -> Ink:
    """Shifted copies of the line above or below it, for the crop to cut through."""
    canvas, (left, top, right, bottom) = ink.canvas, ink.box
    line, gap = canvas[top:bottom].copy(), round(em * (0.03 + 0.4 * rng.random() ** 2))
    # With more of a neighbour in view, the label would be wrong.
    rows, takes_in = round(len(line) * rng.uniform(0.3, 0.6)), rng.random() < 0.55
    for above in rng.choice(((True,), (False,), (False,), (True, False), (True, False))):
        copy = np.roll(line[:, :: rng.choice((1, -1))], rng.randrange(line.shape[1]), axis=1)
        area = canvas[: max(0, top - gap)][::-1] if above else canvas[bottom + gap :]
        area[:rows] = (copy[::-1] if above else copy)[: min(rows, len(area))]
        reach = round((gap + rows * 0.8) * rng.random()) * takes_in
        top, bottom = (max(0, top - reach), bottom) if above else (top, min(len(canvas), bottom + reach))
    return ink._replace(box=(left, top, right, bottom))


def _underline_blanks(ink: Ink, text: str, em: int, rng: Random) -> None:
    """Rule the gaps and the figures in them, as on a form."""
    y, thickness = ink.box[3] + round(em * rng.uniform(-0.12, 0.1)), rng.choice((1, 2, 2))
    for blank in re.finditer("[ -~]* [ -~]*| [^ ]+ " if rng.random() < 0.6 else " [^ ]+ | ", text):
        start, end = blank.span()
        left = ink.centres[start - 1] + em / 2 if start else ink.box[0]
        right = ink.centres[end] - em / 2 if end < len(text) else ink.box[2]
        ink.canvas[y : y + thickness, int(left) : int(right)] = 255


def _add_rules(ink: Ink, em: int, rng: Random) -> None:
    canvas, centres, (left, top, right, bottom) = ink
    thickness, shade = rng.choice((1, 1, 2, 2, 3)), rng.randint(140, 255)

    def rule(x0: float, y0: float, x1: float, y1: float) -> None:
        area = canvas[max(0, int(y0)) : int(y1) + thickness, max(0, int(x0)) : int(x1) + thickness]
        np.maximum(area, shade, out=area)

    def gap() -> float:
        return em * rng.uniform(0.04, 0.3)

    kind, width = rng.random(), canvas.shape[1]
    if kind < 0.45:
        y = bottom + em * rng.uniform(-0.08, 0.16)
        start = rng.choice((0, left, rng.uniform(left, right)))
        rule(start, y, rng.choice((width, right, rng.uniform(start, width))), y)
    elif kind < 0.85 or len(centres) < 2 or min(np.diff(centres)) < 0.8 * em:
        x0, y0, x1, y1 = left - gap() - thickness, top - gap() - thickness, right + gap(), bottom + gap()
        sides = ((0, y0, width, y0), (0, y1, width, y1), (x0, 0, x0, len(canvas)), (x1, 0, x1, len(canvas)))
        for side in rng.sample(sides, rng.choice((1, 1, 2, 2, 4))):
            rule(*side)
    else:  # A box for each character.
        rule(0, top - 3, width, top - 3)
        rule(0, bottom + 2, width, bottom + 2)
        for x in np.convolve(centres, (0.5, 0.5), "valid"):
            rule(x, top - 3, x, bottom + 2)


def stamp(pixels: np.ndarray, font: Font, rng: Random) -> np.ndarray:
    """`pixels` (H, W, channels) under a part of a seal. Red ink darkens, and hides nothing."""
    height, width, channels = pixels.shape
    side = round(height * rng.uniform(2.2, 5))
    seal = _seal(font, rng.randrange(_SEALS)).resize((side, side), Image.Resampling.BILINEAR)
    pressed = Image.new("L", (width, height))
    pressed.paste(seal, (rng.randint(0, width) - side // 2, -rng.randint(0, side - height)))
    red = np.array([rng.uniform(190, 255), *[rng.uniform(15, 140)] * 2], np.float32)
    if channels == 1:
        red = red[:1] * 0.3 + red[1] * 0.7
    share = np.asarray(pressed, np.float32)[..., None] / 255
    return pixels * (1 - share * (1 - red / 255))


@lru_cache(_SEALS * 4)
def _seal(font: Font, seed: int) -> Image.Image:
    rng, seal, middle = Random(seed), Image.new("L", (_SIDE, _SIDE)), _SIDE / 2
    draw = ImageDraw.Draw(seal)
    draw.ellipse((1, 1, _SIDE - 2, _SIDE - 2), outline=255, width=rng.randint(3, 7))

    def at(turn: float, radius: float) -> tuple[float, float]:
        return middle + math.sin(turn) * radius, middle - math.cos(turn) * radius

    if rng.random() < 0.8:
        reach = rng.uniform(26, 38)
        draw.polygon([at(point * math.pi / 5, reach * (0.4 if point % 2 else 1)) for point in range(10)], 255)
    for turn in np.linspace(-2.1, 2.1, rng.randint(8, 13)):
        if found := glyph(font, rng.choice(_LEGEND)):
            letter = Image.fromarray(found.mask).resize((24, 32))
            letter = letter.rotate(-math.degrees(turn), Image.Resampling.BILINEAR, expand=True)
            x, y = at(turn, 72)
            seal.paste(255, (round(x - letter.width / 2), round(y - letter.height / 2)), letter)
    return seal.rotate(rng.gauss(0, 25), Image.Resampling.BILINEAR)
