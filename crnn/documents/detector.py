"""Finding lines with one of PP-OCR's detectors (DB): on the whole page, and in tiles where print is small."""

import math
import os
from collections.abc import Iterator
from itertools import pairwise, product
from pathlib import Path

import cv2
import numpy as np
import yaml

from crnn.cores import reading_threads
from crnn.documents.bands import Band, boxes_of, coverage, outside, values_at
from crnn.documents.regions import Settings, bands_of
from crnn.errors import CrnnError
from crnn.models.locate import locate_detector
from crnn.models.ppocr.importing import kind_of
from crnn.models.sessions import open_session

_FIRST_PIXELS = 1_500_000  # The first pass sees A4 at 125 dpi.
_SHORT_SIDE, _MOST_ENLARGED = 736, 2  # Small pages are enlarged, and long strips stay this wide.
_TILE, _OVERLAP, _GRID = 1536, 64, 32  # The network takes multiples of the last.
_THINNEST = 11  # The height from which a line is found reliably, in the pixels that the network sees.
_FINE_MARKS, _FINE_CONTRAST = (4, 2 * _THINNEST), 30  # The sizes and the contrast of small print's strokes.
_BLANK = 24  # A cell whose grey levels differ by less is bare paper, unless the whole page is faint.
_FEWEST_MARKS = 8  # In a square of two cells of the grid.


class Detector:
    def __init__(
        self, detector: str | os.PathLike[str], device: str | None = None, threads: int | None = None
    ) -> None:
        path = locate_detector(detector if isinstance(detector, str) else Path(detector))
        # Pages differ in size, and a block of memory planned for each size would double the peak.
        self._session = open_session(
            path,
            device if str(device).startswith("cuda") else "cpu",
            reading_threads(threads),
            memory_pattern=False,
        )
        if (kind := kind_of(self._session)) != "detector":
            raise CrnnError(f"{path} is {f'a {kind}, ' * bool(kind)}not a detector; give PP-OCR's det file")
        self.settings, mean, std = _published_settings(path.with_suffix(".yml"))
        self._levels = ((np.arange(256) / 255 - mean[:, None]) / std[:, None]).astype(np.float32)

    def __call__(self, page: np.ndarray) -> list[Band]:
        """`page` (H, W, 3) is RGB. A band may run either way along its line."""
        short, area = min(page.shape[:2]), math.prod(page.shape[:2])
        fitting = math.sqrt(_FIRST_PIXELS / area)
        scale = min(max(1, _SHORT_SIDE / short), max(fitting, min(1, _SHORT_SIDE / short)), _MOST_ENLARGED)
        pixels, grey = _scaled(page, scale)
        bands = self._find(pixels, grey, scale, _not_blank(grey))
        seen_at = [scale] * len(bands)
        while scale < 0.75:
            scale = 1 if scale > 0.35 else 2 * scale
            pixels, grey = _scaled(page, scale)
            is_thick = np.array([band.height for band in bands]) * seen_at >= _THINNEST
            is_sure, wanted = _small_print(grey, [band.moved(scale) for band in bands], is_thick)
            if wanted.any():
                sure = [band for band, keep in zip(bands, is_sure, strict=True) if keep]
                finer = outside(self._find(pixels, grey, scale, wanted), sure, grey.shape, scale)
                kept = {*sure, *outside(bands, finer, grey.shape, scale)}
                seen_at = [at for band, at in zip(bands, seen_at, strict=True) if band in kept]
                bands, seen_at = (
                    [band for band in bands if band in kept] + finer,
                    seen_at + [scale] * len(finer),
                )
        return bands

    def _find(self, pixels: np.ndarray, grey: np.ndarray, scale: float, wanted: np.ndarray) -> list[Band]:
        """`wanted` tells which cells of the grid to look at. Tiles give one map, so no line is cut."""
        chances = np.zeros(grey.shape, np.float32)
        for top, bottom, left, right in _tiles(wanted):
            y, x = max(0, top - _OVERLAP), max(0, left - _OVERLAP)
            tile = self._chances(pixels[y : bottom + _OVERLAP, x : right + _OVERLAP])
            chances[top:bottom, left:right] = tile[top - y : bottom - y, left - x : right - x]
        return [band.moved(1 / scale) for band in bands_of(chances, grey, self.settings)]

    def _chances(self, tile: np.ndarray) -> np.ndarray:
        height, width, _ = tile.shape
        paper = np.median(tile[::8, ::8], (0, 1)).tolist()
        padded = cv2.copyMakeBorder(
            tile, 0, -height % _GRID, 0, -width % _GRID, cv2.BORDER_CONSTANT, value=paper
        )
        planes = [
            cv2.LUT(plane, levels)
            for plane, levels in zip(cv2.split(padded)[::-1], self._levels, strict=True)
        ]
        (chances,) = self._session.run(None, {self._session.get_inputs()[0].name: np.stack(planes)[None]})
        return chances[0, 0, :height, :width]


