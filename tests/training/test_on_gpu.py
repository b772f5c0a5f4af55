import pytest
import torch

from crnn.training.ranks import Ranks
from crnn.training.run import Run
from crnn.training.settings import load_config

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")


@pytest.mark.parametrize(
    "options",
    [
        ["train.precision=bfloat16", "data.workers=2", "train.average=0.9"],
        ["train.precision=float16", "train.accumulate=2"],
        ["model.name=classic", "train.lr=3e-4", "train.optimizer=adamw"],
        ["train.compile=true"],
    ],
    ids=["bfloat16", "float16", "classic", "compiled"],
)
def test_learns_on_the_gpu_and_goes_on_on_the_cpu(cli, small_run, lines, tmp_path, metrics, options):
    def last_accuracy():
        return metrics(tmp_path, "val")[-1]["val"]["val"]["accuracy"]

    result = cli("train", *small_run, *options, "train.device=cuda", "train.steps=300", f"output={tmp_path}")
    assert result.status == 0, result.err
    assert "CTC loss: cuda back end" in result.err
    assert last_accuracy() > 0.85
    on_cpu = cli("eval", lines / "val", "--checkpoint", tmp_path / "last.pt", "--device", "cpu", "--json")
    assert on_cpu.json()[0]["accuracy"] == last_accuracy()
    for steps, device in ((302, "cuda"), (304, "cpu")):
        plain = ["train.precision=auto", "train.compile=false", f"train.device={device}"]
        assert cli("train", "--resume", f"output={tmp_path}", f"train.steps={steps}", *plain).status == 0
        assert last_accuracy() > 0.85


@pytest.mark.parametrize("precision", ["bfloat16", "float16"])
def test_steps_never_wait_for_the_gpu_even_to_skip_one(small_run, tmp_path, precision):
    config = load_config(None, [*small_run, f"train.precision={precision}", f"output={tmp_path}"])
    run = Run(config, Ranks(torch.device("cuda")), resume=False)
    good = [run.pools[0].steps[0][0]]
    good = [good[0]._make(tensor.pin_memory() for tensor in good[0])]
    bad = [good[0]._replace(images=(good[0].images * torch.nan).pin_memory())]
    run.stepper.step(good, 0, 1e-3, guided=False)
    torch.cuda.set_sync_debug_mode("error")
    try:
        run.stepper.step(good, 1, 1e-3, guided=True)
        run.stepper.step(good, 2, 1e-3, guided=False)
        before = {key: value.clone() for key, value in run.stepper.network.state_dict().items()}
        run.stepper.step(bad, 3, 1e-3, guided=False)
    finally:
        torch.cuda.set_sync_debug_mode("default")
    after = run.stepper.network.state_dict()
    assert all(torch.equal(before[key], after[key]) for key in before if before[key].is_floating_point())
    assert run.stepper.failures_in_a_row() == 1
    run.stepper.step(good, 4, 1e-3, guided=False)
    assert run.stepper.failures_in_a_row() == 0
    assert all(parameter.isfinite().all() for parameter in run.stepper.network.parameters())
