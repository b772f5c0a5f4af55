"""Timing and memory measurement, shared by the two CTC benchmarks."""

from __future__ import annotations

import ctypes
import os
import platform
import re
import statistics
import time
from collections.abc import Callable, Sequence
from pathlib import Path

import torch

Contenders = dict[str, Callable[[], object]]


def describe(device: torch.device) -> str:
    if device.type == "cuda":
        return f"{torch.cuda.get_device_name(device)}, torch {torch.__version__}"
    info = Path("/proc/cpuinfo")
    model = re.search(r"model name\s*: (.*)", info.read_text()) if info.exists() else None
    return (
        f"{model[1] if model else platform.machine()}, {torch.get_num_threads()} threads, "
        f"torch {torch.__version__}, THP_MEM_ALLOC_ENABLE={os.environ.get('THP_MEM_ALLOC_ENABLE', '0')}"
    )


def median_milliseconds(contenders: Contenders, device: torch.device, seconds: float) -> dict[str, float]:
    """Contenders take turns, for at least five rounds. A GPU starts each call idle, so host time counts."""
    wait = torch.cuda.synchronize if device.type == "cuda" else lambda: None
    times: dict[str, list[float]] = {name: [] for name in contenders}
    deadline, rounds = time.perf_counter() + seconds, 0
    while rounds < 5 or time.perf_counter() < deadline:
        for name, run in contenders.items():
            wait()
            start = time.perf_counter()
            run()
            wait()
            times[name].append(time.perf_counter() - start)
        rounds += 1
    return {name: 1e3 * statistics.median(each) for name, each in times.items()}


def peak_megabytes(run: Callable[[], object], device: torch.device) -> float:
    """Extra memory at the peak of one call, results included. NaN on a CPU without Linux and glibc.

    On a CPU this must be the first call of its size in the process, or a cache may hide memory.
    """
    if device.type == "cuda":
        torch.cuda.reset_peak_memory_stats()
        before = torch.cuda.memory_allocated()
        run()
        return (torch.cuda.max_memory_allocated() - before) / 1e6
    if platform.libc_ver()[0] != "glibc":
        run()
        return float("nan")
    ctypes.CDLL(None).malloc_trim(0)
    # Sets the process's high-water mark back to its present size.
    Path("/proc/self/clear_refs").write_text("5")
    before = _high_water_bytes()
    run()
    return (_high_water_bytes() - before) / 1e6


def _high_water_bytes() -> int:
    return 1024 * int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0])


def kernel_profile(run: Callable[[], object], calls: int = 10) -> str:
    """Where one call's time goes on a GPU, in microseconds: the host's share, then each kernel's."""
    torch.cuda.synchronize()
    start = time.perf_counter()
    for _ in range(calls):
        run()
    host = (time.perf_counter() - start) / calls * 1e6
    torch.cuda.synchronize()
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]) as profiler:
        for _ in range(calls):
            run()
        torch.cuda.synchronize()
    kernels = sorted(
        ((each.device_time_total / calls, each.key) for each in profiler.key_averages()), reverse=True
    )
    parts = (f"{name.removeprefix('void ')[:32]} {spent:.0f}" for spent, name in kernels[:8] if spent)
    return f"host {host:.0f}; " + ", ".join(parts)


def three_figures(value: float) -> str:
    return f"{value:.3g}" if value < 999 else f"{value:.0f}"


def print_row(cells: Sequence[str], header: bool = False) -> None:
    print("| " + " | ".join(cells) + " |", flush=True)
    if header:
        print_row(["---"] * len(cells))
