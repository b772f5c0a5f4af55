import pytest
import torch

from crnn.training.objective import sample_classes
from crnn.training.ranks import Ranks
from crnn.training.run import Run
from crnn.training.settings import load_config

CPU = Ranks(torch.device("cpu"))


@pytest.fixture(scope="module")
def run(small_run, tmp_path_factory):
    words = [*small_run, "alphabet=default", f"output={tmp_path_factory.mktemp('run')}"]
    return Run(load_config(None, words), CPU, resume=False)


def test_a_sample_holds_the_labels_and_their_rivals_and_estimates_the_denominator():
    torch.manual_seed(0)
    head, labels, estimates = torch.nn.Linear(16, 8000), torch.tensor([7000, 17, 4000, 17]), []
    with torch.no_grad():
        head.weight[123] = head.weight[17]
        head.bias[[17, 123]] = 9
        frame = head.weight[17:18] * 2
        logits = head(frame)[0]
    for frames in range(4, 304):
        scored = sample_classes(frame.expand(frames, -1), head, labels)
        assert scored.classes[0] == 0 and len(scored.classes) < 300
        assert scored.classes[scored.places[labels]].equal(labels)
        assert scored.classes[scored.places[123]] == 123
        assert not scored.offsets[scored.places[[*labels.tolist(), 123]]].any()
        estimates.append((logits[scored.classes] + scored.offsets).exp().sum())
    assert torch.stack(estimates).mean().item() == pytest.approx(logits.exp().sum().item(), rel=0.01)


@pytest.mark.parametrize("guided", [True, False])
def test_the_sampled_loss_is_near_the_whole_one(run, guided):
    (batch,) = run.pools[0].steps[0]
    whole = run.stepper.objective(batch, guided)
    assert 0 < abs(run.stepper.objective(batch, guided, sampled=True) / whole - 1) < 0.02


def test_a_sampled_run_learns_to_read_among_all_classes(cli, small_run, tmp_path, metrics):
    words = ["alphabet=default", "train.sampled=1", "train.steps=200", "train.val_every=200"]
    cli("train", *small_run, *words, f"output={tmp_path}")
    assert metrics(tmp_path, "val")[-1]["val"]["val"]["accuracy"] > 0.7


def test_a_small_alphabet_is_scored_whole():
    scored = sample_classes(torch.randn(9, 4), torch.nn.Linear(4, 100), torch.tensor([20]))
    assert len(scored.classes) == 100 and not scored.offsets.any()
