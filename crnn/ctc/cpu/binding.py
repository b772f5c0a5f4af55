"""Loading the compiled kernel, and the ctypes form of interface.h."""

import ctypes
import importlib.util
from ctypes import POINTER, c_float, c_int, c_int64, c_void_p

import torch

_INTERFACE_VERSION = 1


def _fields(kind: type, names: str) -> list[tuple[str, type]]:
    return [(name, kind) for name in names.split()]


class Threads(ctypes.Structure):
    _fields_ = (("openmp_parallel", c_void_p), ("count", c_int64))


class LossProblem(ctypes.Structure):
    _fields_ = (
        *_fields(c_void_p, "logits gradient labels frames lengths gradient_weights losses"),
        *_fields(c_int64, "logits_frame_stride logits_sample_stride"),
        *_fields(c_int64, "gradient_frame_stride gradient_sample_stride"),
        *_fields(c_int64, "max_frames samples classes blank"),
    )


class SparseProblem(ctypes.Structure):
    _fields_ = (
        *_fields(c_void_p, "residual features weight feature_norms weight_norms"),
        *_fields(c_void_p, "features_gradient weight_gradient features_error weight_error"),
        *_fields(c_int64, "rows classes width"),
        ("threshold", c_float),
    )


class Library:
    """Raises OSError, with the remedy, if the kernel is missing or out of date."""

    def __init__(self, path: str | None = None) -> None:
        self._native = native = ctypes.CDLL(path or _installed_path())
        if native.ctc_interface_version() != _INTERFACE_VERSION:
            raise OSError("the CPU kernel was built from another version of its source; reinstall crnn")
        native.ctc_loss.argtypes = POINTER(LossProblem), POINTER(Threads), c_int
        native.ctc_sparse_products.argtypes = POINTER(SparseProblem), POINTER(Threads), c_int
        self.use_avx2 = bool(native.ctc_has_avx2())
        self.openmp_parallel = _torchs_openmp_parallel()

    def solve(self, problem: LossProblem | SparseProblem) -> None:
        entry = (
            self._native.ctc_loss if isinstance(problem, LossProblem) else self._native.ctc_sparse_products
        )
        if entry(problem, Threads(self.openmp_parallel, torch.get_num_threads()), self.use_avx2):
            raise MemoryError("the CTC kernel could not allocate its working memory")


def _installed_path() -> str:
    # It is named and placed like an extension module, but has no Python inside and is never imported.
    spec = importlib.util.find_spec("._kernel", __package__)
    if spec is None or spec.origin is None:
        raise OSError("the CPU kernel was not built; install a C++ compiler and reinstall crnn")
    return spec.origin


def _torchs_openmp_parallel() -> int | None:
    """GNU's, LLVM's and Intel's runtimes all export this; looking from torch finds the one it uses."""
    try:
        return ctypes.cast(ctypes.CDLL(torch._C.__file__).GOMP_parallel, c_void_p).value
    except (OSError, AttributeError):
        return None
