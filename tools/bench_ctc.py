"""Time and peak memory of `ctc_loss` beside its peers, forward and backward from logits.

The floor is a bare copy of the logits into a reused buffer. Paddle takes part where it is installed.
"""

from __future__ import annotations

import argparse
import importlib.util
import math
import multiprocessing
from collections import deque
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from typing import Any, NamedTuple
from unittest import mock

import torch
import torch.nn.functional as F
from bench_ctc_measure import (
    Contenders,
    describe,
    kernel_profile,
    median_milliseconds,
    peak_megabytes,
    print_row,
    three_figures,
)
from torch import Tensor

from crnn.ctc import buffers, ctc_loss, resolve_backend


class Case(NamedTuple):
    shape: tuple[int, int, int, int]
    dtype: torch.dtype = torch.float32
    ragged: bool = False
    batch_major: bool = False

    def __str__(self) -> str:
        notes = [str(self.dtype).removeprefix("torch.")] * (self.dtype != torch.float32)
        return " ".join(
            [str(self.shape), *notes, *["ragged"] * self.ragged, *["batch-major"] * self.batch_major]
        )


CASES = [
    Case((70, 64, 6764, 10)),
    Case((150, 64, 5000, 20)),
    Case((150, 64, 28, 40)),
    Case((40, 128, 18385, 12)),
    Case((70, 1, 6764, 10)),
    Case((70, 64, 6764, 10), ragged=True),
]
GPU_CASES = [
    Case((150, 64, 5000, 20), torch.bfloat16),
    Case((150, 64, 5000, 20), torch.float16),
    Case((100, 512, 8451, 25), torch.bfloat16, batch_major=True),
    Case((2000, 16, 28, 600)),
]


def contenders(case: Case, device: torch.device) -> Contenders:
    """Each but the copy returns its loss and gradient, and is given its inputs in the form it likes best."""
    frames, samples, classes, length = case.shape
    torch.manual_seed(0)
    logits = torch.randn(frames, samples, classes, device=device, dtype=case.dtype)
    if case.batch_major:
        logits = logits.transpose(0, 1).contiguous().transpose(0, 1)
    logits.requires_grad_()
    padded = torch.randint(1, classes, (samples, length))
    shares = torch.linspace(1, 0.3 if case.ragged else 1, samples)[torch.randperm(samples)]
    lengths = (shares * frames).round().long(), (shares * length).round().long()
    flat = padded[torch.arange(length) < lengths[1][:, None]]
    flat_on_device, for_cudnn = flat.to(device), [each.int() for each in (flat, *lengths)]

    def differentiated(forward: Callable[[], Tensor]) -> Callable[[], object]:
        return lambda: (loss := forward(), torch.autograd.grad(loss, logits)[0])

    def torchs(*targets: Tensor) -> Tensor:
        return F.ctc_loss(logits.log_softmax(2, torch.float32), *targets, reduction="sum")

    def ours(backend: str) -> Tensor:
        return ctc_loss(logits, flat, *lengths, reduction="sum", backend=backend)

    found = {
        "ours": differentiated(lambda: ours(device.type)),
        "torch": differentiated(lambda: torchs(flat_on_device, *lengths)),
        "portable": differentiated(lambda: ours("portable")),
    }
    # Torch picks cuDNN by itself, for the batches that cuDNN can take.
    if device.type == "cuda" and "Cudnn" in str(torchs(*for_cudnn).grad_fn.next_functions):
        found["cuDNN"] = differentiated(lambda: torchs(*for_cudnn))
    if device.type == "cpu":
        found["ours, no reuse"] = lambda: without_reuse(found["ours"])
    if device.type == "cpu" and importlib.util.find_spec("paddle"):
        found["Paddle"] = paddles(logits, padded.int(), *lengths)
    source, buffer = logits.detach(), torch.zeros_like(logits)
    return found | {"copy": lambda: buffer.copy_(source)}


def without_reuse(run: Callable[[], Any]) -> Any:
    """As in a process's first call, or when the caller keeps every gradient."""
    with mock.patch.object(buffers, "_spare", deque(maxlen=0)):
        return run()


def paddles(*tensors: Tensor) -> Callable[[], object]:
    import paddle

    logits, *targets = (paddle.to_tensor(each.detach().numpy()) for each in tensors)
    logits.stop_gradient = False

    def run() -> object:
        loss = paddle.nn.functional.ctc_loss(logits, *targets, reduction="sum")
        return loss, paddle.grad(loss, logits)[0]

    return run


def measure(case: Case, device: torch.device, seconds: float, columns: list[str]) -> None:
    # Libraries load on a tiny batch, where they are not counted as the loss's memory.
    for run in contenders(Case((8, 2, 30, 2), case.dtype), device).values():
        run()
    field = contenders(case, device)
    memory = {name: without_reuse(partial(peak_megabytes, run, device)) for name, run in field.items()}
    losses = {name: run()[0].item() for name, run in field.items() if name != "copy"}
    if not all(math.isclose(loss, losses["torch"], rel_tol=1e-4) for loss in losses.values()):
        raise SystemExit(f"the contenders disagree at {case}: {losses}")
    times = median_milliseconds(field, device, seconds)
    ours, best_torch = times["ours"], min(times["torch"], times.get("cuDNN", math.inf))
    cells = (
        f"{three_figures(times[name])} ({memory[name]:.0f})" if name in times else "-" for name in columns
    )
    print_row(
        [
            str(case),
            *cells,
            three_figures(times["copy"]),
            f"{best_torch / ours:.1f}",
            f"{ours / times['copy']:.2f}",
        ]
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", type=torch.device, default="cpu", help="cpu or cuda")
    parser.add_argument("--seconds", type=float, default=2, help="the least time spent timing a shape")
    parser.add_argument("--profile", action="store_true", help="on a GPU, also time each kernel")
    arguments = parser.parse_args()
    device, on_gpu = arguments.device, arguments.device.type == "cuda"
    resolve_backend(device, device.type)

    print(f"{describe(device)}. Median ms (peak extra MB).\n")
    columns = (
        ["ours", "portable", "torch", "cuDNN"]
        if on_gpu
        else ["ours", "ours, no reuse", "portable", "torch", "Paddle"]
    )
    print_row(["(T, N, C, L)", *columns, "copy", "best torch / ours", "ours / copy"], header=True)
    if on_gpu:
        for case in CASES + GPU_CASES:
            measure(case, device, arguments.seconds, columns)
        for case in (CASES + GPU_CASES) * arguments.profile:
            print(f"{case}, in microseconds: {kernel_profile(contenders(case, device)['ours'])}", flush=True)
        return
    for case in CASES:
        # A fresh process, so that no allocator starts with memory left from another shape.
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
            process.submit(measure, case, device, arguments.seconds, columns).result()


if __name__ == "__main__":
    main()
