"""A residual CNN and residual BiLSTMs, in which padding never reaches a line's frames."""

import torch
from torch import Tensor, nn

from crnn.models.description import NetworkSpec
from crnn.models.native import winograd
from crnn.models.network import Network


class ModernCrnn(Network):
    head_name = "classifier"

    def __init__(self, spec: NetworkSpec, classes: int) -> None:
        super().__init__(spec)
        width = 2 * spec.hidden
        self.cnn = _Cnn(spec)
        self.columns = nn.Linear(spec.channels[-1] * spec.height // 16, width)
        self.rnn = nn.ModuleList(_BiLstm(spec.hidden) for _ in range(spec.layers))
        self.feedforward = _feedforward(width, spec.feedforward) if spec.feedforward else None
        self.norm = nn.LayerNorm(width)
        # A column of 8 pixels can give two frames: narrow digits need them, and only the head pays.
        self.split = nn.Linear(width, spec.features * 8 // spec.stride)
        self.classifier = nn.Linear(spec.features, classes)
        self.gate = nn.Linear(spec.features, 1) if spec.gate else None

    def features(self, images: Tensor, widths: Tensor) -> Tensor:
        widths = widths.to(images.device, non_blocking=images.is_cuda)
        maps = self.cnn(images, widths)  # (N, channels, H / 16, W / 8)
        x = self.columns(maps.permute(0, 3, 2, 1).flatten(2)).float()
        steps, lengths = torch.arange(x.shape[1], device=x.device), (widths[:, None] + 7) // 8
        reversal = torch.where(steps < lengths, lengths - 1 - steps, steps)[..., None].expand_as(x)
        for layer in self.rnn:
            x = layer(x, reversal)
        if self.feedforward:
            x = x + self.feedforward(x)
        return self.split(self.norm(x)).reshape(x.shape[0], -1, self.spec.features)


def _feedforward(width: int, inner: int) -> nn.Sequential:
    return nn.Sequential(nn.LayerNorm(width), nn.Linear(width, inner), nn.ReLU(), nn.Linear(inner, width))


class _Cnn(nn.Module):
    def __init__(self, spec: NetworkSpec) -> None:
        super().__init__()
        stem, *stages = spec.channels
        self.layers = nn.ModuleList([_Conv(spec.family.input_channels, stem, (2, 2))])
        self.strides = [2]
        for before, after, blocks, across in zip(spec.channels, stages, spec.blocks, (2, 2, 1), strict=False):
            self.layers.extend(
                [_Conv(before, after, (2, across)), *(_Residual(after) for _ in range(blocks))]
            )
            self.strides += [self.strides[-1] * across] * (1 + blocks)

    def forward(self, x: Tensor, widths: Tensor) -> Tensor:
        columns = torch.arange(x.shape[-1], device=x.device)
        if self.training:  # Zeros would dilute batch norm's statistics, so each line repeats after a gap.
            columns = columns % ((widths[:, None] + 15) // 8 * 8)
            x = x.gather(3, columns[:, None, None].expand_as(x))
        inside = (columns < widths[:, None])[:, None, None]
        x = x * inside
        for layer, stride in zip(self.layers, self.strides, strict=True):
            x = layer(x, inside[..., ::stride])
        return x


class _Conv(nn.Module):
    def __init__(self, inputs: int, outputs: int, stride: tuple[int, int] = (1, 1)) -> None:
        super().__init__()
        self.conv = nn.Conv2d(inputs, outputs, 3, stride, 1, bias=False)
        self.norm = nn.BatchNorm2d(outputs)

    def forward(self, x: Tensor, inside: Tensor, shortcut: Tensor | None = None) -> Tensor:
        by_winograd = self.training and self.conv.stride == (1, 1) and winograd.pays(x)
        x = self.norm(winograd.conv3x3(x, self.conv.weight) if by_winograd else self.conv(x))
        if shortcut is not None:
            x += shortcut
        if self.training:
            return x.mul_(inside.to(x.dtype)).relu_()
        # The same, in the order that lets an inference runtime fuse the ReLU with the convolution.
        return x.relu_() * inside.to(x.dtype)


class _Residual(nn.Module):
    def __init__(self, channels: int) -> None:
        super().__init__()
        self.first, self.second = _Conv(channels, channels), _Conv(channels, channels)
        nn.init.constant_(self.second.norm.weight, 0.3)

    def forward(self, x: Tensor, inside: Tensor) -> Tensor:
        return self.second(self.first(x, inside), inside, x)


class _BiLstm(nn.Module):
    """Two one-way LSTMs and a reversal of each line: packed sequences are slower, and do not export."""

    def __init__(self, hidden: int) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(2 * hidden)
        self.rightward = nn.LSTM(2 * hidden, hidden, batch_first=True)
        self.leftward = nn.LSTM(2 * hidden, hidden, batch_first=True)

    def forward(self, x: Tensor, reversal: Tensor) -> Tensor:
        # An LSTM gains from bfloat16 on a CPU. cuDNN's would run in float16, unscaled.
        halves = x.is_cpu and torch.is_autocast_enabled("cpu")
        halves = halves and torch.get_autocast_dtype("cpu") == torch.bfloat16
        with torch.autocast(x.device.type, torch.bfloat16 if halves else None, enabled=halves):
            normed = self.norm(x).bfloat16() if halves else self.norm(x)
            rightward, _ = self.rightward(normed)
            leftward, _ = self.leftward(normed.gather(1, reversal))
            leftward = leftward.gather(1, reversal[..., : self.leftward.hidden_size])
            return x + torch.cat((rightward, leftward), 2)
