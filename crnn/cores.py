"""How many cores this process may use, and sharing work among them."""

import multiprocessing
import os
import signal
import threading
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor
from typing import Any

from crnn.errors import CrnnError

MAX_THREADS = 1024
_worker_job: Callable[[Any], Any]


def usable_cores() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def reading_threads(asked: int | None = None) -> int:
    """As asked, or else as OMP_NUM_THREADS says, or else one for each core."""
    if asked is None:
        outermost = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0].strip()
        return min(int(outermost) if outermost.isdecimal() else 0, usable_cores()) or usable_cores()
    if not (isinstance(asked, int) and 1 <= asked <= MAX_THREADS):
        raise CrnnError(f"`threads` is a count from 1 to {MAX_THREADS}, not {asked!r}")
    return asked


def in_processes(
    job: Callable[[Any], Any], items: Iterable[Any], workers: int, chunk: int = 1
) -> Generator[Any, None, None]:
    """As `map`. Each worker gets `job` only once, so it may carry a whole source or renderer."""
    if not workers or multiprocessing.current_process().daemon:
        yield from map(job, items)
        return
    pool = ProcessPoolExecutor(workers, initializer=_start_worker, initargs=(job,))
    try:
        yield from pool.map(_work, items, chunksize=chunk)
    except BrokenExecutor:
        raise CrnnError(
            "a worker process died: memory ran out, the data is damaged, "
            'or your script lacks `if __name__ == "__main__":`'
        ) from None
    finally:
        pool.shutdown(cancel_futures=True)


def _start_worker(job: Callable[[Any], Any]) -> None:
    global _worker_job
    _worker_job = job
    # The parent decides when to stop; a worker that loses it would wait for work for ever.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    parent: Any = multiprocessing.parent_process()
    threading.Thread(target=lambda: parent.join() or os._exit(1), daemon=True).start()


def _work(item: Any) -> Any:
    return _worker_job(item)
