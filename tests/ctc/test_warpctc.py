import pytest
import torch
from torch.autograd import Variable

from crnn.warpctc import CTCLoss

ACTS = torch.tensor([[[0.1, 0.6, 0.1, 0.1, 0.1]], [[0.1, 0.1, 0.6, 0.1, 0.1]]])
LOSS = 2.4628584


def ints(*values):
    return Variable(torch.IntTensor(values))


@pytest.mark.parametrize(
    ("options", "divisor"),
    [
        ({}, 1),
        ({"size_average": True}, 2),
        ({"length_average": True}, 3),
        ({"size_average": True, "length_average": True}, 3),
    ],
)
def test_averages_with_a_second_sample_that_cannot_fit(options, divisor):
    acts = Variable(ACTS.repeat(1, 2, 1), requires_grad=True)
    loss = CTCLoss(**options)(acts, ints(1, 2, 3, 3), ints(2, 1), ints(2, 2))
    loss.backward()
    assert (loss.shape, loss.dtype) == ((1,), torch.float32)
    assert loss.item() == pytest.approx(LOSS / divisor)
    assert acts.grad[0, 0, 1].item() == pytest.approx(-0.7081 / divisor, abs=1e-4)
    assert not acts.grad[:, 1].any()


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", id="gpu")])
def test_another_blank_and_a_float32_cpu_result(device):
    if device == "cuda" and not torch.cuda.is_available():
        pytest.skip("no GPU")
    loss = CTCLoss(blank=4)(ACTS.flip(2).to(device), ints(3, 2).to(device, torch.int64), ints(2), ints(2))
    torch.testing.assert_close(loss, torch.tensor([LOSS]))
