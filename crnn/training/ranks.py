"""The processes of one run, whether torchrun or `train.devices` started them."""

import gc
import os
import socket
import subprocess
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from datetime import timedelta
from typing import Any, TypeVar

import torch
import torch.distributed as dist
import torch.distributed.nn  # Imported after a group is made, it would keep that group in default arguments.

from crnn.errors import CrnnError
from crnn.reading.engines.with_torch import choose_device

Value = TypeVar("Value")
LOST_RANK = "another process of this run has stopped; see its message, then resume the run"
_PATIENCE = timedelta(hours=2)  # One rank may index millions of lines while the others wait.


@dataclass
class Ranks:
    """Control messages go over gloo, so that they never wait for a GPU."""

    device: torch.device
    rank: int = 0
    count: int = 1
    local_count: int = 1
    control: Any = None

    @property
    def leads(self) -> bool:
        return self.rank == 0

    def maximum(self, values: list[float]) -> list[float]:
        if self.count == 1:
            return values
        shared = torch.tensor(values, dtype=torch.float64)
        dist.all_reduce(shared, dist.ReduceOp.MAX, self.control)
        return shared.tolist()

    def gather(self, value: Value) -> list[Value]:
        """Every rank's value, on every rank."""
        values = [value] * self.count
        if self.count > 1:
            dist.all_gather_object(values, value, self.control)
        return values

    def copy_from_leader(self, tensors: Sequence[torch.Tensor]) -> None:
        for tensor in tensors if self.count > 1 else ():
            dist.broadcast(tensor, 0)

    @contextmanager
    def leader_first(self) -> Iterator[None]:
        """For work whose files the other ranks can then reuse."""
        if not self.leads:
            self.gather(None)
        yield
        if self.leads:
            self.gather(None)


@contextmanager
def join_ranks(device_name: str, devices: int, command: Sequence[str]) -> Iterator[Ranks]:
    """Join torchrun's group, or start `devices - 1` copies of `command` and lead them."""
    device = choose_device(device_name)
    launches = devices > 1 and "WORLD_SIZE" not in os.environ
    with _launched(device, devices, command) if launches else nullcontext(), _joined(device) as ranks:
        yield ranks


@contextmanager
def _joined(device: torch.device) -> Iterator[Ranks]:
    count = int(os.environ.get("WORLD_SIZE", "1"))
    if count == 1:
        if device.type == "cuda" and device.index is not None:
            torch.cuda.set_device(device)
        yield Ranks(device)
        return
    local_count = int(os.environ.get("LOCAL_WORLD_SIZE", "1"))
    if device.type == "cuda":
        device = gpu_of_rank(device, int(os.environ.get("LOCAL_RANK", "0")), local_count)
        torch.cuda.set_device(device)
    elif device.type != "cpu":
        raise CrnnError(f"several processes cannot share {device.type}; set train.device=cpu or use one")
    try:
        use_nccl = device.type == "cuda" and dist.is_nccl_available()
        dist.init_process_group("nccl" if use_nccl else "gloo", timeout=_PATIENCE)
        ranks = Ranks(
            device, dist.get_rank(), count, local_count, dist.new_group(backend="gloo", timeout=_PATIENCE)
        )
        yield ranks
        # A group's threads end with its last reference. One that outlives Python can abort the process.
        ranks.control = None
        gc.collect()
        dist.destroy_process_group()
    except RuntimeError as error:
        if isinstance(error, dist.DistError) or "by peer" in str(error):
            raise CrnnError(LOST_RANK) from error
        raise


def gpu_of_rank(first: torch.device, local_rank: int, count: int) -> torch.device:
    start, present = first.index or 0, torch.cuda.device_count()
    if start + count > present:
        raise CrnnError(
            f"{count} processes need GPUs {start} to {start + count - 1}, and this machine has {present}"
        )
    return torch.device("cuda", start + local_rank)


@contextmanager
def _launched(device: torch.device, devices: int, command: Sequence[str]) -> Iterator[None]:
    """Afterwards this process is as it was, so that a program can train again."""
    if device.type == "cuda":
        gpu_of_rank(device, 0, devices)
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    environment, threads = dict(os.environ), torch.get_num_threads()
    torch.set_num_threads(max(1, threads // devices))
    os.environ.update(MASTER_ADDR="127.0.0.1", MASTER_PORT=str(port), RANK="0", LOCAL_RANK="0")
    os.environ.update(WORLD_SIZE=str(devices), LOCAL_WORLD_SIZE=str(devices))
    if sys.platform == "win32":  # Some of torch's builds for it lack libuv.
        os.environ.setdefault("USE_LIBUV", "0")
    os.environ["OMP_NUM_THREADS"] = str(torch.get_num_threads())
    # The followers must find this very copy of crnn, installed or not.
    os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, sys.path))
    followers = [
        subprocess.Popen(command, env=os.environ | {"RANK": str(rank), "LOCAL_RANK": str(rank)})
        for rank in range(1, devices)
    ]
    try:
        yield
        if any(follower.wait() not in (0, 130, 143) for follower in followers):
            raise CrnnError(LOST_RANK)
    finally:
        for follower in followers:
            follower.kill()
        torch.set_num_threads(threads)
        os.environ.clear()
        os.environ.update(environment)
