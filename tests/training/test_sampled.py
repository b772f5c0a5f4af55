import pytest
import torch

from crnn.config import load_config
from crnn.training.ranks import Ranks
from crnn.training.run import Run

CPU = Ranks(torch.device("cpu"))


@pytest.fixture(scope="module")
def run(small_run, tmp_path_factory):
    words = [*small_run, "alphabet=default", f"output={tmp_path_factory.mktemp('run')}"]
    return Run(load_config(None, words), CPU, resume=False)


def test_a_sample_holds_the_labels_and_estimates_the_denominator(run):
    logits = torch.randn(run.model.alphabet.num_classes, generator=torch.Generator().manual_seed(0))
    labels, estimates = torch.tensor([8000, 17, 4000, 17]), []
    for width in range(300):
        scored = run.class_sampler.draw(labels, torch.tensor([width]))
        assert scored.classes[0] == 0 and len(scored.classes) < 500
        assert scored.classes[scored.places[labels]].equal(labels)
        assert not scored.offsets[scored.places[labels]].any()
        estimates.append((logits[scored.classes] + scored.offsets).exp().sum())
    assert torch.stack(estimates).mean().item() == pytest.approx(logits.exp().sum().item(), rel=0.02)


@pytest.mark.parametrize("guided", [True, False])
def test_the_sampled_loss_is_near_the_whole_one(run, guided):
    (batch,) = run.pools[0].steps[0]
    whole = run.stepper.objective(batch, guided)
    assert 0 < abs(run.stepper.objective(batch, guided, run.class_sampler) / whole - 1) < 0.02


def test_a_sampled_run_learns_to_read_among_all_classes(cli, small_run, tmp_path, metrics):
    words = ["alphabet=default", "train.sampled=1", "train.steps=200", "train.val_every=200"]
    cli("train", *small_run, *words, f"output={tmp_path}")
    assert metrics(tmp_path, "val")[-1]["val"]["val"]["accuracy"] > 0.7


def test_a_small_alphabet_is_scored_whole(small_run, tmp_path):
    (tmp_path / "chars.txt").write_text("0123456789中文识别abcdefghijklmnopqrstuvwxyz", encoding="utf-8")
    words = [*small_run, f"alphabet={tmp_path / 'chars.txt'}", f"output={tmp_path}"]
    run = Run(load_config(None, words), CPU, resume=False)
    scored = run.class_sampler.draw(torch.tensor([20]), torch.tensor([64]))
    assert len(scored.classes) == run.model.alphabet.num_classes and not scored.offsets.any()
