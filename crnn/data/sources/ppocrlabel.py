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
from crnn.files.images import load_image
from crnn.files.quads import from_top_left, straightened

_BOXES = re.compile(r'\t\s*\[\s*\{.*"transcription"')
_UNLABELLED = (
    "###",
    "*",
    "待识别",
    "TEMPORARY",
)  # What the tool and the data sets put where no one has typed.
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
            where = f"{path}, line {number}"
            try:
                boxes = [_box(box) for box in json.loads(listed)] if page else []
            except (ValueError, TypeError, KeyError, RecursionError):
                yield Skip(
                    where, BAD_ROW, 'expected a page, a tab, and JSON with "transcription" and "points"'
                )
                continue
            for place, (text, corners) in enumerate(boxes, start=1):
                if text in _UNLABELLED or corners.shape != (4, 2):
                    fault = f"is marked {text}" if text in _UNLABELLED else "does not have four corners"
                    yield Skip(f"{where}, box {place}", BAD_ROW, f"it {fault}")
                else:
                    self._corners.append(corners)
                    yield Row(number, page.strip(), text)


def _box(box: Any) -> tuple[str, np.ndarray]:
    corners = np.array(box["points"], float)
    if not isinstance(box["transcription"], str) or not np.abs(corners).max() < _FARTHEST:
        raise ValueError
    return box["transcription"], from_top_left(corners) if corners.shape == (4, 2) else corners


@lru_cache(8)
def _decoded(page: bytes) -> Image.Image:
    return load_image(page, "RGB")
