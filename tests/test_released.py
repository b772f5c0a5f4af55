"""Files that earlier releases wrote. They are never regenerated."""

import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import ImageOps

from crnn import CrnnError, Recognizer, evaluate
from crnn.data.sources import open_source
from crnn.decoding.confidence import calibrated
from crnn.files.images import load_image
from crnn.labelling.lines import Lines
from crnn.models.checkpoint import load_checkpoint
from crnn.models.export import is_export
from crnn.preprocess import stack
from crnn.reading.engines.with_onnx import OnnxEngine
from crnn.reading.engines.with_torch import TorchEngine
from crnn.training.settings import load_config

RELEASED = Path(__file__).parent / "released"
RELEASES = sorted(RELEASED.iterdir())
# v2 is from format 2's first days, and v2-final from its release, whose exports have a checksum.
V2, V2_FINAL, V3 = (RELEASED / name for name in ("v2", "v2-final", "v3"))
TUNED_PPOCR = V2 / "ppocr.pt"
CALIBRATION = (1.018, 0.003)  # What the run in v3 fitted.


def files(*patterns):
    found = sorted(file for pattern in patterns for file in RELEASED.glob(pattern))
    return [pytest.param(file, id=file.relative_to(RELEASED).as_posix()) for file in found]


@pytest.fixture(params=RELEASES, ids=lambda folder: folder.name)
def release(request, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(request.param, tmp_path / "copy"))
    return request.param


@pytest.mark.usefixtures("release")
def test_its_checkpoint_reads_its_database_and_its_run_goes_on(cli, stored):
    before, logs = stored(Path("run")), {file: file.read_bytes() for file in Path("run").glob("*.jsonl")}
    (score,) = cli("eval", "lines.lmdb", "--checkpoint", "run/last.pt", "--json").json()
    assert (score["lines"], score["accuracy"]) == (8, 1)
    result = cli("train", "--resume", "output=run", "train.steps=152")
    assert result.status == 0 and "resuming at step 150" in result.err
    assert cli("eval", "lines.lmdb", "--checkpoint", "run/last.pt", "--json").json() == [score]
    after = stored(Path("run"))
    assert after["training"]["position"]["step"] == 152
    moments = after["training"]["stepper"]["optimizers"][0]["state"].values()
    assert {int(each["step"]) for each in moments} == {152}
    torch.testing.assert_close(after["training"]["start"], before["training"].get("start"))
    assert all(file.read_bytes().startswith(rows) for file, rows in logs.items())


@pytest.mark.parametrize("file", files("*/*.pt", "*/run/*.pt"))
def test_its_checkpoint_loses_no_value_and_no_weight(file):
    before, loaded = torch.load(file, weights_only=True), load_checkpoint(file)
    after = loaded.description.to_plain()
    assert after["alphabet"] == before["alphabet"]
    for section in before.keys() & {"network", "preprocess", "decoding"}:
        assert {key: after[section][key] for key in before[section]} == before[section]
    torch.testing.assert_close(loaded.network.state_dict(), before["weights"], rtol=0, atol=0)
    assert loaded.description.preprocess.straighten == (before["version"] >= 3)


@pytest.mark.parametrize("folder", [V2_FINAL, V3], ids=lambda folder: folder.name)
def test_its_checkpoint_gives_the_scores_that_its_export_has_frozen(folder):
    checkpoint, export = load_checkpoint(folder / "run" / "last.pt"), OnnxEngine(folder / "model.onnx")
    assert export.description == checkpoint.description
    batch = stack([np.random.default_rng(0).normal(size=(32, width)) for width in (100, 37)])
    in_torch = TorchEngine(checkpoint.description, checkpoint.network)
    for found, expected in zip(in_torch.scores(*batch), export.scores(*batch), strict=True):
        np.testing.assert_allclose(found.log_probs, expected.log_probs, atol=1e-3)


