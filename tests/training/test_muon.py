import pytest
import torch

from crnn.training.muon import Muon


@pytest.mark.parametrize("shape", [(24, 24), (24, 40), (24, 8, 3, 3), (96, 24), (1, 30)])
@pytest.mark.parametrize("least", [0.1, 1e-6])
def test_a_step_applies_the_polynomial_to_the_gradients_singular_values(shape, least):
    torch.manual_seed(0)
    left, values, right = torch.linalg.svd(torch.randn(shape).flatten(1).double(), full_matrices=False)
    values = least ** torch.linspace(0, 1, len(values), dtype=torch.float64)
    weight = torch.nn.Parameter(torch.zeros(shape))
    weight.grad = (left * values @ right).view(shape).float()
    Muon([weight], lr=1, weight_decay=0).step()

    values = values / values.norm()
    for _ in range(5):
        values = 3.4445 * values - 4.7750 * values**3 + 2.0315 * values**5
    expected = -0.2 * max(len(left), right.shape[1]) ** 0.5 * (left * values @ right)
    assert (weight.flatten(1) - expected).norm() < 5e-3 * expected.norm()
