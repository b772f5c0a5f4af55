"""Running an exported model with ONNX Runtime."""

import json
import re
from pathlib import Path
from typing import Any

import numpy as np

from crnn.checkpoint import seal
from crnn.checkpoint.description import Description
from crnn.cores import usable_cores
from crnn.decoding.scores import Scores
from crnn.errors import CrnnError

_CUDA = "CUDAExecutionProvider"
METADATA_KEY = "crnn"
INSTALL_HINT = "pip install onnx onnxruntime"


def open_session(path: Path, device: str | None, threads: int = 1) -> Any:
    """On the device asked for, or not at all: ONNX Runtime would fall back to the CPU."""
    try:
        import onnxruntime
    except ImportError as error:
        raise CrnnError(f"reading {path} needs ONNX Runtime: {INSTALL_HINT}") from error
    options = onnxruntime.SessionOptions()
    options.log_severity_level, options.intra_op_num_threads = 3, threads
    providers: list[Any] = ["CPUExecutionProvider"]
    no_device = CrnnError(
        f"{path} cannot run on {device}; use cpu, or cuda with onnxruntime-gpu and its CUDA libraries"
    )
    if not _is_cpu(device):
        if (
            not (gpu := re.fullmatch(r"cuda(?::(\d+))?", str(device)))
            or _CUDA not in onnxruntime.get_available_providers()
        ):
            raise no_device
        if hasattr(onnxruntime, "preload_dlls"):  # From 1.21; it finds the libraries that pip installed.
            onnxruntime.preload_dlls()
        providers.insert(0, (_CUDA, {"device_id": int(gpu[1] or 0), "use_tf32": 0}))
    if seal.is_damaged(data := path.read_bytes()):
        raise CrnnError(f"{path} is damaged: its checksum fails; copy or export it again")
    try:
        session = onnxruntime.InferenceSession(data, options, providers, enable_fallback=False)
    except Exception as error:  # ONNX Runtime's errors share no narrower base.
        if not _is_cpu(device) and "CUDA" in str(error):
            raise no_device from error
        raise CrnnError(f"{path} is not a readable ONNX file; copy or export it again") from error
    if not _is_cpu(device) and _CUDA not in session.get_providers():
        raise no_device
    return session


def _is_cpu(device: str | None) -> bool:
    return device in (None, "auto", "cpu")


class OnnxEngine:
    def __init__(self, path: Path, device: str | None = None) -> None:
        self._session = open_session(path, device)
        # A line to a core is faster than all cores on one line: an LSTM's steps are too small to share.
        self.threads, self.batch_pixels = (usable_cores(), 512) if _is_cpu(device) else (1, 16384)
        metadata = self._session.get_modelmeta().custom_metadata_map
        if METADATA_KEY not in metadata:
            raise CrnnError(
                f"{path} holds no alphabet or preprocessing; only files from crnn export can be read"
            )
        self.description = Description.from_plain(json.loads(metadata[METADATA_KEY]), path)

    def scores(self, images: np.ndarray, widths: np.ndarray, every_class: bool = True) -> list[Scores]:
        log_probs, frames = self._session.run(["log_probs", "frames"], {"images": images, "widths": widths})
        return [Scores.of_all(line[:count]) for line, count in zip(log_probs, frames, strict=True)]
