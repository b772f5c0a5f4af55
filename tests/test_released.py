"""Files that earlier releases wrote. They are never regenerated."""

import shutil
from pathlib import Path

import pytest

from crnn.checkpoint.store import load_checkpoint
from crnn.config import is_bundled, load_config

RELEASES = sorted((Path(__file__).parent / "released").iterdir())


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
def test_its_configs_count_as_bundled_until_they_are_edited():
    for file in Path("configs").iterdir():
        assert is_bundled(str(file)), file
        file.write_bytes(file.read_bytes() + b"seed: 7\n")
        assert not is_bundled(str(file))


@pytest.mark.usefixtures("release")
def test_its_finetune_config_gives_way_to_what_suits_ppocr(cli):
    words = ("data.train=lines.lmdb", "train.steps=1", "synth.fonts=[bundled]", "output=tuned")
    result = cli("train", "--config", "configs/finetune.yaml", "--finetune", RELEASES[1] / "ppocr.pt", *words)
    assert result.status == 0 and load_config("tuned/config.yaml").train.lr == 1e-4


@pytest.mark.usefixtures("release")
def test_its_export_reads_its_database(cli):
    assert cli("eval", "lines.lmdb", "--checkpoint", "model.onnx", "--json").json()[0]["accuracy"] == 1


def test_a_tuned_ppocr_of_format_2_loads_whole(cli, tmp_path):
    path = RELEASES[1] / "ppocr.pt"
    model = load_checkpoint(path).description
    assert (model.spec.name, model.preprocess.colour, bool(model.decoding.counts)) == ("ppocr", True, True)
    assert cli("export", tmp_path / "rec.onnx", "--checkpoint", path).status == 0
