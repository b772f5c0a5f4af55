import math

import pytest
import torch


def loss_and_gradient(function, logits, *arguments, **options):
    logits = logits.detach().requires_grad_()
    loss = function(logits, *arguments, **options)
    return loss.detach(), torch.autograd.grad(loss, logits, torch.ones_like(loss))[0]


def test_unused_frames_are_not_read(backend, random_batch):
    logits, labels, _, label_lengths = random_batch(9, 2, 21, 2)
    clean = loss_and_gradient(backend.ctc_loss, logits, labels, [9, 5], label_lengths)
    logits.data[5:, 1] = math.nan
    loss, gradient = loss_and_gradient(backend.ctc_loss, logits, labels, [9, 5], label_lengths)
    torch.testing.assert_close((loss, gradient), clean)
    assert not gradient[5:, 1].any()


@pytest.mark.parametrize("zero_infinity", [False, True])
def test_labels_that_cannot_fit(backend, random_batch, zero_infinity):
    # Too long; too long with its repeat; no frames; needs a class that is ruled out; just fits.
    logits = random_batch(3, 5, 6, 1)[0]
    logits.data[:, 3, 4] = -math.inf
    batch = logits, [1, 2, 3, 1, 1, 1, 4, 1, 1], [2, 2, 0, 3, 3], [3, 2, 1, 1, 2]
    losses, gradient = loss_and_gradient(
        backend.ctc_loss, *batch, reduction="none", zero_infinity=zero_infinity
    )
    assert losses[:4].tolist() == [0 if zero_infinity else math.inf] * 4
    assert not gradient[:, :4].any()
    assert 0 < losses[4] < math.inf
    assert gradient[:, 4].abs().min() > 0


@pytest.mark.parametrize("max_frames", [0, 3])
def test_no_frames(backend, max_frames):
    batch = torch.ones(max_frames, 2, 4), [1], [0, 0], [0, 1]
    losses, gradient = loss_and_gradient(backend.ctc_loss, *batch, reduction="none")
    assert losses.tolist() == [0, math.inf]
    assert torch.equal(gradient, torch.zeros(max_frames, 2, 4))


def test_blank_is_the_only_class(backend):
    loss, gradient = loss_and_gradient(backend.ctc_loss, torch.ones(3, 2, 1), [], [3, 2], [0, 0])
    assert loss == 0
    assert not gradient.any()


@pytest.mark.parametrize("masked", [-math.inf, torch.finfo(torch.float32).min, -1e9])
def test_masked_logits(backend, reference, random_batch, masked):
    logits = random_batch(8, 1, 300, 1)[0].detach()
    mask = torch.zeros_like(logits, dtype=torch.bool)
    mask[..., 9:] = mask[0, 0, 0] = mask[3, 0, 1] = mask[4:6, 0, 2] = True
    targets = [[1, 2, 1]], [8], [3]
    actual = loss_and_gradient(backend.ctc_loss, logits.masked_fill(mask, masked), *targets)
    # Torch's own gradient is NaN at -inf.
    expected = loss_and_gradient(reference, logits.masked_fill(mask, -1e4), *targets)
    torch.testing.assert_close(actual, expected, check_dtype=False, rtol=1e-5, atol=1e-5)
    assert not actual[1][mask].any()


@pytest.mark.parametrize("poison", [math.nan, math.inf])
@pytest.mark.parametrize("dtype", [torch.float32, torch.float16, torch.bfloat16], ids=str)
def test_an_overflow_shows_in_its_own_sample(backend, random_batch, poison, dtype):
    logits = random_batch(6, 2, 40, 2, dtype)[0]
    logits.data[2, 0, 17] = poison
    batch = logits, [1, 2, 3], [6, 6], [2, 1]
    losses, gradient = loss_and_gradient(backend.ctc_loss, *batch, reduction="none", zero_infinity=True)
    assert losses.isnan().tolist() == [True, False]
    assert gradient.isnan().any(2).any(0).tolist() == [True, False]


@pytest.mark.parametrize("scale", [100, 10_000])
def test_confidently_wrong_logits(backend, reference, random_batch, relative_error, scale):
    batch = random_batch(40, 3, 12, 9, scale=scale)
    loss, gradient = loss_and_gradient(backend.ctc_loss, *batch, reduction="none")
    expected_loss, expected_gradient = loss_and_gradient(reference, *batch, reduction="none")
    assert relative_error(loss, expected_loss) < 1e-6
    assert relative_error(gradient, expected_gradient) < 1e-4


def test_confidently_right_logits(backend):
    logits = 1000 * torch.eye(5)[[0, 1, 1, 0, 1, 4]][:, None]
    loss, gradient = loss_and_gradient(backend.ctc_loss, logits, [1, 1, 4], [6], [3])
    assert loss == 0
    assert not gradient.any()


