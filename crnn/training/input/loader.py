"""Streaming a run's batches, in this process or from workers."""

import itertools
import signal
import sys
import warnings
from collections.abc import Callable, Generator
from contextlib import suppress

import torch
from torch.utils.data import DataLoader, Dataset, get_worker_info

from crnn.data.skips import Skip
from crnn.errors import CrnnError
from crnn.training.input.batches import Batch, Pool, Pools

DEAD_WORKER = (
    "a data loader worker died, most often for lack of memory or of shared memory (/dev/shm); "
    "in Docker, add --shm-size=2g. Otherwise resume with fewer data.workers, or with data.workers=0"
)


def stream_batches(
    pools: Pools, first_step: int, workers: int, device: torch.device, on_skip: Callable[[Skip], None]
) -> Generator[list[Batch], None, None]:
    """Each step's batch, in parts, from `first_step` on."""
    first_pool, done = divmod(first_step, pools.size)
    if workers:
        _allow_open_files()
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "This DataLoader will create")
        loader = iter(
            DataLoader(
                _ErrorsAsItems(pools),
                batch_size=None,
                sampler=itertools.count(first_pool),
                num_workers=workers,
                worker_init_fn=_start_worker,
                pin_memory=device.type == "cuda",
            )
        )
    try:
        for pool in loader:
            if isinstance(pool, CrnnError):
                raise pool
            for skip in pool.skips:
                on_skip(skip)
            yield from pool.steps[done:]
            done = 0
    except (ConnectionError, EOFError, FileNotFoundError) as error:
        if workers:  # Its tensors were still to be fetched from it.
            raise CrnnError(DEAD_WORKER) from error
        raise
    finally:
        del loader


class _ErrorsAsItems(Dataset[Pool | CrnnError]):
    """torch would put the worker's whole traceback into a raised error's message."""

    def __init__(self, pools: Pools) -> None:
        self._pools = pools

    def __getitem__(self, index: int) -> Pool | CrnnError:
        try:
            pool = self._pools[index]
        except CrnnError as error:
            return error
        if get_worker_info():
            # Left to the queue's thread, a failure would drop the pool and leave the run waiting for it.
            try:
                for tensor in (tensor for step in pool.steps for batch in step for tensor in batch):
                    tensor.share_memory_()
            except (RuntimeError, OSError):
                return CrnnError(DEAD_WORKER)
        return pool


def _allow_open_files() -> None:
    """Every shared tensor holds descriptors, and the usual limit of 1,024 is soon reached."""
    if sys.platform != "win32":
        import resource

        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        with suppress(ValueError, OSError):
            wanted = 1 << 20 if hard == resource.RLIM_INFINITY else hard
            resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, wanted), hard))


def _start_worker(_worker: int) -> None:
    # Ctrl-C and schedulers signal the whole process group, and the step must still finish.
    for name in ("SIGINT", "SIGTERM", "SIGHUP"):
        signal.signal(getattr(signal, name, signal.SIGINT), signal.SIG_IGN)
    # Each tensor is handed over by a second thread, which would otherwise wait 5 ms at every turn.
    sys.setswitchinterval(5e-4)
