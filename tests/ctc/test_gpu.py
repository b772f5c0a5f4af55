"""What only a real GPU can show. The other files also run on one, through the `backend` fixture."""

import concurrent.futures

import pytest
import torch

from crnn.ctc import ctc_loss, fallback_reason, linear_ctc_loss, resolve_backend

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")

DTYPES = [torch.float32, torch.float16, torch.bfloat16]


def gradient_of(logits, *targets, backend="cuda"):
    logits = logits.detach().requires_grad_()
    return torch.autograd.grad(ctc_loss(logits, *targets, reduction="sum", backend=backend), logits)[0]


def test_auto_takes_the_kernels():
    assert fallback_reason("cuda") is None
    assert resolve_backend("cuda") == "cuda"


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_a_training_batch_is_right_and_repeats_bit_for_bit(random_batch, relative_error, dtype):
    logits, labels, *lengths = random_batch(80, 32, 8451, 30, dtype, scale=3)
    logits, targets = logits.cuda(), (labels % 5 + 1, *lengths)
    first = gradient_of(logits, *targets)
    assert relative_error(first, gradient_of(logits.double(), *targets)) < max(1e-5, torch.finfo(dtype).eps)
    assert all(torch.equal(first, gradient_of(logits, *targets)) for _ in range(10))


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_the_host_never_waits(random_batch, dtype):
    logits, *targets = random_batch(20, 8, 64, 4, dtype)
    logits = logits.detach().cuda().requires_grad_()
    weight = torch.eye(64).to(logits).requires_grad_()

    def step():
        (ctc_loss(logits, *targets) + linear_ctc_loss(logits, weight, None, *targets)).backward()

    # Twice over, so that the allocators have every buffer that a queued step holds.
    for _ in range(2):
        torch.cuda.synchronize()
        torch.cuda._sleep(500_000_000)
        slept = torch.cuda.Event()
        slept.record()
        step()
    assert not slept.query()


def test_kernels_follow_the_current_stream(random_batch):
    logits, *targets = random_batch(20, 8, 500, 4)
    logits = logits.detach().cuda()
    expected, late = gradient_of(logits, *targets), torch.zeros_like(logits)
    torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.Stream()):
        torch.cuda._sleep(200_000_000)
        gradient = gradient_of(late.copy_(logits), *targets)
    torch.cuda.synchronize()
    assert torch.equal(gradient, expected)


def test_a_new_thread(random_batch):
    logits, *targets = random_batch(20, 8, 500, 4)
    logits = logits.cuda()
    with concurrent.futures.ThreadPoolExecutor(1) as pool:
        assert torch.equal(pool.submit(gradient_of, logits, *targets).result(), gradient_of(logits, *targets))


@pytest.mark.parametrize("length", [1023, 1024, 4095, 4096])
def test_labels_at_the_kernels_limits(random_batch, relative_error, length):
    logits, *targets = random_batch(length + 500, 1, 50, length)
    logits = logits.cuda()
    assert relative_error(gradient_of(logits, *targets), gradient_of(logits.double(), *targets)) < 2e-5


def test_more_than_2_to_the_31_elements():
    if torch.cuda.mem_get_info()[0] < 12 << 30:
        pytest.skip("needs 12 GiB of GPU memory")
    frames, samples, classes = 260, 1024, 8451
    logits = torch.randn(frames, samples, classes, device="cuda", dtype=torch.bfloat16)
    assert logits.numel() > 2**31
    targets = (
        torch.randint(1, classes, (samples, 9)),
        torch.full((samples,), frames),
        torch.full((samples,), 9),
    )
    last = gradient_of(logits[:, -1:].double(), *(each[-1:] for each in targets))
    torch.testing.assert_close(gradient_of(logits, *targets)[:, -1:].double(), last, rtol=1e-2, atol=1e-6)
