"""Files that earlier releases wrote. They are never regenerated."""

import shutil
from pathlib import Path

import pytest

from crnn.config import load_config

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
