"""PPOCRLabel's Label.txt: a row for each page, with its lines' boxes and texts."""

import io
import json
import re
from collections.abc import Iterable, Iterator
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from crnn.data.skips import BAD_IMAGE, BAD_ROW, BadSample, Skip
from crnn.data.sources.listed import ListSource, Row
from crnn.errors import CrnnError
from crnn.files.images import from_top_left, load_image, straightened

_BOXES = re.compile(r'\t\s*"?\[\s*\{.*"transcription"')
# What the tool and the data sets put where no one has typed, or nothing could be read.
_PLACEHOLDERS = ("", "###", "*", "待识别", "TEMPORARY", "无法识别", "NULL")
_MAX_POINTS = 1000
_ANGLES = np.radians(np.arange(0, 90, 0.25))
_FARTHEST = 100_000


def has_pages(lines: Iterable[str]) -> bool:
    return any(_BOXES.search(line) for line in lines)


class PagesSource(ListSource):
    """Each box is a sample, cut from its page when it is read."""

    def __init__(self, path: Path, lines: list[str]) -> None:
        self._corners: list[np.ndarray] = []
        super().__init__(path, "ppocrlabel", self._rows(path, lines))

    def image_bytes(self, i: int) -> bytes:
        file = io.BytesIO()
        try:
            page = _decoded(super().image_bytes(i))
        except BadSample:
            raise
        except CrnnError as error:
            raise BadSample(Skip(self.locate(i), BAD_IMAGE, str(error))) from None
        corners = (self._corners[i] * page.info["stretch"]).clip(0, page.size)
        straightened(page, corners).save(file, "PNG", compress_level=1)
        return file.getvalue()

    def image_path(self, i: int) -> None:
        return None

    def locate(self, i: int) -> str:
        x, y = self._corners[i][0]
        return f"{super().locate(i)}, box at {x:.0f},{y:.0f}"

    def fingerprint(self) -> bytes:
        return super().fingerprint() + np.array(self._corners).tobytes()

    def _rows(self, path: Path, lines: list[str]) -> Iterator[Row | Skip]:
        for number, line in enumerate(lines, start=1):
            page, _, listed = line.strip().partition("\t")
            if listed.startswith('"'):  # A spreadsheet has quoted it.
                listed = listed[1:-1].replace('""', '"')
            where = f"{path}, line {number}"
            try:
                boxes = [_box(box) for box in json.loads(listed)] if page else []
            except (ValueError, TypeError, KeyError, RecursionError):
                yield Skip(
                    where, BAD_ROW, 'expected a page, a tab, and JSON with "transcription" and "points"'
                )
                continue
            for place, (text, points, is_difficult) in enumerate(boxes, start=1):
                if fault := _fault(text, points, is_difficult):
                    yield Skip(f"{where}, box {place}", BAD_ROW, fault)
                else:
                    self._corners.append(_in_text_order(points) if len(points) == 4 else _around(points))
                    yield Row(number, page.strip(), text)


def _box(box: Any) -> tuple[str, np.ndarray, bool]:
    points = np.array(box["points"], float)
    if not isinstance(box["transcription"], str) or not np.abs(points).max() < _FARTHEST:
        raise ValueError
    return box["transcription"], points, str(box.get("difficult")).lower() in ("true", "1")


def _fault(text: str, points: np.ndarray, is_difficult: bool) -> str | None:
    if is_difficult:
        return "it is marked as difficult"
    if text.strip() in _PLACEHOLDERS:
        return f"its text is the placeholder {text!r}"
    if points.shape[1:] != (2,) or not 4 <= len(points) <= _MAX_POINTS:
        return f"it does not have four corners, or up to {_MAX_POINTS:,}"
    return None


def _in_text_order(corners: np.ndarray) -> np.ndarray:
    """Clockwise corners start at the text's top left, however it is turned. Other orders tell nothing."""
    sides = np.roll(corners, -1, 0) - corners
    turns = sides[:, 0] * np.roll(sides[:, 1], -1) - sides[:, 1] * np.roll(sides[:, 0], -1)
    return corners if (turns > 0).sum() >= 3 else from_top_left(corners)


def _around(polygon: np.ndarray) -> np.ndarray:
    """The corners of the smallest rectangle around a polygon, whose first half runs along the text."""
    points = polygon @ (1, 1j)
    turned = points * np.exp(-1j * _ANGLES)[:, None]
    angle = _ANGLES[np.argmin(np.ptp(turned.real, 1) * np.ptp(turned.imag, 1))]
    run = np.angle(points[len(points) // 2 - 1] - points[0])
    along = np.exp(1j * (angle + np.round((run - angle) / (np.pi / 2)) * np.pi / 2))
    x, y = (points / along).real, (points / along).imag
    xs, ys = np.array([x.min(), x.max()]), np.array([y.min(), y.max()])
    corners = (xs[[0, 1, 1, 0]] + 1j * ys[[0, 0, 1, 1]]) * along
    return np.stack((corners.real, corners.imag), 1)


@lru_cache(8)
def _decoded(page: bytes) -> Image.Image:
    return load_image(page, "RGB")
