"""Finding lines with one of PP-OCR's detectors (DB), by the settings that its pipelines use."""

import os

import numpy as np
from PIL import Image

from crnn.cores import usable_cores
from crnn.documents.extras import extra
from crnn.errors import CrnnError
from crnn.files.images import from_top_left
from crnn.files.paths import with_home
from crnn.models.ppocr.importing import kind_of
from crnn.models.sessions import open_session

_SHORT_SIDE, _LONG_SIDE = 736, 2000  # A page is enlarged to the first, within the second.
_LONGEST_STRIP = 12_000  # A receipt or a screenshot may be longer, with no more pixels than a square page.
_INK_FROM, _BOX_FROM = 0.3, 0.5
_GROWTH = 1.6  # The map marks a line's core; it grows by this many times its area over its perimeter.
_THINNEST = 3  # In the map's pixels.


class Detector:
    def __init__(self, file: str | os.PathLike[str], device: str | None = None) -> None:
        self._cv2, path = extra("cv2"), with_home(os.fspath(file))
        if not path.is_file():
            raise CrnnError(f"`detector` {path} does not exist; give a PP-OCR detector's .onnx file")
        self._session = open_session(
            path, device if str(device).startswith("cuda") else "cpu", usable_cores()
        )
        if (kind := kind_of(self._session)) != "detector":
            raise CrnnError(f"{path} is {f'a {kind}, ' * bool(kind)}not a detector; give PP-OCR's det file")

    def __call__(self, page: Image.Image) -> np.ndarray:
        """(N, 4, 2): each line's corners, clockwise from the top left."""
        cv2, size = self._cv2, _input_size(*page.size)
        pixels = cv2.resize(np.asarray(page), size).transpose(2, 0, 1)[None, ::-1] / np.float32(127.5) - 1
        chances = self._session.run(None, {self._session.get_inputs()[0].name: pixels})[0][0, 0]
        cores = cv2.dilate((chances > _INK_FROM).astype(np.uint8), np.ones((2, 2), np.uint8))
        boxes = []
        for contour in cv2.findContours(cores, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)[0]:
            centre, (width, height), angle = rectangle = cv2.minAreaRect(contour)
            if (
                min(width, height) >= _THINNEST
                and self._mean_inside(chances, cv2.boxPoints(rectangle)) >= _BOX_FROM
            ):
                growth = _GROWTH * width * height / (width + height)
                boxes.append(from_top_left(cv2.boxPoints((centre, (width + growth, height + growth), angle))))
        return (np.reshape(boxes, (-1, 4, 2)) * np.divide(page.size, chances.shape[::-1])).clip(0, page.size)

    def _mean_inside(self, chances: np.ndarray, corners: np.ndarray) -> float:
        (left, top), (right, bottom) = (
            np.floor(corners.min(0)).clip(0).astype(int),
            np.ceil(corners.max(0)).astype(int),
        )
        area = chances[top : bottom + 1, left : right + 1]
        inside = self._cv2.fillPoly(
            np.zeros(area.shape, np.uint8), [(corners - (left, top)).astype(np.int32)], 1
        )
        return self._cv2.mean(area, inside)[0]


def _input_size(width: int, height: int) -> tuple[int, int]:
    short, long = sorted((width, height))
    most = max(
        _LONG_SIDE / long,
        min(_SHORT_SIDE / short, _LONG_SIDE / (short * long) ** 0.5, _LONGEST_STRIP / long, 1),
    )
    scale = min(max(1, _SHORT_SIDE / short), most)
    return max(32, round(width * scale / 32) * 32), max(32, round(height * scale / 32) * 32)
