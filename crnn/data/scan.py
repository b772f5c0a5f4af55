"""The one pass that decodes every sample of a source, on several cores when it is large."""

import hashlib
import json
import warnings
from collections.abc import Callable
from functools import partial

import numpy as np
from tqdm import tqdm

from crnn.cores import in_processes, usable_cores
from crnn.data.skips import BAD_IMAGE, BadSample, Skip
from crnn.data.sources import Source
from crnn.errors import CrnnError
from crnn.files.images import load_image

PARALLEL_FROM = 20_000
_CHUNK_LINES = 1000
_PREFETCHED_LINES = 250
_MAX_WORKERS = 16

Arrays = dict[str, np.ndarray]
# Row, reason and detail.
Fault = tuple[int, str, str]


def scan(source: Source, on_readable: Callable[[np.ndarray], None] | None = None) -> Arrays:
    """The arrays of a LineIndex. A sample that cannot be read has size 0, no label and a fault.

    `on_readable` gets the sound rows in order, a few at a time, while the system still caches their files.
    """
    rows, cores = range(len(source)), usable_cores()
    spans = [rows[start : start + _CHUNK_LINES] for start in rows[::_CHUNK_LINES]]
    # One more than the cores, to decode while another waits for the disk.
    workers = min(cores + 1, _MAX_WORKERS) if len(rows) >= PARALLEL_FROM and cores > 1 else 0
    chunks: list[Arrays] = []
    faults: list[Fault] = []
    with tqdm(rows, "reading", unit=" lines", disable=None, leave=False, delay=1) as progress:
        for arrays, chunk_faults in in_processes(partial(_scan_rows, source), spans, workers):
            if on_readable:
                on_readable(len(chunks) * _CHUNK_LINES + np.flatnonzero(arrays["widths"]))
            chunks.append(arrays)
            faults += chunk_faults
            progress.update(len(arrays["widths"]))
    joined = {name: np.concatenate([chunk[name] for chunk in chunks]) for name in chunks[0]}
    return {**joined, "faults": encode_faults(faults)}


def encode_faults(faults: list[Fault]) -> np.ndarray:
    return np.frombuffer(json.dumps(faults).encode(), np.uint8)


def _scan_rows(source: Source, rows: range) -> tuple[Arrays, list[Fault]]:
    sizes = np.zeros((2, len(rows)), np.int32)
    digests = [bytes(8)] * len(rows)
    labels = [""] * len(rows)
    faults: list[Fault] = []
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # Pillow's remarks on metadata name no file, and could be millions.
        for slot, row in enumerate(rows):
            if slot % _PREFETCHED_LINES == 0:
                source.prefetch(rows[slot : slot + _PREFETCHED_LINES])
            try:
                labels[slot], sizes[:, slot], digests[slot] = _read_sample(source, row)
            except BadSample as error:
                faults.append((row, error.skip.reason, error.skip.detail))
    arrays = {
        "widths": sizes[0],
        "heights": sizes[1],
        "digests": np.frombuffer(b"".join(digests), "<u8"),
        "lengths": np.array([len(label) for label in labels], np.int32),
        "code_points": np.frombuffer("".join(labels).encode("utf-32-le"), "<u4"),
    }
    return arrays, faults


def _read_sample(source: Source, row: int) -> tuple[str, tuple[int, int], bytes]:
    label, data = source.label(row), source.image_bytes(row)
    try:
        image = load_image(data)
    except CrnnError as error:
        raise BadSample(Skip(source.locate(row), BAD_IMAGE, str(error))) from None
    # Of the pixels, so that a copy in another lossless format is found too.
    digest = hashlib.blake2b(image.tobytes(), digest_size=8, salt=b"%d" % image.width).digest()
    return label, image.size, digest