def test_a_common_offset_changes_nothing(backend, random_batch):
    logits, *targets = random_batch(12, 2, 30, 3)
    logits = (logits * 8).round() / 8
    expected = loss_and_gradient(backend.ctc_loss, logits, *targets)
    torch.testing.assert_close(loss_and_gradient(backend.ctc_loss, logits + 2**20, *targets), expected)


@pytest.mark.parametrize(("frames", "length"), [(90, 31), (90, 32), (160, 70), (4000, 1200)])
def test_long_labels(backend, reference, random_batch, relative_error, frames, length):
    if backend.id.startswith("shim") and length > 1024:
        # As few frames as still reach the kernel for long labels.
        frames, length = 1100, 1030
    batch = random_batch(frames, 1, 28, length)
    loss, gradient = loss_and_gradient(backend.ctc_loss, *batch)
    expected_loss, expected_gradient = loss_and_gradient(reference, *batch)
    assert relative_error(loss, expected_loss) < 1e-6
    assert relative_error(gradient, expected_gradient) < (1e-3 if backend.id == "portable" else 2e-5)


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16], ids=str)
def test_a_very_large_alphabet(backend, reference, random_batch, relative_error, dtype):
    batch = random_batch(3, 2, 70_001, 1, dtype)
    loss, gradient = loss_and_gradient(backend.ctc_loss, *batch)
    expected_loss, expected_gradient = loss_and_gradient(reference, *batch)
    assert relative_error(loss, expected_loss) < 1e-6
    torch.testing.assert_close(
        gradient, expected_gradient, atol=1e-12, rtol=1e-5 if dtype == torch.float32 else 1e-2
    )


def test_norm_by_times_scales_only_the_gradient(backend, random_batch):
    batch = random_batch(14, 3, 9, 3)
    loss, gradient = loss_and_gradient(backend.ctc_loss, *batch)
    normed = loss_and_gradient(backend.ctc_loss, *batch, norm_by_times=True)
    torch.testing.assert_close(normed, (loss, gradient / batch[2][:, None]))


@pytest.mark.parametrize("labels", [[[1, 2], [3, 0]], [1, 2, 3]], ids=["padded", "flat"])
def test_a_second_backward(backend, random_batch, labels):
    logits, labels, lengths = (
        random_batch(7, 2, 9, 2)[0],
        torch.tensor(labels),
        torch.tensor([[7, 5], [2, 1]]),
    )
    loss = backend.ctc_loss(logits, labels, *lengths)
    (first,) = torch.autograd.grad(loss, logits, torch.tensor(3.0), retain_graph=True)
    expected = first / 3
    # Neither the first gradient nor the caller's targets may be needed again.
    first.zero_()
    labels.fill_(8)
    lengths.fill_(1)
    torch.testing.assert_close(torch.autograd.grad(loss, logits)[0], expected)


def test_loss_scaling_rescues_small_float16_gradients(backend, reference, random_batch):
    logits, *targets = random_batch(4, 2, 500, 2, torch.float16, scale=4)
    (gradient,) = torch.autograd.grad(2**14 * backend.ctc_loss(logits, *targets), logits)
    _, exact = loss_and_gradient(reference, logits.double(), *targets)
    assert ((exact.abs() > 1e-9) & (exact.half() == 0)).any()
    torch.testing.assert_close(gradient.double(), 2**14 * exact, rtol=2e-3, atol=1e-7)


def test_bfloat16_keeps_the_gradient_of_a_nearly_certain_class(backend, reference):
    batch = torch.tensor([[[0, 8.0, 0]]], dtype=torch.bfloat16), [[1]], [1], [1]
    gradients = (loss_and_gradient(function, *batch)[1] for function in (backend.ctc_loss, reference))
    torch.testing.assert_close(*gradients, rtol=1e-2, atol=0)


def test_a_batch_major_gradient_for_batch_major_logits(backend, random_batch):
    logits, *targets = random_batch(7, 3, 9, 2)
    logits = logits.to(backend.device).transpose(0, 1).contiguous().transpose(0, 1)
    assert loss_and_gradient(backend.ctc_loss, logits, *targets)[1].stride() == logits.stride()


def test_expanded_logits(backend, random_batch):
    logits, *targets = random_batch(7, 3, 9, 2)
    shared = logits.to(backend.device)[:, :1].expand(-1, 3, -1)
    results = (loss_and_gradient(backend.ctc_loss, each, *targets) for each in (shared, shared.contiguous()))
    torch.testing.assert_close(*results)


@pytest.mark.parametrize("dtype", [torch.uint8, torch.int8, torch.int16, torch.int32], ids=str)
def test_any_integer_type_on_any_device(backend, random_batch, dtype):
    logits, *targets = random_batch(7, 3, 9, 2)
    converted = (each.to(backend.device, dtype) for each in targets)
    assert backend.ctc_loss(logits, *converted) == backend.ctc_loss(logits, *targets)
