"""Every back end against torch in float64, on drawn shapes, layouts and options."""

import torch
import torch.nn.functional as F
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

seeded = settings(
    max_examples=40, derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck)
)

LAYOUTS = {
    "contiguous": lambda x: x,
    "batch-major": lambda x: x.transpose(0, 1).contiguous().transpose(0, 1),
    "sliced classes": lambda x: F.pad(x, (1, 2), value=torch.nan)[..., 1:-2],
    "class-major": lambda x: x.permute(2, 0, 1).contiguous().permute(1, 2, 0),
}
ROUNDING = {torch.float32: 1e-5, torch.float16: 1.5e-3, torch.bfloat16: 1.2e-2}


@st.composite
def problems(draw):
    frames, samples = draw(st.integers(1, 20)), draw(st.integers(1, 4))
    classes = draw(st.sampled_from([2, 3, 7, 8, 9, 16, 33, 67, 531, 1100]))
    blank = draw(st.sampled_from([0, classes // 2, classes - 1]))
    # Few enough characters for repeats to be common.
    characters = [c for c in sorted({0, 1, classes // 3, classes - 2, classes - 1}) if c != blank]
    labels = [draw(st.lists(st.sampled_from(characters), max_size=10)) for _ in range(samples)]
    input_lengths = [draw(st.just(frames) | st.integers(1, frames)) for _ in range(samples)]
    padded = torch.tensor([label + [-7] * (10 - len(label)) for label in labels])
    options = {"blank": blank, "reduction": draw(st.sampled_from(["mean", "sum", "none"]))}
    generator = torch.Generator().manual_seed(draw(st.integers(0, 1000)))
    return (frames, samples, classes), (padded, input_lengths, list(map(len, labels))), options, generator


@seeded
@given(
    problem=problems(),
    dtype=st.sampled_from(list(ROUNDING)),
    layout=st.sampled_from(list(LAYOUTS)),
    scale=st.sampled_from([0.1, 1, 10]),
    flat=st.booleans(),
    unit_upstream=st.booleans(),
)
def test_ctc_loss(backend, reference, problem, dtype, layout, scale, flat, unit_upstream):
    shape, (labels, *lengths), options, generator = problem
    logits = (scale * torch.randn(shape, generator=generator)).to(dtype).requires_grad_()
    exact = logits.detach().double().requires_grad_()
    expected = reference(exact, labels.clamp(min=0), *lengths, zero_infinity=True, **options)
    arguments = LAYOUTS[layout](logits.to(backend.device)), labels[labels >= 0] if flat else labels, *lengths
    loss = backend.ctc_loss(*arguments, zero_infinity=True, **options)
    with torch.no_grad():
        alone = backend.ctc_loss(*arguments, zero_infinity=True, **options)
    upstream = torch.ones(loss.shape) if unit_upstream else torch.randn(loss.shape, generator=generator)
    loss.backward(upstream)
    expected.backward(upstream.double())

    assert torch.equal(loss, alone)
    torch.testing.assert_close(loss, expected.float(), rtol=2e-6, atol=2e-6)
    # The portable path inherits torch's float32 recursion, whose error grows with the loss.
    floor = 2e-4 if backend.id == "portable" else 1e-5
    torch.testing.assert_close(logits.grad.double(), exact.grad, rtol=ROUNDING[dtype], atol=floor)


@settings(seeded, max_examples=15)
@given(problem=problems(), width=st.sampled_from([1, 8, 37, 141]), with_bias=st.booleans())
def test_linear_ctc_loss(backend, reference, monkeypatch, problem, width, with_bias):
    (frames, samples, classes), (labels, *lengths), options, generator = problem
    for name in "_CPU_CHUNK_BYTES", "_GPU_CHUNK_BYTES":
        monkeypatch.setattr(f"crnn.ctc.linear.{name}", 2 * frames * classes * 4)
    shapes = [(frames, samples, width), (classes, width), (classes,)][: 2 + with_bias]
    layer = [torch.randn(shape, generator=generator).requires_grad_() for shape in shapes]
    logits = F.linear(*(each.double() for each in layer))
    expected = reference(logits, labels.clamp(min=0), *lengths, zero_infinity=True, **options)
    loss = backend.linear_ctc_loss(*[*layer, None][:3], labels, *lengths, zero_infinity=True, **options)
    upstream = torch.randn(loss.shape, generator=generator)

    torch.testing.assert_close(loss, expected.float(), rtol=1e-5, atol=1e-5)
    gradients = (
        torch.autograd.grad(loss, layer, upstream),
        torch.autograd.grad(expected, layer, upstream.double()),
    )
    for actual, exact in zip(*gradients, strict=True):
        assert (actual - exact).norm() <= 1e-3 * exact.norm() + 1e-6
