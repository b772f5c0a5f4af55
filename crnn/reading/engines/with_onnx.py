"""Running an exported model, or a PP-OCR recogniser, with ONNX Runtime."""

import json
from pathlib import Path

import numpy as np

from crnn.checkpoint.description import Description
from crnn.checkpoint.origin import ForeignOptions
from crnn.checkpoint.ppocr import describe_ppocr
from crnn.checkpoint.sessions import METADATA_KEY, is_cpu, open_session
from crnn.cores import usable_cores
from crnn.decoding.scores import IMPOSSIBLE, Scores


class OnnxEngine:
    def __init__(self, path: Path, device: str | None = None, options: ForeignOptions | None = None) -> None:
        self._session, options = open_session(path, device), options or ForeignOptions()
        # A line to a core is faster than all cores on one line: an LSTM's steps are too small to share.
        self.threads, self.batch_pixels = (usable_cores(), 512) if is_cpu(device) else (1, 16384)
        metadata = self._session.get_modelmeta().custom_metadata_map
        self._is_ours = METADATA_KEY in metadata
        if self._is_ours:
            options.refuse(path)
            self.description = Description.from_plain(json.loads(metadata[METADATA_KEY]), path)
        else:
            self.description = describe_ppocr(self._session, path, options)

    def scores(self, images: np.ndarray, widths: np.ndarray, every_class: bool = True) -> list[Scores]:
        if self._is_ours:
            log_probs, frames = self._session.run(
                ["log_probs", "frames"], {"images": images, "widths": widths}
            )
            return [Scores.of_all(line[:count]) for line, count in zip(log_probs, frames, strict=True)]
        (chances,) = self._session.run(None, {self._session.get_inputs()[0].name: images})
        return list(map(Scores.of_all, np.log(np.maximum(chances, np.exp(np.float32(IMPOSSIBLE))))))
