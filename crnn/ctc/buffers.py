"""Memory for tensors the size of the logits.

On a CPU, faulting in a large fresh buffer costs more than computing the gradient that fills it. So such
buffers ask for huge pages, and the last one freed is kept for the next step. GPUs have torch's own cache.
"""

import contextlib
import math
import mmap
import sys
import weakref
from collections import deque
from collections.abc import Sequence

import torch
from torch import Tensor

_HUGE_PAGE = 2 << 20
# Below this, malloc does as well.
_SMALLEST = 2 * _HUGE_PAGE

# Its append and pop are atomic, and a tensor may be freed on any thread.
_spare: deque[mmap.mmap] = deque(maxlen=1)


def empty(like: Tensor, shape: Sequence[int], strides: Sequence[int]) -> Tensor:
    """An uninitialised dense tensor, with the type and device of `like`."""
    size = math.prod(shape) * like.element_size()
    if size < _SMALLEST or not like.is_cpu:
        return like.new_empty_strided(shape, strides)
    memory = _take(size)
    lease = memoryview(memory)[:size]
    # The storage holds the only reference to the lease, so this runs when its last tensor has gone.
    weakref.finalize(lease, _keep, memory).atexit = False
    storage = torch.frombuffer(lease, dtype=torch.uint8).untyped_storage()
    return like.new_empty(0).set_(storage, 0, shape, strides)


def _take(size: int) -> mmap.mmap:
    with contextlib.suppress(IndexError):
        if size <= len(memory := _spare.pop()) <= 8 * size:
            return memory
    # Batches differ in width, and room that is never touched costs nothing.
    size = (size * 5 // 4 // _HUGE_PAGE + 1) * _HUGE_PAGE
    if sys.platform == "win32":
        return mmap.mmap(-1, size)
    memory = mmap.mmap(-1, size, mmap.MAP_PRIVATE)
    _advise(memory, "MADV_HUGEPAGE")
    return memory


def _keep(memory: mmap.mmap) -> None:
    # The system may take the pages back if it runs short.
    _advise(memory, "MADV_FREE")
    _spare.append(memory)


def _advise(memory: mmap.mmap, advice: str) -> None:
    if sys.platform != "win32" and hasattr(mmap, advice):
        with contextlib.suppress(OSError):
            memory.madvise(getattr(mmap, advice))
