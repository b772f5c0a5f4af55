"""Both losses among the rest of torch: autocast, loss scaling, DDP, torch.compile and gradcheck."""

import copy

import pytest
import torch
import torch.distributed as dist

from crnn.ctc import ctc_loss, linear_ctc_loss

TARGETS = torch.tensor([1, 2, 2, 9, 4]), torch.tensor([8, 6, 7]), torch.tensor([3, 2, 0])


class Model(torch.nn.Module):
    def __init__(self, fused, **options):
        super().__init__()
        self.body, self.head = torch.nn.Linear(4, 6), torch.nn.Linear(6, 11)
        self.fused, self.options = fused, options

    def forward(self, images, *targets):
        features = self.body(images).tanh().transpose(0, 1)
        if self.fused:
            return linear_ctc_loss(features, self.head.weight, self.head.bias, *targets, **self.options)
        return ctc_loss(self.head(features), *targets, **self.options)


@pytest.fixture(params=["cpu", "gpu"])
def device(request):
    if request.param == "gpu" and not torch.cuda.is_available():
        pytest.skip("no GPU")
    return "cuda" if request.param == "gpu" else "cpu"


@pytest.fixture(params=["two-step", "fused"])
def model(request, device):
    torch.manual_seed(0)
    return Model(request.param == "fused").to(device)


@pytest.fixture
def images(model, device):
    return torch.randn(3, 8, 4).to(device)


def gradients(model, loss):
    """Every parameter's, end to end, under an upstream gradient that differs between samples."""
    model.zero_grad()
    loss.backward(torch.linspace(2, 3, loss.numel()).reshape(loss.shape).to(loss))
    return torch.cat([each.grad.flatten() for each in model.parameters() if each.requires_grad])


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16], ids=str)
def test_autocast_with_loss_scaling(model, images, device, relative_error, dtype):
    expected = gradients(model, model(images, *TARGETS))
    with torch.autocast(device, dtype):
        loss = model(images, *TARGETS)
    scaled = gradients(model, torch.amp.GradScaler(device, init_scale=1024).scale(loss))
    assert loss.dtype == torch.float32
    assert 1e-5 < relative_error(scaled / 1024, expected) < 4 * torch.finfo(dtype).eps


def test_the_scaler_sees_an_overflow(model, images, device):
    scaler, optimizer = torch.amp.GradScaler(device, init_scale=2.0**30), torch.optim.SGD(model.parameters())
    with torch.autocast(device, torch.float16):
        loss = model(images, *TARGETS)
    scaler.scale(loss).backward()
    scaler.step(optimizer)
    scaler.update()
    assert scaler.get_scale() == 2.0**29


def test_distributed_data_parallel(model, images):
    expected = gradients(model, model(images, *TARGETS))
    dist.init_process_group("gloo", store=dist.HashStore(), rank=0, world_size=1)
    try:
        wrapped = torch.nn.parallel.DistributedDataParallel(copy.deepcopy(model))
        # DDP reports a parameter that missed its gradient only on the next step.
        for _ in range(2):
            torch.testing.assert_close(gradients(wrapped, wrapped(images, *TARGETS)), expected)
    finally:
        dist.destroy_process_group()


@pytest.mark.parametrize("reduction", ["mean", "none"])
def test_compile_makes_one_graph(model, images, device, reduction):
    torch.compiler.reset()
    model.options["reduction"] = reduction
    model.head.bias.requires_grad_(reduction == "mean")
    # Inductor takes far longer than the rest of these tests to build its CPU code.
    compiler = "inductor" if device == "cuda" and reduction == "mean" else "aot_eager"
    compiled = torch.compile(model, fullgraph=True, backend=compiler)
    for labels in TARGETS[0], TARGETS[0].flip(0):
        loss, expected = compiled(images, labels, *TARGETS[1:]), model(images, labels, *TARGETS[1:])
        torch.testing.assert_close(loss, expected)
        torch.testing.assert_close(gradients(model, loss), gradients(model, expected))


def test_inference_mode(model, images):
    expected = model(images, *TARGETS)
    with torch.inference_mode():
        torch.testing.assert_close(model(images, *TARGETS), expected.detach())


@pytest.mark.parametrize("reduction", ["mean", "none"])
def test_gradcheck(device, reduction):
    torch.manual_seed(0)
    logits, *layer = (
        torch.randn(shape, dtype=torch.float64, device=device, requires_grad=True)
        for shape in [(8, 3, 10), (8, 3, 2), (10, 2), (10,)]
    )
    # Torch's CUDA recursion, which float64 uses, adds in no fixed order.
    options = {"nondet_tol": 1e-12}
    assert torch.autograd.gradcheck(lambda x: ctc_loss(x, *TARGETS, reduction=reduction), logits, **options)
    assert torch.autograd.gradcheck(
        lambda *x: linear_ctc_loss(*x, *TARGETS, reduction=reduction), layer, **options
    )
