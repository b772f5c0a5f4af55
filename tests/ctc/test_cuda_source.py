"""The CUDA back end, as far as it can be checked without a GPU."""

import ctypes
import sys
import warnings

import pytest
import torch

from crnn.ctc import cuda, fallback_reason, resolve_backend
from crnn.ctc.cuda import nvrtc, selfcheck
from crnn.ctc.cuda.driver import Launch, Module
from crnn.ctc.cuda.launcher import Problem

needs_nvrtc = pytest.mark.skipif(not torch.version.cuda, reason="this build of torch has no NVRTC")
CPU = torch.device("cpu")


@needs_nvrtc
@pytest.mark.parametrize("architecture", [75, 80, 90, 100, 120])
def test_it_compiles(architecture):
    if architecture not in nvrtc.supported_architectures():
        pytest.skip("this NVRTC is older than the architecture")
    image = nvrtc.compile_kernels(architecture)
    assert image.startswith(b"\x7fELF")
    assert b"crnn_ctc_softmax_bfloat16" in image


@needs_nvrtc
def test_a_newer_gpu_gets_ptx_with_wide_loads():
    ptx = nvrtc.compile_kernels(990)
    assert ptx.endswith(b"\0")
    assert b"ld.global.v4" in ptx
    assert b"st.global.v4" in ptx


@needs_nvrtc
def test_an_older_gpu_is_refused():
    with pytest.raises(RuntimeError, match="the GPU is sm_20"):
        nvrtc.compile_kernels(20)


@needs_nvrtc
def test_a_compile_error_shows_the_log(monkeypatch):
    monkeypatch.setattr(nvrtc, "source", lambda: "int x = misspelt;")
    with pytest.raises(RuntimeError, match="misspelt"):
        nvrtc.compile_kernels.__wrapped__(80)


def test_the_argument_has_one_size_on_both_sides(shim):
    assert ctypes.sizeof(Problem) == shim.shim.shim_argument_size()


def test_driver_errors_are_raised(shim):
    with pytest.raises(RuntimeError, match="cuDeviceGet failed with error 1: refused"):
        Module(b"", 1, str(shim.path))
    with pytest.raises(RuntimeError, match="cuLaunchKernel failed"):
        Module(b"", 0, str(shim.path)).launch([Launch("crnn_ctc_lattice_long", 1, 2048)], Problem(), 0)


def test_the_self_check_passes_in_any_mode_and_draws_no_random_numbers(shim):
    state = torch.get_rng_state()
    with torch.inference_mode(), torch.autocast("cpu"):
        selfcheck.check(shim, CPU)
    assert torch.equal(state, torch.get_rng_state())


def test_the_shim_and_the_self_check_catch_a_missing_barrier(build_shim):
    with pytest.raises(RuntimeError, match="differ from the portable path"):
        selfcheck.check(build_shim(nvrtc.source().replace("__syncthreads();", "", 1)), CPU)


def test_a_failed_start_falls_back_with_one_warning(monkeypatch):
    def fail(device):
        raise OSError("no driver here")

    monkeypatch.setattr(cuda, "_outcomes", {})
    monkeypatch.setattr(cuda, "_start", fail)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    with pytest.warns(RuntimeWarning, match="no driver here"):
        assert resolve_backend("cuda:0") == "portable"
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        assert "no driver here" in fallback_reason("cuda:0")
        with pytest.raises(ValueError, match="no driver here"):
            resolve_backend("cuda:0", "cuda")


@pytest.mark.skipif(sys.platform == "win32", reason="Linux's file names")
def test_cuda_11s_nvrtc_is_found(tmp_path, monkeypatch):
    library = tmp_path / "nvidia" / "cuda_nvrtc" / "lib" / "libnvrtc.so.11.2"
    library.parent.mkdir(parents=True)
    library.touch()
    monkeypatch.setattr(torch.version, "cuda", "11.8")
    monkeypatch.syspath_prepend(tmp_path)
    assert library in nvrtc._candidates()
