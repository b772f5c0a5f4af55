import math

import pytest
import torch
import torch.nn.functional as F
from torch.utils._python_dispatch import TorchDispatchMode

from crnn.ctc import ctc_loss, linear, linear_ctc_loss
from crnn.ctc.cpu.skipping import Skipper


@pytest.fixture(autouse=True)
def small_chunks(monkeypatch):
    monkeypatch.setattr(linear, "_CPU_CHUNK_BYTES", 2 << 20)


@pytest.fixture
def skipped(cpu_kernel, monkeypatch):
    """For each chunk, whether its small entries were left out."""
    outcomes, apply = [], Skipper.apply
    monkeypatch.setattr(Skipper, "apply", lambda *a: outcomes.append(apply(*a)) or outcomes[-1])
    return outcomes


def peaked(sharpness, wrong=0.1, samples=32, frames=24, classes=1500, width=110):
    """A layer whose softmax has one peak a frame and a long tail, and labels that mostly follow the peaks."""
    generator = torch.Generator().manual_seed(0)
    weight = F.normalize(torch.randn(classes, width, generator=generator))
    labels = torch.randint(1, classes, (samples, frames // 3), generator=generator)
    path = torch.zeros(frames, samples, dtype=torch.int64)
    path[1::3] = labels.T
    features = sharpness * (weight[path] + 0.03 * torch.randn(frames, samples, width, generator=generator))
    labels[torch.rand(labels.shape, generator=generator) < wrong] = 7
    layer = [each.requires_grad_() for each in (features, weight, torch.zeros(classes))]
    return layer, (labels, [frames] * samples, [frames // 3] * samples)


def errors(layer, targets, upstream=None, **options):
    """Of each gradient, against the same logits' exact one."""
    wanted = [each for each in layer if each.requires_grad]
    actual = torch.autograd.grad(linear_ctc_loss(*layer, *targets, **options), wanted, upstream)
    expected = torch.autograd.grad(
        linear_ctc_loss(*layer, *targets, **options | {"tolerance": 0}), wanted, upstream
    )
    return [float((a - b).norm() / b.norm()) for a, b in zip(actual, expected, strict=True)]


@pytest.mark.parametrize("tolerance", [1e-2, 1e-3, 1e-4])
@pytest.mark.parametrize("avx2", [True, False])
def test_skipping_uses_its_tolerance_and_no_more(skipped, cpu_kernel, monkeypatch, tolerance, avx2):
    monkeypatch.setattr(cpu_kernel, "use_avx2", avx2 and cpu_kernel.use_avx2)
    features, weight, bias = errors(*peaked(20), tolerance=tolerance)
    assert len(skipped) > 2
    assert all(skipped)
    assert tolerance / 1000 < max(features, weight) <= tolerance
    assert bias == 0


@pytest.mark.parametrize("sharpness", [1, 8, 12, 16, 40])
@pytest.mark.parametrize("wrong", [0, 0.3])
def test_the_bound_holds_even_where_the_tail_is_the_whole_gradient(cpu_kernel, sharpness, wrong):
    assert max(errors(*peaked(sharpness, wrong))) <= 1e-3


def test_skipping_agrees_with_torch(skipped, reference, relative_error):
    layer, targets = peaked(20)
    actual = torch.autograd.grad(linear_ctc_loss(*layer, *targets), layer)
    expected = torch.autograd.grad(reference(F.linear(*layer), *targets), layer)
    assert all(skipped)
    assert max(map(relative_error, actual, expected)) <= 1e-3


def test_a_flat_softmax_takes_the_dense_products(skipped):
    assert max(errors(*peaked(1))) == 0
    assert skipped
    assert not any(skipped)


def test_the_bound_holds_when_later_samples_cancel_earlier_ones(skipped, monkeypatch):
    (features, *head), (labels, *lengths) = peaked(20, samples=8)
    layer = [features.detach().repeat(1, 2, 1).requires_grad_(), *head]
    targets = labels.repeat(2, 1), *(each * 2 for each in lengths)
    upstream = torch.tensor([1.0] * 8 + [-0.99] * 8)
    assert max(errors(layer, targets, upstream, reduction="none")) <= 1e-3
    monkeypatch.setattr(Skipper, "kept_its_promise", lambda _: True)
    assert max(errors(layer, targets, upstream, reduction="none")) > 1e-3


@pytest.mark.parametrize("frozen", [[0], [1], [2], [0, 1], [1, 2]], ids=str)
def test_frozen_inputs(skipped, frozen):
    layer, targets = peaked(20)
    for index in frozen:
        layer[index].requires_grad_(False)
    assert max(errors(layer, targets)) <= 1e-3


def test_a_nan_is_not_skipped(cpu_kernel):
    layer, targets = peaked(20)
    layer[0].data[5, 20, 3] = math.nan
    assert all(each.isnan().any() for each in torch.autograd.grad(linear_ctc_loss(*layer, *targets), layer))


def test_results_do_not_depend_on_the_number_of_threads(cpu_kernel):
    (features, weight, _), targets = peaked(20)
    logits, before, results = F.linear(features, weight), torch.get_num_threads(), []
    for threads in 1, 3:
        torch.set_num_threads(threads)
        results.append(torch.autograd.grad(ctc_loss(logits, *targets), logits)[0])
    torch.set_num_threads(before)
    assert torch.equal(*results)


def test_unused_frames_may_hold_nan(backend):
    layer, (labels, _, label_lengths) = peaked(5, samples=3, frames=6, classes=9)
    arguments = *layer, labels, [6, 4, 0], label_lengths
    expected = torch.autograd.grad(backend.linear_ctc_loss(*arguments, zero_infinity=True), layer)
    layer[0].data[4:, 1] = layer[0].data[:, 2] = math.nan
    loss = backend.linear_ctc_loss(*arguments, zero_infinity=True)
    for _ in range(2):
        torch.testing.assert_close(torch.autograd.grad(loss, layer, retain_graph=True), expected)


def test_a_batch_with_no_frames(backend):
    layer, _ = peaked(5, samples=2, frames=3, classes=9)
    loss = backend.linear_ctc_loss(*layer, [], [0, 0], [0, 0])
    assert loss == 0
    assert not any(each.any() for each in torch.autograd.grad(loss, layer))


@pytest.mark.parametrize("reduction", ["mean", "none"])
def test_the_logits_never_exist_whole(reduction):
    sizes = []

    class Watcher(TorchDispatchMode):
        def __torch_dispatch__(self, function, types, args=(), kwargs=None):
            result = function(*args, **kwargs or {})
            sizes.append(result.numel() if isinstance(result, torch.Tensor) else 0)
            return result

    layer, targets = peaked(20, samples=64)
    with Watcher():
        linear_ctc_loss(*layer, *targets, reduction=reduction).sum().backward()
    assert 24 * 1500 <= max(sizes) <= 24 * 64 * 1500 / 4
