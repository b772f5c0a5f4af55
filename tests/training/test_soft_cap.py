import pytest
import torch
from torch.nn.functional import ctc_loss

from crnn.training.ranks import Ranks
from crnn.training.run import Run
from crnn.training.settings import load_config


@pytest.mark.parametrize("backend", ["cpu", "portable"])
def test_a_line_counts_less_the_worse_it_is_read(small_run, tmp_path, backend):
    words = [*small_run, "loss.soft_cap=2", f"loss.backend={backend}", f"output={tmp_path}"]
    run = Run(load_config(None, words), Ranks(torch.device("cpu")), resume=False)
    (batch,), network = run.pools[0].steps[0], run.stepper.network
    capped = run.stepper.objective(batch, guided=False)

    scores = network.head(network.features(batch.images.float(), batch.widths)).log_softmax(2)
    targets = batch.labels, network.spec.frames(batch.widths), batch.label_lengths
    losses = ctc_loss(scores.transpose(0, 1), *targets, reduction="none") / batch.label_lengths
    weighted = (losses * 2 / (2 + losses.detach())).mean()
    gradient, expected = (torch.autograd.grad(loss, network.head.bias)[0] for loss in (capped, weighted))
    torch.testing.assert_close(gradient, expected, rtol=1e-3, atol=1e-5)
    assert capped.item() == pytest.approx(2 * (losses / 2).log1p().mean().item(), rel=1e-4)
