"""The original CRNN in its two widespread layouts. Attribute names are the keys of their checkpoints."""

import math
from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence

from crnn.models.description import NetworkSpec
from crnn.models.network import Network

Recur = Callable[[nn.Module, Tensor, Tensor], Tensor]


class _VggCrnn(Network):
    def features(self, images: Tensor, widths: Tensor) -> Tensor:
        return self._features(images, self.spec.frames(widths), _recur)

    def read_padded(self, images: Tensor, widths: Tensor) -> Tensor:
        return self.head(self._features(images, self.spec.frames(widths), _recur_within))

    def _features(self, images: Tensor, frames: Tensor, recur: Recur) -> Tensor:
        raise NotImplementedError


class ClassicCrnn(_VggCrnn):
    """crnn.pytorch's layout."""

    head_name = "rnn.1.embedding"

    def __init__(self, spec: NetworkSpec, classes: int) -> None:
        super().__init__(spec)
        self.cnn = nn.Sequential()
        for index, conv in enumerate(_convolutions(spec)):
            self.cnn.add_module(f"conv{index}", conv)
            if index in (2, 4, 6):
                self.cnn.add_module(f"batchnorm{index}", nn.BatchNorm2d(conv.out_channels))
            self.cnn.add_module(f"relu{index}", nn.ReLU(inplace=True))
            if index in (0, 1):
                self.cnn.add_module(f"pool{index}", nn.MaxPool2d(2))
            elif index in (3, 5):
                self.cnn.add_module(f"pool{index}", nn.MaxPool2d(2, (2, 1), (0, 1)))
        self.rnn = nn.ModuleList(
            _block(inputs, spec.hidden, "embedding", outputs)
            for inputs, outputs in ((spec.channels[-1], spec.hidden), (spec.hidden, classes))
        )
        # torch's own initial weights shrink the signal at every layer, and CTC then starts very slowly.
        for block in self.rnn:
            nn.init.normal_(block.get_parameter("embedding.weight"), std=3 / math.sqrt(2 * spec.hidden))
        nn.init.constant_(self.head.bias[:1], math.log(5 * classes))

    def _features(self, images: Tensor, frames: Tensor, recur: Recur) -> Tensor:
        first, second = self.rnn
        x = self.cnn(images).mean(2).transpose(1, 2)
        x = first.get_submodule("embedding")(recur(first, x, frames))
        return recur(second, x, frames)


class EasyOcrCrnn(_VggCrnn):
    """EasyOCR's and clovaai's layout."""

    head_name = "Prediction"

    def __init__(self, spec: NetworkSpec, classes: int) -> None:
        super().__init__(spec)
        layers: list[nn.Module] = []
        for index, conv in enumerate(_convolutions(spec, unbiased=(4, 5))):
            layers.append(conv)
            if index in (4, 5):
                layers.append(nn.BatchNorm2d(conv.out_channels))
            layers.append(nn.ReLU(inplace=True))
            if index in (0, 1, 3, 5):
                layers.append(nn.MaxPool2d((2, 2) if index < 2 else (2, 1)))
        self.FeatureExtraction = nn.ModuleDict({"ConvNet": nn.Sequential(*layers)})
        self.SequenceModeling = nn.ModuleList(
            _block(inputs, spec.hidden, "linear", spec.hidden) for inputs in (spec.channels[-1], spec.hidden)
        )
        self.Prediction = nn.Linear(spec.hidden, classes)

    @property
    def backbone(self) -> nn.Module:
        return self.FeatureExtraction["ConvNet"]

    def _features(self, images: Tensor, frames: Tensor, recur: Recur) -> Tensor:
        x = self.backbone(images).mean(2).transpose(1, 2)
        for block in self.SequenceModeling:
            x = block.get_submodule("linear")(recur(block, x, frames))
        return x


def _convolutions(spec: NetworkSpec, unbiased: tuple[int, ...] = ()) -> list[nn.Conv2d]:
    pairs = zip((spec.family.input_channels, *spec.channels), spec.channels, strict=False)
    return [
        nn.Conv2d(inputs, outputs, 3 if index < 6 else 2, padding=int(index < 6), bias=index not in unbiased)
        for index, (inputs, outputs) in enumerate(pairs)
    ]


def _block(inputs: int, hidden: int, linear_name: str, outputs: int) -> nn.ModuleDict:
    lstm = nn.LSTM(inputs, hidden, batch_first=True, bidirectional=True)
    return nn.ModuleDict({"rnn": lstm, linear_name: nn.Linear(2 * hidden, outputs)})


def _recur(block: nn.Module, x: Tensor, frames: Tensor) -> Tensor:
    lstm = block.get_submodule("rnn")
    with torch.autocast(x.device.type, enabled=False):
        # Only training pads these networks' input.
        if not block.training or bool((frames == x.shape[1]).all()):
            return lstm(x.float())[0]
        # Sorted on the host: torch's own sorting waits for the GPU, on the way in and on the way out.
        frames, order = frames.sort(descending=True, stable=True)
        order, restore = (each.to(x.device, non_blocking=x.is_cuda) for each in (order, order.argsort()))
        packed = pack_padded_sequence(x.float().index_select(0, order), frames, batch_first=True)
        padded, _ = pad_packed_sequence(lstm(packed)[0], batch_first=True, total_length=x.shape[1])
        return padded.index_select(0, restore)


def _recur_within(block: nn.Module, x: Tensor, frames: Tensor) -> Tensor:
    """With no packing: the leftward half is taken from a second pass, over lines moved to the right end."""
    lstm, steps = block.get_submodule("rnn"), torch.arange(x.shape[1])
    gap = x.shape[1] - frames[:, None]

    def moved(lines: Tensor, places: Tensor) -> Tensor:
        return lines.gather(1, places.clamp(0, x.shape[1] - 1)[..., None].expand_as(lines))

    leftward = lstm(moved(x, steps - gap))[0].chunk(2, 2)[1]
    return torch.cat((lstm(x)[0].chunk(2, 2)[0], moved(leftward, steps + gap)), 2)
