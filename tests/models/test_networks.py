import numpy as np
import pytest
import torch

from crnn.models.config import ModelConfig
from crnn.models.description import NetworkSpec
from crnn.models.native.winograd import conv3x3
from crnn.models.vgg.network import _block, _recur

MODERN = [ModelConfig(size="tiny"), ModelConfig(size="small"), ModelConfig(size="tiny", height=48)]
SMALL_VGG = (8, 8, 16, 16, 16, 16, 16)


@pytest.mark.parametrize(
    "spec",
    [
        *(config.new_model()[0] for config in MODERN),
        ModelConfig(size="base").new_model()[0],
        NetworkSpec("classic", 32, SMALL_VGG, 8),
        NetworkSpec("easyocr", 64, SMALL_VGG, 8),
    ],
)
def test_the_frame_count_is_known_for_any_width(spec):
    network = spec.build(5).eval()
    for width in (8, 9, 15, 16, 31, 100, 203):
        logits = network(torch.zeros(1, 1, spec.height, width), torch.tensor([width]))
        assert logits.shape == (1, spec.frames(width), 5)


@pytest.mark.parametrize("config", MODERN)
@torch.no_grad()
def test_padding_never_reaches_a_line(config):
    torch.manual_seed(0)
    network = config.new_model()[0].build(7)
    for name, tensor in network.state_dict().items():
        if name.endswith(("norm.bias", "running_mean")):
            tensor.normal_(std=0.5)
    network.eval()
    widths = torch.tensor([161, *np.random.default_rng(0).integers(8, 160, 9)])
    images = torch.randn(len(widths), 1, config.height, 176)  # The padding holds noise.
    together = network(images, widths)
    for image, width, logits in zip(images, widths, together, strict=True):
        alone = network(image[None, ..., :width], width[None])[0]
        torch.testing.assert_close(logits[: len(alone)], alone, atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("height", [1, 2, 3, 4])
@pytest.mark.parametrize("width", [1, 4, 7, 26])
def test_winograds_convolution_has_torchs_values_and_gradients(height, width):
    torch.manual_seed(0)
    x, weight = torch.randn(3, 6, height, width).requires_grad_(), torch.randn(5, 6, 3, 3).requires_grad_()
    upstream, results = torch.randn(3, 5, height, width), []
    for y in (conv3x3(x, weight), torch.conv2d(x, weight, padding=1)):
        results.append((y, *torch.autograd.grad(y, (x, weight), upstream)))
    torch.testing.assert_close(*results, atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize(
    "spec",
    [MODERN[0].new_model()[0], *(NetworkSpec(name, 32, SMALL_VGG, 8) for name in ("classic", "easyocr"))],
)
def test_the_backbone_is_what_runs_so_compiling_it_counts(spec):
    network, calls = spec.build(5), []
    network.backbone.register_forward_hook(lambda *_: calls.append(1))
    network(torch.zeros(2, 1, 32, 40), torch.tensor([40, 40]))
    assert calls == [1]


def test_packed_lines_keep_their_order():
    block, frames = _block(4, 3, "linear", 2), torch.tensor([2, 7, 5, 2])
    x = torch.randn(4, 7, 4)
    for line, count, packed in zip(x, frames, _recur(block, x, frames), strict=True):
        torch.testing.assert_close(packed[:count], block["rnn"](line[None, :count])[0][0])
