"""Leaving out a watermark: text that is both pale and slanted."""

import numpy as np

from crnn.documents.bands import Band, values_at
from crnn.documents.ink import direction_of, usual_contrast

_PALE = 0.6  # Of the text's contrast.
_SLANTED = np.sin(2 * np.radians(10))
_LEAST_LENGTH, _LONGEST_SCRAP = 4, 2.5  # In line heights.


def without_watermark(bands: list[Band], grey: np.ndarray) -> tuple[list[Band], float]:
    """On a page that has one, pale scraps and pale ends of lines go too. With the contrast that is pale."""
    direction, faint = direction_of(bands), _PALE * usual_contrast(bands)
    marks = {
        band
        for band in bands
        if band.contrast < faint and abs(((band.direction / direction) ** 2).imag) > _SLANTED
    }
    if not any(band.length > _LEAST_LENGTH * band.height for band in marks) and len(marks) < 3:
        return bands, 0
    kept = [
        _trimmed(band, grey, faint)
        for band in bands
        if band not in marks and (band.contrast >= faint or band.length > _LONGEST_SCRAP * band.height)
    ]
    return kept or bands, faint


def _trimmed(band: Band, grey: np.ndarray, faint: float) -> Band:
    along, down = np.arange(band.length)[None], np.arange(-band.height / 2, band.height / 2)[:, None]
    dark = np.flatnonzero(np.ptp(values_at(grey, band.at(along, down)), axis=0) > faint)
    if band.contrast < faint or not len(dark):
        return band
    start, end = dark[0] - band.height / 5, dark[-1] + band.height / 5
    longest = _LONGEST_SCRAP * band.height
    return band.part(
        start if 0 < start < longest else 0, end if 0 < band.length - end < longest else band.length
    )
