import zlib

import numpy as np
import pytest
import torch

from crnn.models.description import NetworkSpec
from crnn.models.vgg import CLASSIC_CHANNELS

SPECS = {
    "classic": NetworkSpec("classic", 32, CLASSIC_CHANNELS, 256),
    "easyocr": NetworkSpec("easyocr", 64, tuple(count // 2 for count in CLASSIC_CHANNELS), 256),
}


def seeded(key, shape):
    """Weights that depend on their key and shape alone, so a wrong name gives wrong logits."""
    normal = np.random.RandomState(zlib.crc32(key.encode())).standard_normal(shape)
    if len(shape) > 1:
        return normal * np.sqrt(2 / np.prod(shape[1:]))
    return 1 + 0.1 * abs(normal) if key.endswith((".weight", "running_var")) else 0.1 * normal


@pytest.fixture(scope="session")
def foreign_weights():
    """For each layout, a state dict of 12 classes with no batch-norm counters, as old files have it."""
    return {
        layout: {
            key: torch.from_numpy(seeded(key, tuple(value.shape))).float()
            for key, value in spec.build(12).state_dict().items()
            if value.ndim
        }
        for layout, spec in SPECS.items()
    }


@pytest.fixture
def alphabet_file(tmp_path):
    path = tmp_path / "alphabet.txt"
    path.write_text("\n".join("0123456789中"), encoding="utf-8")
    return path
