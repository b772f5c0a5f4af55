"""Running a network with torch, and choosing its device."""

import os
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import numpy as np
import torch

from crnn.cores import reading_threads
from crnn.decoding.scores import Scores
from crnn.errors import CrnnError
from crnn.models.description import Description
from crnn.models.network import Network

_TOP_CLASSES = 12
_PRECISION_LOCK = threading.Lock()  # torch's settings are the whole process's.

# OpenMP's threads do not survive a fork, and the child would wait for them for ever.
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=lambda: torch.set_num_threads(1))


def choose_device(name: str | None) -> torch.device:
    if name in (None, "auto"):
        name = "cuda" if torch.cuda.is_available() else "mps" if torch.backends.mps.is_available() else "cpu"
    try:
        device = torch.device(str(name))
        if device.type != "cuda":
            torch.zeros(1, device=device)
        elif (device.index or 0) >= torch.cuda.device_count():  # A tensor would make a context on GPU 0.
            raise RuntimeError(f"torch finds {torch.cuda.device_count()} GPUs")
    except (RuntimeError, AssertionError, ImportError) as error:
        cause = str(error).splitlines()[0]
        raise CrnnError(f"cannot use the device {name} ({cause}); try auto or cpu") from error
    return device


class TorchEngine:
    threads = 1

    def __init__(self, description: Description, network: Network, threads: int | None = None) -> None:
        """Without `threads`, torch's own count stays, which follows OMP_NUM_THREADS."""
        self.description, self._network = description, network
        self._torch_threads = None if threads is None else reading_threads(threads)
        self._device = network.head.weight.device
        # On a CPU, larger batches only push the scores out of the cache.
        self.batch_pixels = 2048 if self._device.type == "cpu" else 16384

    def scores(self, images: np.ndarray, widths: np.ndarray, every_class: bool = True) -> list[Scores]:
        with torch.no_grad(), torch.autocast(self._device.type, enabled=False), ExitStack() as settings:
            if self._device.type == "cuda":
                settings.enter_context(without_tf32())
            if self._torch_threads:
                settings.callback(torch.set_num_threads, torch.get_num_threads())
                torch.set_num_threads(self._torch_threads)
            logits = self._network(torch.from_numpy(images).to(self._device), torch.from_numpy(widths))
            log_probs, frames = logits.log_softmax(2), self.description.spec.frames(widths)
        if every_class or log_probs.is_cpu:
            return [
                Scores.of_all(line[:count])
                for line, count in zip(log_probs.cpu().numpy(), frames, strict=True)
            ]
        return top_scores(log_probs, frames)


@contextmanager
def without_tf32() -> Iterator[None]:
    """TF32 would let a reading depend on its batch, through the choice of kernel."""
    backends: Any = torch.backends
    matmul, cudnn = backends.cuda.matmul, backends.cudnn
    switches, name, off = (
        ((matmul, cudnn.conv, cudnn.rnn), "fp32_precision", "ieee")
        if hasattr(backends, "fp32_precision")  # From 2.9, where reading the older switches can raise.
        else ((matmul, cudnn), "allow_tf32", False)
    )
    with _PRECISION_LOCK, ExitStack() as restoring:
        for switch in switches:
            restoring.callback(setattr, switch, name, getattr(switch, name))
            setattr(switch, name, off)
        yield


def top_scores(log_probs: torch.Tensor, frames: np.ndarray) -> list[Scores]:
    """Copying every class from a GPU would take longer than the network does."""
    values, classes = (each.cpu().numpy() for each in log_probs.topk(min(_TOP_CLASSES, log_probs.shape[2])))
    return [
        Scores.of_top(*(each[:count] for each in line))
        for *line, count in zip(values, classes, frames, strict=True)
    ]
