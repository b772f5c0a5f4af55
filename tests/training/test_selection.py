import signal

import torch

from crnn.evaluation.metrics import Score
from crnn.models.checkpoint import load_checkpoint, with_alphabet
from crnn.training.validation import Validation, holds_up

SHORT = ["finetune.replay=0", "finetune.blend=0.25", "train.val_every=1000"]


def test_best_mixes_the_start_back_in_but_not_into_new_characters(cli, trained, small_run, tmp_path, stored):
    (tmp_path / "more.txt").write_text("\n".join("雪识别中文0123456789"), encoding="utf-8")
    options = [f"alphabet={tmp_path / 'more.txt'}", "data.val=[]", "train.steps=4", "train.lr=1e-4"]
    result = cli(
        "train", "--finetune", trained / "last.pt", *small_run, *SHORT, *options, f"output={tmp_path}"
    )
    assert "(the blend)" in result.err
    alphabet = load_checkpoint(tmp_path / "last.pt").description.alphabet
    start = with_alphabet(load_checkpoint(trained / "last.pt"), alphabet).network.state_dict()
    best, last = stored(tmp_path, "best.pt")["weights"], stored(tmp_path)["weights"]
    assert not torch.equal(best["split.weight"], last["split.weight"])
    for name in (name for name in best if best[name].is_floating_point()):
        expected = 0.25 * start[name] + 0.75 * last[name]
        if name.startswith("classifier"):
            expected[1] = last[name][1]
        torch.testing.assert_close(best[name], expected, atol=1e-6, rtol=1e-6)


def test_a_blend_that_reads_worse_is_left_out(cli, small_run, lines, tmp_path, stored, metrics):
    cli("train", *small_run, "train.steps=1", f"output={tmp_path / 'untrained'}")
    far = ["finetune.blend=0.9", "finetune.freeze_norm=false", "train.steps=80", "train.lr=3e-3"]
    far += ["train.guided=0.5", "data.augment=0", f"output={tmp_path}"]
    result = cli("train", "--finetune", tmp_path / "untrained", *small_run, *SHORT, *far)
    assert "the blend with the starting weights reads worse" in result.err
    torch.testing.assert_close(stored(tmp_path, "best.pt")["weights"], stored(tmp_path)["weights"])
    (score,) = cli("eval", lines / "val", "--checkpoint", tmp_path / "best.pt", "--json").json()
    assert score.items() >= metrics(tmp_path, "val")[-1]["val"]["val"].items() and score["ned"] > 0.5


def test_a_resumed_run_blends_with_the_same_start(
    cli, spawn, trained, small_run, tmp_path, stored, wait_for_step
):
    start = tmp_path / "start.pt"
    start.write_bytes((trained / "last.pt").read_bytes())
    options = [*small_run, *SHORT, "data.val=[]", "train.steps=9999", "train.lr=1e-5", f"output={tmp_path}"]
    process = spawn("train.py", "--finetune", start, *options, "train.warmup=0", "train.average=0.5")
    wait_for_step(process, tmp_path, 1)
    process.send_signal(signal.SIGINT)
    process.communicate()
    start.unlink()
    steps = stored(tmp_path)["training"]["position"]["step"] + 3
    assert cli("train", "--resume", f"train.steps={steps}", f"output={tmp_path}").status == 0
    first, best, last = (
        stored(*where)["weights"]["split.weight"] for where in ([trained], [tmp_path, "best.pt"], [tmp_path])
    )
    assert not torch.equal(best, last)
    torch.testing.assert_close(best, 0.25 * first + 0.75 * last, atol=1e-7, rtol=1e-6)


def test_a_gain_on_one_set_does_not_hide_a_loss_on_another():
    def scores(*neds):
        return [Validation(Score(lines=100, similarity=100 * ned), 0.3, [], []) for ned in neds]

    assert holds_up(scores(0.994, 0.83), scores(0.995, 0.8))
    assert not holds_up(scores(0.94, 0.9), scores(0.995, 0.8))


def test_a_blend_that_is_right_on_a_few_lines_but_unsure_is_left_out():
    def all_right(soft_error):
        return [Validation(Score(lines=25, exact=25, similarity=25), soft_error, [], [])]

    assert holds_up(all_right(0.008), all_right(0.002))
    assert not holds_up(all_right(0.12), all_right(0.02))
