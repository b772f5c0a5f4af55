"""How many cores this process may use."""

import os

from crnn.errors import CrnnError

MAX_THREADS = 1024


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
