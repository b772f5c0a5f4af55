"""What every network offers."""

from torch import Tensor, nn

from crnn.models.description import NetworkSpec


class Network(nn.Module):
    """CNN, BiLSTM and an output layer, `head`, which the loss may apply itself.

    `gate`, where there is one, gives the log-odds that a frame is blank, so that reading can skip the head.
    """

    head_name: str  # Its place in the state dict, which other projects' layouts fix.
    gate: nn.Linear | None

    def __init__(self, spec: NetworkSpec) -> None:
        super().__init__()
        self.spec, self.gate = spec, None

    def features(self, images: Tensor, widths: Tensor) -> Tensor:
        """(N, T, D) from images (N, 1, H, W) and their unpadded widths (N,), which may stay on the CPU."""
        raise NotImplementedError

    @property
    def head(self) -> nn.Linear:
        layer = self.get_submodule(self.head_name)
        assert isinstance(layer, nn.Linear)
        return layer

    @property
    def backbone(self) -> nn.Module:
        """The CNN, which every layout defines first."""
        return next(self.children())

    def read_padded(self, images: Tensor, widths: Tensor) -> Tensor:
        """Logits for lines of unequal widths, in a form that exports."""
        return self(images, widths)

    def forward(self, images: Tensor, widths: Tensor) -> Tensor:
        """Logits (N, T, C)."""
        return self.head(self.features(images, widths))
