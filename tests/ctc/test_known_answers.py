import itertools
import math

import numpy as np
import pytest
import torch


def test_warp_ctcs_readme(backend):
    logits = torch.tensor([[[0.1, 0.6, 0.1, 0.1, 0.1]], [[0.1, 0.1, 0.6, 0.1, 0.1]]], requires_grad=True)
    loss = backend.ctc_loss(logits, [1, 2], [2], [2], reduction="sum")
    loss.backward()
    expected = torch.full((2, 1, 5), 0.1770)
    expected[0, 0, 1] = expected[1, 0, 2] = -0.7081
    assert loss.item() == pytest.approx(2.4628584, abs=1e-6)
    torch.testing.assert_close(logits.grad, expected, atol=1e-4, rtol=0)


def test_paddles_manual(backend):
    batch = torch.tensor(np.random.RandomState(1).rand(5, 2, 3)).float(), [[1, 2, 2]] * 2, [5, 5], [3, 3]
    losses = backend.ctc_loss(*batch, reduction="none")
    assert losses.tolist() == pytest.approx([3.91798496, 2.90765190], abs=1e-6)
    assert backend.ctc_loss(*batch).item() == pytest.approx(1.13760614, abs=1e-6)


@pytest.mark.parametrize("label", [[], [1], [2, 1], [1, 1], [1, 2, 1], [2, 2, 2]], ids=str)
def test_the_sum_over_all_paths(backend, label):
    logits = torch.randn(5, 1, 3, generator=torch.Generator().manual_seed(0), requires_grad=True)
    probs = logits.double().softmax(2)[:, 0]
    paths = [
        path
        for path in itertools.product(range(3), repeat=5)
        if [c for c, _ in itertools.groupby(path) if c] == label
    ]
    expected = -sum(math.prod(probs[t, c] for t, c in enumerate(path)) for path in paths).log()
    loss = backend.ctc_loss(logits, label, [5], [len(label)], reduction="sum")
    assert loss.item() == pytest.approx(expected.item(), rel=1e-6)
    torch.testing.assert_close(*(torch.autograd.grad(each, logits) for each in (loss, expected)))
