"""The `backend` fixture runs a test on every implementation of the loss that this machine has."""

import ctypes
import dataclasses
import functools
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import torch
import torch.nn.functional as F

from crnn import ctc
from crnn.ctc import api, cpu
from crnn.ctc.cuda import nvrtc
from crnn.ctc.cuda.driver import Module
from crnn.ctc.cuda.launcher import Launcher


class ShimLauncher(Launcher):
    def __init__(self, path):
        super().__init__(Module(b"", 0, str(path)))
        self.path, self.shim = path, ctypes.CDLL(str(path))

    def stream(self, device):
        return 0


@pytest.fixture(scope="session")
def build_shim(tmp_path_factory):
    """Compiles CUDA source for the CPU, and returns a launcher of it."""
    if sys.platform != "linux" or not shutil.which("g++"):
        pytest.skip("the CUDA shim needs Linux and g++")
    if subprocess.run(["g++", "-xc++", "-fsyntax-only", "-"], input=b"_Float16 x;", check=False).returncode:
        pytest.skip("the CUDA shim needs _Float16, which came with g++ 12")

    @functools.cache
    def build(source):
        folder = tmp_path_factory.mktemp("shim")
        (folder / "kernels.cu").write_text(
            re.sub(r"__shared__ (\w+) (\w+)(.*);", r"SHARED(\1, \2, \3)", source)
        )
        flags = "-std=c++17 -O1 -shared -fPIC -fno-strict-aliasing -fno-gnu-unique -U_FORTIFY_SOURCE"
        # A misaligned 16-byte access faults on a GPU, so it must here too.
        flags += " -fsanitize=alignment -fsanitize-undefined-trap-on-error"
        shim, built = Path(__file__).with_name("cuda_shim.cpp"), folder / "shim.so"
        include = f'-DKERNEL_SOURCE="{folder / "kernels.cu"}"'
        subprocess.run(["g++", *flags.split(), include, shim, "-o", built, "-ldl"], check=True)
        return ShimLauncher(built)

    return build


@pytest.fixture(scope="session")
def shim(build_shim):
    return build_shim(nvrtc.source())


@pytest.fixture
def cpu_kernel():
    if reason := ctc.fallback_reason("cpu"):
        pytest.skip(reason)
    return cpu.library()


@dataclasses.dataclass
class Backend:
    """The public functions, taking CPU tensors and giving a CPU loss wherever they run."""

    id: str
    name: str
    device: str = "cpu"

    def ctc_loss(self, logits, *arguments, **options):
        return ctc.ctc_loss(logits.to(self.device), *arguments, **options, backend=self.name).cpu()

    def linear_ctc_loss(self, features, weight, bias, *arguments, **options):
        layer = (None if each is None else each.to(self.device) for each in (features, weight, bias))
        return ctc.linear_ctc_loss(*layer, *arguments, **options, backend=self.name).cpu()


@pytest.fixture(params=["portable", "cpu", "cpu-plain", "shim", "shim-reversed", "gpu", "gpu-portable"])
def backend(request, monkeypatch):
    kind = request.param
    if kind.startswith("gpu"):
        if not torch.cuda.is_available():
            pytest.skip("no GPU")
        return Backend(kind, "cuda" if kind == "gpu" else "portable", "cuda")
    if kind.startswith("cpu"):
        kernel = request.getfixturevalue("cpu_kernel")
        if kind == "cpu-plain":
            # What an Arm or Windows machine runs.
            monkeypatch.setattr(kernel, "use_avx2", False)
            monkeypatch.setattr(kernel, "openmp_parallel", None)
        return Backend(kind, "cpu")
    if kind.startswith("shim"):
        launcher = request.getfixturevalue("shim")
        launcher.shim.shim_set_order(kind == "shim-reversed")
        monkeypatch.setattr(api, "select", lambda *_: launcher)
        return Backend(kind, "cuda")
    return Backend(kind, "portable")


@pytest.fixture(scope="session")
def reference():
    """Torch's loss in float64, for padded labels."""

    def loss(logits, labels, input_lengths, label_lengths, **options):
        lengths = torch.as_tensor(input_lengths), torch.as_tensor(label_lengths)
        return F.ctc_loss(logits.double().log_softmax(2), torch.as_tensor(labels), *lengths, **options)

    return loss


@pytest.fixture(scope="session")
def random_batch():
    """Logits, padded labels and ragged lengths. The first sample is full, and every label fits."""

    def make(frames, samples, classes, length, dtype=torch.float32, scale=1.0, seed=0):
        generator = torch.Generator().manual_seed(seed)
        logits = (scale * torch.randn(frames, samples, classes, generator=generator)).to(dtype)
        labels = torch.randint(1, classes, (samples, length), generator=generator)
        input_lengths = torch.randint(min(2 * length, frames), frames + 1, (samples,), generator=generator)
        label_lengths = torch.randint(length + 1, (samples,), generator=generator)
        input_lengths[0], label_lengths[0] = frames, length
        return logits.requires_grad_(), labels, input_lengths, label_lengths

    return make


@pytest.fixture(scope="session")
def relative_error():
    return lambda actual, expected: float((actual.double() - expected).norm() / expected.double().norm())


@pytest.fixture(autouse=True)
def _several_threads():
    """A parallel test run has one thread a worker, which would leave the kernel's threading untried."""
    before = torch.get_num_threads()
    torch.set_num_threads(max(2, before))
    yield
    torch.set_num_threads(before)
