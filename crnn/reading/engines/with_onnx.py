"""Running an exported model with ONNX Runtime."""

import json
from pathlib import Path

import numpy as np

from crnn.checkpoint.description import Description
from crnn.cores import usable_cores
from crnn.errors import CrnnError

METADATA_KEY = "crnn"
INSTALL_HINT = "pip install onnx onnxruntime"


class OnnxEngine:
    def __init__(self, path: Path, device: str | None = None) -> None:
        try:
            import onnxruntime
        except ImportError as error:
            raise CrnnError(f"reading {path} needs ONNX Runtime: {INSTALL_HINT}") from error
        providers = ["CPUExecutionProvider"]
        options = onnxruntime.SessionOptions()
        options.log_severity_level = 3
        if device in (None, "auto", "cpu"):
            # A line to a core is faster than all cores on one line: an LSTM's steps are too small to share.
            options.intra_op_num_threads, self.threads, self.batch_pixels = 1, usable_cores(), 512
        elif device == "cuda" and "CUDAExecutionProvider" in onnxruntime.get_available_providers():
            providers.insert(0, "CUDAExecutionProvider")
            self.threads, self.batch_pixels = 1, 16384
        else:
            raise CrnnError(f"{path} cannot run on {device}; use cpu, or cuda with onnxruntime-gpu installed")
        try:
            self._session = onnxruntime.InferenceSession(path.read_bytes(), options, providers)
        except Exception as error:  # ONNX Runtime's errors share no narrower base.
            raise CrnnError(
                f"{path} is not a readable ONNX file; export it again with crnn export"
            ) from error
        metadata = self._session.get_modelmeta().custom_metadata_map
        if METADATA_KEY not in metadata:
            raise CrnnError(
                f"{path} holds no alphabet or preprocessing; only files from crnn export can be read"
            )
        self.description = Description.from_plain(json.loads(metadata[METADATA_KEY]), path)

    def __call__(self, images: np.ndarray, widths: np.ndarray) -> np.ndarray:
        return self._session.run(["log_probs"], {"images": images, "widths": widths})[0]
