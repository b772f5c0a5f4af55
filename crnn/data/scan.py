"""The one pass that decodes every sample of a source, on several cores when it is large."""

import hashlib
import json
import multiprocessing
import os
import signal
import threading
import warnings
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from multiprocessing.connection import wait

import numpy as np
from tqdm import tqdm

from crnn.cores import usable_cores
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
_Chunk = tuple[Arrays, list[Fault]]


def scan(source: Source, on_readable: Callable[[np.ndarray], None] | None = None) -> Arrays:
    """The arrays of a LineIndex. A sample that cannot be read has size 0, no label and a fault.

    `on_readable` gets the sound rows in order, a few at a time, while the system still caches their files.
    """
    chunks: list[Arrays] = []
    faults: list[Fault] = []
    with tqdm(
        total=len(source), desc="reading", unit=" lines", disable=None, leave=False, delay=1
    ) as progress:
        for arrays, chunk_faults in _scan_chunks(source):
            if on_readable:
                on_readable(len(chunks) * _CHUNK_LINES + np.flatnonzero(arrays["widths"]))
            chunks.append(arrays)
            faults += chunk_faults
            progress.update(len(arrays["widths"]))
    joined = {name: np.concatenate([chunk[name] for chunk in chunks]) for name in chunks[0]}
    return {**joined, "faults": encode_faults(faults)}


def encode_faults(faults: list[Fault]) -> np.ndarray:
    return np.frombuffer(json.dumps(faults).encode(), np.uint8)


def _scan_chunks(source: Source) -> Iterator[_Chunk]:
    rows = range(len(source))
    chunks = [rows[start : start + _CHUNK_LINES] for start in rows[::_CHUNK_LINES]]
    cores = usable_cores()
    if len(source) < PARALLEL_FROM or cores == 1 or multiprocessing.current_process().daemon:
        yield from (_scan_rows(source, chunk) for chunk in chunks)
        return
    # One more than the cores, to decode while another waits for the disk.
    pool = ProcessPoolExecutor(min(cores + 1, _MAX_WORKERS), initializer=_start_worker, initargs=(source,))
    try:
        yield from pool.map(_scan_in_worker, chunks)
    except BrokenProcessPool:
        raise CrnnError(
            f"a process died while reading {source.path}: memory ran out, the data is damaged, "
            'or your script lacks `if __name__ == "__main__":`'
        ) from None
    finally:
        pool.shutdown(cancel_futures=True)


def _scan_rows(source: Source, rows: range) -> _Chunk:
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


_worker_source: Source


def _start_worker(source: Source) -> None:
    global _worker_source
    _worker_source = source
    # The parent decides when to stop; a worker that loses it would wait for work for ever.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    threading.Thread(target=_exit_with_parent, daemon=True).start()


def _exit_with_parent() -> None:
    parent = multiprocessing.parent_process()
    assert parent is not None
    wait([parent.sentinel])
    os._exit(1)


def _scan_in_worker(rows: range) -> _Chunk:
    return _scan_rows(_worker_source, rows)