def _published_settings(file: Path) -> tuple[Settings, np.ndarray, np.ndarray]:
    """With the mean and std of blue, green and red. A file without the makers' YAML gets RapidOCR's."""
    if not file.is_file():
        return Settings(), np.full(3, 0.5), np.full(3, 0.5)
    try:
        stated = yaml.safe_load(file.read_bytes())
        steps = {name: step for each in stated["PreProcess"]["transform_ops"] for name, step in each.items()}
        after = stated["PostProcess"]
        threshold, box_threshold, growth = (
            float(after[key]) for key in ("thresh", "box_thresh", "unclip_ratio")
        )
        mean, std = (np.array(steps["NormalizeImage"][key], float).reshape(3) for key in ("mean", "std"))
        return Settings(threshold, box_threshold, growth, bool(after.get("use_dilation"))), mean, std
    except (yaml.YAMLError, LookupError, TypeError, ValueError, AttributeError) as error:
        raise CrnnError(
            f"{file} does not hold a detector's settings ({' '.join(str(error).split())}); download it again"
        ) from error


def _scaled(page: np.ndarray, scale: float) -> tuple[np.ndarray, np.ndarray]:
    """In colour and in grey."""
    while scale <= 0.5:  # Halving is fast, and keeps thin strokes.
        page, scale = cv2.resize(page, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA), 2 * scale
    page = page if scale == 1 else cv2.resize(page, None, fx=scale, fy=scale)
    return page, cv2.cvtColor(page, cv2.COLOR_RGB2GRAY)


def _not_blank(grey: np.ndarray) -> np.ndarray:
    """For each cell of the grid."""
    soft = np.pad(cv2.blur(grey, (2, 2)), [(0, -side % _GRID) for side in grey.shape], "edge")
    cells = soft.reshape(-1, _GRID, soft.shape[1] // _GRID, _GRID)
    ranges = cells.max(1).max(2) - cells.min(1).min(2)
    return ranges > min(_BLANK, ranges.max() // 4)


def _tiles(wanted: np.ndarray) -> Iterator[tuple[int, int, int, int]]:
    """Top, bottom, left and right of tiles that do not overlap and hold all the wanted cells."""
    cuts = [np.linspace(0, cells, math.ceil(cells * _GRID / _TILE) + 1).astype(int) for cells in wanted.shape]
    for (top, bottom), (left, right) in product(*map(pairwise, cuts)):
        x, y, width, height = cv2.boundingRect(wanted[top:bottom, left:right].astype(np.uint8))
        if width:
            yield (
                (top + y) * _GRID,
                (top + y + height) * _GRID,
                (left + x) * _GRID,
                (left + x + width) * _GRID,
            )


def _small_print(grey: np.ndarray, bands: list[Band], is_thick: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Which bands need no closer look, and which cells of the grid have many small marks outside those."""
    paper = cv2.blur(grey, (2 * _THINNEST + 1,) * 2)
    stands_out = cv2.subtract(paper, grey) if np.median(grey[::8, ::8]) > 100 else cv2.subtract(grey, paper)
    boxes = boxes_of(stands_out > _FINE_CONTRAST)
    sides, points = boxes[:, 2:] - boxes[:, :2], boxes @ (0.5, 0.5j, 0.5, 0.5j)
    sizes = sides.max(1)
    owners, largest = values_at(coverage(bands, grey.shape), points), np.zeros(len(bands) + 1)
    np.maximum.at(largest, owners, sizes)
    # From afar, several rows of small print pass for one line.
    is_sure = is_thick & (largest[1:] >= 0.35 * np.array([band.height for band in bands]))
    is_fine = (sizes >= _FINE_MARKS[0]) & (sizes <= _FINE_MARKS[1]) & (sides.min(1) > 1)
    points = points[is_fine & ~np.append(False, is_sure)[owners]] / _GRID
    counts = np.zeros(-(-np.array(grey.shape) // _GRID), np.float32)
    np.add.at(counts, (points.imag.astype(int), points.real.astype(int)), 1)
    is_dense = cv2.boxFilter(counts, -1, (2, 2), normalize=False) >= _FEWEST_MARKS
    return is_sure, cv2.dilate(is_dense.view(np.uint8), np.ones((9, 9), np.uint8)).astype(bool)