@pytest.mark.parametrize("name", ["run/last.pt", "model.onnx"])
def test_format_3_reads_with_its_calibration_and_straightens(name):
    recognizer, source = Recognizer.load(V3 / name), open_source(V3 / "lines.lmdb")
    model = recognizer._engine.description
    assert model.spec.gate and model.decoding.calibration == CALIBRATION
    line = load_image(source.image_bytes(1))
    loose = ImageOps.expand(line, 2 * line.height, line.getpixel((0, 0)))
    raw = Recognizer(recognizer._engine, replace(model.decoding, calibration=(1, 0)), recognizer.loaded_with)
    (reading,), (uncalibrated,) = recognizer.read(loose), raw.read(loose)
    assert reading.text == source.label(1)
    (as_it_is,) = Recognizer.load(V3 / name, second_look=False).read(loose)
    assert as_it_is.text != reading.text
    assert reading.confidence == calibrated(uncalibrated.confidence, CALIBRATION) != uncalibrated.confidence


@pytest.mark.usefixtures("release")
def test_its_run_goes_on_under_a_bundled_config_that_now_differs(cli):
    result = cli("train", "--config", "quickstart", "--resume", "output=run", "train.steps=151")
    assert result.status == 0 and "resuming at step 150" in result.err
    assert load_config("run/config.yaml").model.hidden == 8


@pytest.mark.usefixtures("release")
def test_its_configs_load():
    configs = {file.stem: load_config(file) for file in Path("configs").iterdir()}
    assert configs["finetune"].finetune.checkpoint == "pretrained" and len(configs) >= 5


def test_its_finetune_config_keeps_its_stated_rate_with_a_warning_where_that_is_too_high(release, caplog):
    lr = load_config("configs/finetune.yaml", {"finetune.checkpoint": TUNED_PPOCR}).train.lr
    assert lr == {"v1": 2e-4, "v2": 1.5e-3, "v2-final": 1.5e-3, "v3": 1e-4}[release.name]
    assert ("usually takes 0.0001" in caplog.text) == (lr == 1.5e-3)


@pytest.mark.usefixtures("release")
def test_its_runs_config_is_stored_again_with_a_version_and_the_same_values(cli):
    before = load_config("run/config.yaml")
    assert cli("train", "--resume", "output=run").status == 0
    assert Path("run/config.yaml").read_text(encoding="utf-8").startswith("version: 1\n")
    assert load_config("run/config.yaml") == before


@pytest.mark.parametrize("file", files("*/model.onnx", "*/int8.onnx", "*/for-ppocr.onnx", "*/run/best.pt"))
def test_its_export_or_best_checkpoint_reads_its_database(cli, file):
    database = RELEASED / file.relative_to(RELEASED).parts[0] / "lines.lmdb"
    assert cli("eval", database, "--checkpoint", file, "--json").json()[0]["accuracy"] == 1


@pytest.mark.parametrize("folder", [V2_FINAL, V3], ids=lambda folder: folder.name)
def test_its_exports_checksum_still_shows_damage(folder, tmp_path):
    data = (folder / "model.onnx").read_bytes()
    (tmp_path / "holed.onnx").write_bytes(data[:50_000] + bytes(64) + data[50_064:])
    with pytest.raises(CrnnError, match="checksum fails"):
        Recognizer.load(tmp_path / "holed.onnx")


def test_its_export_of_a_tuned_ppocr_reads_as_the_checkpoint_does():
    exported, original = (
        [line.text for line in evaluate(V2 / "lines.lmdb", Recognizer.load(file, lm="none")).outcomes]
        for file in (V2_FINAL / "ppocr.onnx", TUNED_PPOCR)
    )
    assert exported == original and any(original)


def test_its_cut_folder_opens_for_labelling(tmp_path):
    lines = Lines(V2_FINAL / "cut", tmp_path / "labels.tsv")
    assert not lines.source
    assert [Path(lines.title(line)).name for line in lines.ids] == [
        "page-p001-l001.png",
        "page-p001-l002.png",
    ]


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
    words = [f"data.train={V2 / 'lines.lmdb'}", "train.steps=1", "finetune.replay=0"]
    cli("train", "--finetune", TUNED_PPOCR, *words, *["finetune.lm=true"] * asked, f"output={tmp_path}")
    earlier = load_checkpoint(TUNED_PPOCR).description.decoding.counts
    for name in ("best.pt", "last.pt"):
        counts = stored(tmp_path, name)["decoding"]["counts"]
        assert counts.keys() >= earlier.keys() if asked else counts == {}


@pytest.mark.usefixtures("release")
def test_its_export_is_known_as_ours():
    assert is_export(Path("model.onnx")) and not is_export(Path("run/last.pt"))
