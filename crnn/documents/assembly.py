"""From a drawn page to its paragraphs, in the file's own pixels."""

from dataclasses import replace

import numpy as np
from PIL import Image

from crnn.documents.bands import as_pairs
from crnn.documents.detector import Detector
from crnn.documents.layout import lay_out
from crnn.documents.lines import Line, lines_of
from crnn.documents.results import Box, Page, PageLine, Paragraph
from crnn.reading.reader import Reader
from crnn.reading.results import Reading


def read_page(
    blank: Page,
    image: Image.Image,
    detector: Detector,
    reader: Reader,
    order: str,
    is_constrained: bool,
    cuts: bool,
) -> tuple[tuple[Paragraph, ...], list[str]]:
    """With the errors of lines that were left out. `cuts` keeps images, and lines that read as empty."""
    lines, rules = lines_of(
        image, [] if cuts else image.info.get("text_lines", []), detector, reader, is_constrained
    )
    read = [(line, line.reading) for line in lines if isinstance(line.reading, Reading)]
    full, empty = (
        [each for each in read if each[1].text.strip()],
        [each for each in read if not each[1].text.strip()],
    )
    passages = lay_out(
        [line.cut.band for line, _ in full], [reading.text for _, reading in full], rules, order
    )
    groups = [(text, [full[index] for index in members]) for text, members in passages]
    groups += [("", [each]) for each in empty if cuts]

    def in_file(points: np.ndarray) -> np.ndarray:
        return np.rint(as_pairs(points).clip(0, image.size) / image.info["stretch"]).astype(int)

    def placed(line: Line, reading: Reading) -> PageLine:
        sides = np.array([(char.left, char.right, char.top, char.bottom) for char in reading.chars]).reshape(
            -1, 4
        )
        x, y = sides[:, [0, 1, 1, 0]] / line.image.width, sides[:, [2, 2, 3, 3]] / line.image.height
        corners = in_file(line.cut.on_page(x, y))
        chars = tuple(
            replace(char, left=left, top=top, right=right, bottom=bottom)
            for char, (left, top), (right, bottom) in zip(
                reading.chars, corners.min(1).tolist(), corners.max(1).tolist(), strict=True
            )
        )
        box, crop = _box(in_file(line.cut.corners())), line.image if cuts else None
        return PageLine(
            blank.number, box, replace(reading, chars=chars), blank.source, line.is_embedded, crop
        )

    paragraphs = tuple(
        Paragraph(
            text, _box(in_file(_around([line for line, _ in group]))), tuple(placed(*each) for each in group)
        )
        for text, group in groups
    )
    return paragraphs, [str(line.reading) for line in lines if not isinstance(line.reading, Reading)]


def _around(lines: list[Line]) -> np.ndarray:
    """The corners of a rectangle that lies as the first line does."""
    right = lines[0].cut.right
    points = np.concatenate([line.cut.band.outline() for line in lines]) / right
    x, y = np.array([points.real.min(), points.real.max()]), np.array([points.imag.min(), points.imag.max()])
    return (x[[0, 1, 1, 0]] + 1j * y[[0, 0, 1, 1]]) * right


def _box(corners: np.ndarray) -> Box:
    return tuple((x, y) for x, y in corners.tolist())
