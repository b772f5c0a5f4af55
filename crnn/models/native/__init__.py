"""Our own network, which the bundled model has: a residual CNN and residual BiLSTMs."""

from dataclasses import replace
from typing import TYPE_CHECKING, Any

from crnn.models.description import NetworkSpec
from crnn.models.family import Family
from crnn.preprocess import Preprocess

if TYPE_CHECKING:
    from crnn.models.config import ModelConfig
    from crnn.models.network import Network

SIZES = {
    "tiny": NetworkSpec("modern", 32, (16, 32, 64, 96), 96, (0, 1, 0), layers=1, features=128, stride=8),
    "lite": NetworkSpec("modern", 32, (16, 48, 96, 128), 128, (0, 1, 1), layers=1, features=128),
    "lite-deep": NetworkSpec("modern", 32, (16, 48, 96, 128), 128, (0, 3, 2), layers=1, features=128),
    "lite-wide": NetworkSpec(
        "modern", 32, (16, 48, 96, 128), 128, (0, 3, 2), layers=1, features=192, feedforward=512, gate=True
    ),
    "small": NetworkSpec("modern", 32, (32, 64, 128, 192), 128, (2, 2, 1), layers=2, features=128),
    "base": NetworkSpec("modern", 32, (48, 96, 192, 320), 256, (2, 3, 2), layers=2, features=256),
    "large": NetworkSpec("modern", 32, (64, 128, 256, 512), 320, (2, 5, 3), layers=3, features=384),
}


class Native(Family):
    name, origin = "native", "trained with crnn"
    networks = from_scratch = ("modern",)
    ignores_padding = True
    max_training_pixels = 6 * 2**20  # The backward pass keeps about 0.4 kB a pixel.
    finetune_defaults = {
        "train.lr": 4e-4,
        "finetune.blend": 0.45,
        "data.pool": 64,
        "data.equal_pixels": True,
    }

    def build(self, spec: NetworkSpec, classes: int) -> "Network":
        from crnn.models.native.network import ModernCrnn

        return ModernCrnn(spec, classes)

    def frames(self, spec: NetworkSpec, widths: Any) -> Any:
        return (widths + 7) // 8 * (8 // spec.stride)

    def new_model(self, config: "ModelConfig") -> tuple[NetworkSpec, Preprocess]:
        if config.height not in (32, 48):
            raise ValueError("height must be 32 or 48 for the modern network")
        sized = SIZES[config.size]
        spec = replace(sized, height=config.height, hidden=config.hidden or sized.hidden)
        return spec, Preprocess(config.height, config.width, resample="bicubic", straighten=True)


FAMILY = Native()
