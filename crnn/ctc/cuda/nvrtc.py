"""Compiling the kernels with the NVRTC library that comes with torch's CUDA wheels."""

from __future__ import annotations

import ctypes
import ctypes.util
import functools
import sys
from collections.abc import Iterator
from ctypes import POINTER, byref, c_char_p, c_int, c_size_t, c_void_p
from importlib import resources
from pathlib import Path

import torch

_SOURCES = ("common.cu", "softmax.cu", "lattice.cu")

_SIGNATURES = {
    "nvrtcGetNumSupportedArchs": (POINTER(c_int),),
    "nvrtcGetSupportedArchs": (POINTER(c_int),),
    "nvrtcCreateProgram": (POINTER(c_void_p), c_char_p, c_char_p, c_int, c_void_p, c_void_p),
    "nvrtcCompileProgram": (c_void_p, c_int, POINTER(c_char_p)),
    "nvrtcDestroyProgram": (POINTER(c_void_p),),
    **{f"nvrtcGet{what}Size": (c_void_p, POINTER(c_size_t)) for what in ("ProgramLog", "CUBIN", "PTX")},
    **{f"nvrtcGet{what}": (c_void_p, c_char_p) for what in ("ProgramLog", "CUBIN", "PTX")},
}


def source() -> str:
    folder = resources.files(__package__)
    return "".join(f'#line 1 "{name}"\n{(folder / name).read_text("utf-8")}' for name in _SOURCES)


def supported_architectures() -> list[int]:
    count = c_int()
    _call("nvrtcGetNumSupportedArchs", byref(count))
    architectures = (c_int * count.value)()
    _call("nvrtcGetSupportedArchs", architectures)
    return list(architectures)


@functools.cache
def compile_kernels(architecture: int) -> bytes:
    """Machine code for sm_`architecture`, or PTX for the driver to finish if NVRTC is older than the GPU."""
    supported = supported_architectures()
    if architecture < min(supported):
        raise RuntimeError(f"this NVRTC needs sm_{min(supported)} or newer, and the GPU is sm_{architecture}")
    closest = max(known for known in supported if known <= architecture)
    output, target = ("CUBIN", "sm") if closest == architecture else ("PTX", "compute")
    # Flushing denormals makes exp2f a single instruction.
    options = [f"--gpu-architecture={target}_{closest}".encode(), b"--std=c++17", b"--ftz=true"]

    program = c_void_p()
    _call("nvrtcCreateProgram", byref(program), source().encode(), b"crnn_ctc.cu", 0, None, None)
    try:
        _call("nvrtcCompileProgram", program, len(options), (c_char_p * len(options))(*options))
        return _output(program, output)
    except RuntimeError as error:
        log = _output(program, "ProgramLog").rstrip(b"\0").decode(errors="replace")
        raise RuntimeError(f"{error}\n{log}") from None
    finally:
        _call("nvrtcDestroyProgram", byref(program))


def _output(program: c_void_p, what: str) -> bytes:
    size = c_size_t()
    _call(f"nvrtcGet{what}Size", program, byref(size))
    buffer = ctypes.create_string_buffer(size.value)
    _call(f"nvrtcGet{what}", program, buffer)
    return buffer.raw


def _call(name: str, *arguments: object) -> None:
    if status := getattr(_library(), name)(*arguments):
        raise RuntimeError(f"{name} failed: {_library().nvrtcGetErrorString(status).decode()}")


@functools.cache
def _library() -> ctypes.CDLL:
    path = next(_candidates(), None)
    if path is None:
        raise OSError("the NVRTC library, which comes with torch's CUDA wheels, was not found")
    # NVRTC opens its builtins by bare name, which finds them only if they are already loaded.
    for builtins in path.parent.glob("*nvrtc-builtins*") if path.is_absolute() else ():
        if ".alt" not in builtins.name and {".so", ".dll"} & set(builtins.suffixes):
            ctypes.CDLL(str(builtins))
    library = ctypes.CDLL(str(path))
    for name, argument_types in _SIGNATURES.items():
        getattr(library, name).argtypes = argument_types
    library.nvrtcGetErrorString.restype = c_char_p
    return library


def _candidates() -> Iterator[Path]:
    """Torch's own copy first: its version is one that the installed driver can run."""
    major = (torch.version.cuda or "*").split(".")[0]
    torch_folder = Path(torch.__file__).parent
    if sys.platform == "win32":
        for folder in (torch_folder / "lib", Path(sys.prefix, "bin"), Path(sys.prefix, "Library", "bin")):
            yield from folder.glob(f"nvrtc64_{major}?_0.dll")
        return
    # CUDA 11 names it libnvrtc.so.11.2, whatever its minor version.
    for root in (str(torch_folder.parent), *sys.path):
        for package in (f"cu{major}", "cuda_nvrtc"):
            yield from Path(root).absolute().glob(f"nvidia/{package}/lib/libnvrtc.so.{major}*")
    yield from Path(sys.prefix).glob(f"lib/libnvrtc.so.{major}*")
    if name := ctypes.util.find_library("nvrtc"):
        yield Path(name)
