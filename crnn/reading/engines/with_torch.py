"""Running a network with torch, and choosing its device."""

import numpy as np
import torch

from crnn.checkpoint.description import Description
from crnn.errors import CrnnError
from crnn.model.network import Network


def choose_device(name: str | None) -> torch.device:
    if name in (None, "auto"):
        name = "cuda" if torch.cuda.is_available() else "mps" if torch.backends.mps.is_available() else "cpu"
    try:
        device = torch.device(str(name))
        torch.zeros(1, device=device)
    except (RuntimeError, AssertionError, ImportError) as error:
        cause = str(error).splitlines()[0]
        raise CrnnError(f"cannot use the device {name} ({cause}); try auto or cpu") from error
    return device


class TorchEngine:
    threads = 1

    def __init__(self, description: Description, network: Network) -> None:
        self.description, self._network = description, network
        self._device = network.head.weight.device
        # On a CPU, larger batches only push the scores out of the cache.
        self.batch_pixels = 2048 if self._device.type == "cpu" else 16384

    def __call__(self, images: np.ndarray, widths: np.ndarray) -> np.ndarray:
        # TF32 would let a reading depend on its batch, through the choice of kernel.
        with torch.no_grad(), torch.backends.cudnn.flags(enabled=True, allow_tf32=False):
            logits = self._network(torch.from_numpy(images).to(self._device), torch.from_numpy(widths))
            return logits.log_softmax(2).cpu().numpy()
