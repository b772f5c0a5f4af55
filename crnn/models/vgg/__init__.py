"""The original CRNN, as crnn.pytorch has it (`classic`), and as EasyOCR and clovaai do (`easyocr`)."""

from typing import TYPE_CHECKING, Any

from crnn.models.description import NetworkSpec
from crnn.models.family import Family
from crnn.models.vgg import importing
from crnn.preprocess import Preprocess

if TYPE_CHECKING:
    from crnn.models.config import ModelConfig
    from crnn.models.network import Network

CLASSIC_CHANNELS = (64, 128, 256, 256, 512, 512, 512)


class Vgg(Family):
    name, origin = "vgg", "a network in the layout of crnn.pytorch or EasyOCR"
    networks, from_scratch = ("classic", "easyocr"), ("classic",)
    max_training_pixels = 2**21  # The backward pass keeps about 2 kB a pixel.
    # Their weights are smaller than those that Muon trains, and their batch norm sees the padding.
    finetune_defaults = {
        "train.lr": 2e-4,
        "finetune.freeze_norm": True,
        "finetune.blend": 0.45,
        "data.pool": 64,
        "data.equal_pixels": True,
    }
    presets = staticmethod(importing.presets_for)
    describe_weights = staticmethod(importing.describe_weights)

    def build(self, spec: NetworkSpec, classes: int) -> "Network":
        from crnn.models.vgg.network import ClassicCrnn, EasyOcrCrnn

        return ClassicCrnn(spec, classes) if spec.name == "classic" else EasyOcrCrnn(spec, classes)

    def frames(self, spec: NetworkSpec, widths: Any) -> Any:
        return widths // spec.stride + (1 if spec.name == "classic" else -1)

    def first_frame_centre(self, spec: NetworkSpec) -> float:
        return 0 if spec.name == "classic" else spec.stride

    def new_model(self, config: "ModelConfig") -> tuple[NetworkSpec, Preprocess]:
        if config.height != 32:
            raise ValueError("height must be 32 for the classic network")
        spec = NetworkSpec("classic", 32, CLASSIC_CHANNELS, config.hidden or 256)
        return spec, Preprocess(32, config.width, mean=0.5, std=0.5)


FAMILY = Vgg()
