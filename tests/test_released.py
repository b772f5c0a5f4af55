"""Files that earlier releases wrote. They are never regenerated."""

import shutil
from pathlib import Path

import pytest

from crnn.models.checkpoint import load_checkpoint
from crnn.models.export import is_export
from crnn.training.settings import load_config

RELEASES = sorted((Path(__file__).parent / "released").iterdir())
TUNED_PPOCR = RELEASES[1] / "ppocr.pt"


@pytest.fixture(params=RELEASES, ids=lambda folder: folder.name)
def release(request, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(request.param, tmp_path / "copy"))


@pytest.mark.usefixtures("release")
def test_its_checkpoint_reads_its_database_and_its_run_goes_on(cli):
    (score,) = cli("eval", "lines.lmdb", "--checkpoint", "run/last.pt", "--json").json()
    assert (score["lines"], score["accuracy"]) == (8, 1)
    result = cli("train", "--resume", "output=run", "train.steps=152")
    assert result.status == 0 and "resuming at step 150" in result.err
    assert cli("eval", "lines.lmdb", "--checkpoint", "run/last.pt", "--json").json() == [score]


@pytest.mark.usefixtures("release")
def test_its_run_goes_on_under_a_bundled_config_that_now_differs(cli):
    result = cli("train", "--config", "quickstart", "--resume", "output=run", "train.steps=151")
    assert result.status == 0 and "resuming at step 150" in result.err
    assert load_config("run/config.yaml").model.hidden == 8


@pytest.mark.usefixtures("release")
def test_its_configs_load():
    configs = {file.stem: load_config(file) for file in Path("configs").iterdir()}
    assert configs["finetune"].finetune.checkpoint == "pretrained" and len(configs) >= 5


@pytest.mark.usefixtures("release")
def test_its_finetune_config_keeps_its_stated_rate_with_a_warning_where_that_is_too_high(caplog):
    lr = load_config("configs/finetune.yaml", {"finetune.checkpoint": TUNED_PPOCR}).train.lr
    assert lr in (2e-4, 1.5e-3) and ("usually takes 0.0001" in caplog.text) == (lr == 1.5e-3)


@pytest.mark.usefixtures("release")
def test_its_runs_config_is_stored_again_with_a_version_and_the_same_values(cli):
    before = load_config("run/config.yaml")
    assert cli("train", "--resume", "output=run").status == 0
    assert Path("run/config.yaml").read_text(encoding="utf-8").startswith("version: 1\n")
    assert load_config("run/config.yaml") == before


@pytest.mark.usefixtures("release")
def test_its_export_reads_its_database(cli):
    assert cli("eval", "lines.lmdb", "--checkpoint", "model.onnx", "--json").json()[0]["accuracy"] == 1


def test_a_tuned_ppocr_of_format_2_loads_whole(cli, tmp_path):
    model = load_checkpoint(TUNED_PPOCR).description
    assert (model.spec.name, model.preprocess.colour, bool(model.decoding.counts)) == ("ppocr", True, True)
    assert cli("export", tmp_path / "rec.onnx", "--checkpoint", TUNED_PPOCR).status == 0


def test_its_labels_counts_reach_an_export_only_when_asked(cli, tmp_path):
    def exported_counts(*flags):
        assert cli("export", tmp_path / "rec.onnx", "--checkpoint", TUNED_PPOCR, *flags).status == 0
        return load_checkpoint(tmp_path / "rec.onnx").description.decoding.counts

    (tmp_path / "words.txt").write_text("雪", encoding="utf-8")
    assert exported_counts() == {}
    assert exported_counts("--lm", tmp_path / "words.txt") == {"雪": 1}
    assert exported_counts("--keep-counts") == load_checkpoint(TUNED_PPOCR).description.decoding.counts


@pytest.mark.parametrize("asked", [False, True])
def test_its_labels_counts_reach_a_fine_tune_only_when_asked(cli, tmp_path, stored, asked):
    words = [f"data.train={RELEASES[1] / 'lines.lmdb'}", "train.steps=1", "finetune.replay=0"]
    cli("train", "--finetune", TUNED_PPOCR, *words, *["finetune.lm=true"] * asked, f"output={tmp_path}")
    earlier = load_checkpoint(TUNED_PPOCR).description.decoding.counts
    for name in ("best.pt", "last.pt"):
        counts = stored(tmp_path, name)["decoding"]["counts"]
        assert counts.keys() >= earlier.keys() if asked else counts == {}


@pytest.mark.usefixtures("release")
def test_its_export_is_known_as_ours():
    assert is_export(Path("model.onnx")) and not is_export(Path("run/last.pt"))
