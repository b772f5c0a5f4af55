"""Loading and launching compiled kernels through the CUDA driver API."""

from __future__ import annotations

import ctypes
import sys
from collections.abc import Iterable
from ctypes import POINTER, byref, c_char_p, c_int, c_uint, c_void_p
from typing import NamedTuple

# Where cuda.h maps a name to its _v2, the plain symbol is an obsolete function.
_SIGNATURES = {
    "cuInit": (c_uint,),
    "cuGetErrorString": (c_int, POINTER(c_char_p)),
    "cuDeviceGet": (POINTER(c_int), c_int),
    "cuDevicePrimaryCtxRetain": (POINTER(c_void_p), c_int),
    "cuCtxPushCurrent_v2": (c_void_p,),
    "cuCtxPopCurrent_v2": (POINTER(c_void_p),),
    "cuModuleLoadData": (POINTER(c_void_p), c_char_p),
    "cuModuleGetFunction": (POINTER(c_void_p), c_void_p, c_char_p),
    # Function, grid x y z, block x y z, dynamic shared memory, stream, arguments, extra.
    "cuLaunchKernel": (c_void_p, *[c_uint] * 7, c_void_p, POINTER(c_void_p), c_void_p),
}


class Launch(NamedTuple):
    kernel: str
    blocks: int
    threads: int


class Module:
    """Compiled kernels in one device's primary context, which is the context that torch uses."""

    def __init__(self, image: bytes, device_index: int, driver_path: str | None = None) -> None:
        self._driver = ctypes.CDLL(
            driver_path or ("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
        )
        for name, argument_types in _SIGNATURES.items():
            getattr(self._driver, name).argtypes = argument_types
        self._context, self._module = c_void_p(), c_void_p()
        self._functions: dict[str, c_void_p] = {}

        device = c_int()
        self._call("cuInit", 0)
        self._call("cuDeviceGet", byref(device), device_index)
        self._call("cuDevicePrimaryCtxRetain", byref(self._context), device)
        self._call("cuCtxPushCurrent_v2", self._context)
        try:
            self._call("cuModuleLoadData", byref(self._module), image)
        finally:
            self._call("cuCtxPopCurrent_v2", byref(c_void_p()))

    def launch(self, launches: Iterable[Launch], argument: ctypes.Structure, stream: int) -> None:
        """Queue kernels that each take `argument` by value."""
        arguments = (c_void_p * 1)(ctypes.addressof(argument))
        # This thread may have another device's context, or, if it is autograd's, none.
        self._call("cuCtxPushCurrent_v2", self._context)
        try:
            for kernel, blocks, threads in launches:
                function = self._function(kernel)
                self._call(
                    "cuLaunchKernel", function, blocks, 1, 1, threads, 1, 1, 0, stream, arguments, None
                )
        finally:
            self._call("cuCtxPopCurrent_v2", byref(c_void_p()))

    def _function(self, name: str) -> c_void_p:
        if name not in self._functions:
            function = c_void_p()
            self._call("cuModuleGetFunction", byref(function), self._module, name.encode())
            self._functions[name] = function
        return self._functions[name]

    def _call(self, name: str, *arguments: object) -> None:
        if status := getattr(self._driver, name)(*arguments):
            text = c_char_p()
            self._driver.cuGetErrorString(status, byref(text))
            raise RuntimeError(f"{name} failed with error {status}: {(text.value or b'unknown').decode()}")
