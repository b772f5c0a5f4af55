"""PP-OCR's recognisers: an ONNX graph, which ONNX Runtime reads with and torch trains."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from crnn.models.description import Description, NetworkSpec
from crnn.models.family import Family, SampleLines
from crnn.models.hub import GRAPH_FILE, SETTINGS_FILE
from crnn.models.ppocr import importing

if TYPE_CHECKING:
    from crnn.models.checkpoint import Checkpoint
    from crnn.models.network import Network


class PpOcr(Family):
    name, origin = "ppocr", "a recogniser in PP-OCR's format"
    networks, export_targets = ("ppocr",), ("ppocr", "paddleocr")
    export_folders = {"paddleocr": (GRAPH_FILE, SETTINGS_FILE, importing.KEYS_FILE)}
    input_channels = 3
    max_training_pixels = 3 * 2**18  # The backward pass keeps about 3.6 kB a pixel.
    finetune_defaults = {
        "train.optimizer": "adamw",
        "train.lr": 1e-4,
        "train.clip": 1,
        "train.batch_size": 8,
        "finetune.freeze_early": 0.5,
        "finetune.blend": 0.2,
        "synth.max_length": 12,
    }
    trains_from_onnx = True
    describe_onnx = staticmethod(importing.describe_onnx)

    def build(self, spec: NetworkSpec, classes: int) -> "Network":
        from crnn.models.ppocr.network import GraphNetwork

        return GraphNetwork(spec, classes)

    def frames(self, spec: NetworkSpec, widths: Any) -> Any:
        return widths // spec.stride

    def load_onnx(self, model: Description, session: Any, path: Path) -> "Checkpoint":
        from crnn.models.ppocr.network import load_graph

        return load_graph(model, session, path)

    def export(
        self, checkpoint: "Checkpoint", path: Path, target: str | None, int8: bool, lines: SampleLines
    ) -> float:
        """A PP-OCR network has no other form than its own graph, so it needs no target."""
        from crnn.models.ppocr.export import export_for_ppocr

        return export_for_ppocr(checkpoint, path, int8, lines, with_settings=target in self.export_folders)


FAMILY = PpOcr()
