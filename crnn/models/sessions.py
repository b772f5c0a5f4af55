"""Opening an ONNX file with ONNX Runtime."""

import re
from pathlib import Path
from typing import Any

import onnxruntime

from crnn.errors import CrnnError
from crnn.models import seal

METADATA_KEY = "crnn"
WEIGHTS_NAME = "weights.pt"  # What a graph calls the checkpoint that it points into.
_CUDA = "CUDAExecutionProvider"


def open_session(path: Path, device: str | None, threads: int = 1, weights: Path | None = None) -> Any:
    """On the device asked for, or not at all: ONNX Runtime would fall back to the CPU."""
    options = onnxruntime.SessionOptions()
    options.log_severity_level, options.intra_op_num_threads = 4, threads
    providers: list[Any] = ["CPUExecutionProvider"]
    no_device = CrnnError(
        f"{path} cannot run on {device}; use cpu, or cuda with onnxruntime-gpu and its CUDA libraries"
    )
    if not is_cpu(device):
        if (
            not (gpu := re.fullmatch(r"cuda(?::(\d+))?", str(device)))
            or _CUDA not in onnxruntime.get_available_providers()
        ):
            raise no_device
        onnxruntime.preload_dlls()  # It finds the libraries that pip installed.
        providers.insert(0, (_CUDA, {"device_id": int(gpu[1] or 0), "use_tf32": 0}))
    if seal.is_damaged(data := path.read_bytes()):
        raise CrnnError(f"{path} is damaged: its checksum fails; copy or export it again")
    if weights:
        if seal.of_weights(stored := weights.read_bytes()).encode() not in data:
            raise CrnnError(
                f"{weights} is damaged, or is not the checkpoint that {path.name} was made for; install crnn "
                "again, and give a model of your own as `checkpoint`"
            )
        options.add_external_initializers_from_files_in_memory([WEIGHTS_NAME], [stored], [len(stored)])
    elif seal.WEIGHTS_KEY.encode() in data:
        raise CrnnError(
            f"{path} is the bundled model's graph, without its weights; `crnn export` writes both"
        )
    try:
        session = onnxruntime.InferenceSession(data, options, providers, enable_fallback=False)
    except Exception as error:  # ONNX Runtime's errors share no narrower base.
        if not is_cpu(device) and "CUDA" in str(error):
            raise no_device from error
        raise CrnnError(f"{path} is not a readable ONNX file; copy or export it again") from error
    if not is_cpu(device) and _CUDA not in session.get_providers():
        raise no_device
    return session


def is_cpu(device: str | None) -> bool:
    return device in (None, "auto", "cpu")
