import io
import shutil

import numpy as np
import pytest
from PIL import Image

import crnn
from crnn.data.sources import open_source
from crnn.labelling.lines import Lines
from crnn.training.settings import load_config
from tests.drawing import typed

QUICK = ["train.steps=1", "train.batch_size=4", "finetune.replay=0", "train.device=cpu"]


@pytest.fixture
def unlabelled(lines, tmp_path):
    """The folder, and the label of each file in it."""
    source, folder, labels = open_source(lines / "val"), tmp_path / "图片", {}
    folder.mkdir()
    for row in range(len(source)):
        Image.open(io.BytesIO(source.image_bytes(row))).save(folder / f"{row}.png")
        labels[str(folder / f"{row}.png")] = source.label(row)
    return folder, labels


def listed(run, name):
    rows = (run / "teacher" / name).read_text(encoding="utf-8").splitlines()
    return dict(row.split("\t") for row in rows)


def test_a_student_learns_from_the_sure_readings_and_reports_agreement(
    cli, trained, unlabelled, tmp_path, metrics
):
    (folder, labels), run = unlabelled, tmp_path / "run"
    noise = np.random.default_rng(0).integers(0, 255, (32, 200), np.uint8)
    Image.fromarray(noise).save(folder / "noise.png")
    Image.new("L", (99, 32)).save(folder / "blank.png")
    (folder / "broken.png").write_text("no image")
    (folder / "boxes.jsonl").write_text('{"image": "0.png"}')
    words = ["--teacher", "pretrained", "--allow", "0123456789中文识别", f"data.train={folder}", *QUICK]
    result = cli("train", "--finetune", trained, *words, f"output={run}")
    assert result.status == 0 and "broken.png is left out" in result.err
    assert "agreement" in result.err and "accuracy" not in result.err
    assert "accuracy" not in (run / "metrics.jsonl").read_text(encoding="utf-8")

    kept = listed(run, "kept-1.tsv")
    assert len(kept) > 40 and kept.keys() <= labels.keys()
    assert np.mean([labels[file] == text for file, text in kept.items()]) > 0.95
    assert len(Lines(run / "teacher" / "model-labelled.tsv", tmp_path / "out.tsv").by_id) == len(labels) + 2
    assert crnn.info(run)["origin"] == "trained with crnn, then fine-tuned on the readings of a teacher"

    resumed = cli("train", "--resume", f"output={run}", "train.steps=2")
    assert resumed.status == 0 and " reads " not in resumed.err and "has changed" not in resumed.err
    assert metrics(run, "val")[-1]["step"] == 2


def test_real_labels_win_and_validation_lines_are_never_taught(cli, trained, unlabelled, tmp_path):
    folder, labels = unlabelled
    (folder / "labels.tsv").write_text("0.png\t中中\n", encoding="utf-8")
    Image.open(folder / "1.png").save(tmp_path / "copy.bmp")
    (tmp_path / "more.tsv").write_text("copy.bmp\t文\n", encoding="utf-8")
    (tmp_path / "val.tsv").write_text(f"{folder / '2.png'}\t1\n", encoding="utf-8")
    data = [f"data.train=[{folder}, {tmp_path / 'more.tsv'}]", f"data.val={tmp_path / 'val.tsv'}"]
    result = cli(
        "train", "--teacher", trained, "--finetune", trained, *data, *QUICK, f"output={tmp_path / 'run'}"
    )
    assert "val: accuracy" in result.err and f"1 usable lines in {folder / 'labels.tsv'}" in result.err
    assert listed(tmp_path / "run", "model-labelled.tsv").keys() == {*list(labels)[3:]}


def test_the_teacher_is_corrected_and_reads_each_line_once(trained, tmp_path, caplog):
    (folder := tmp_path / "lines").mkdir()
    typed("AB12O5").save(folder / "a.png")
    shutil.copy(folder / "a.png", folder / "copy.png")
    (tmp_path / "choices.txt").write_text("A812O5\nXY9999", encoding="utf-8")
    caplog.set_level("INFO", "crnn")

    def taught(name, **options):
        caplog.clear()
        keys = [f"data.train={folder}", f"output={tmp_path / name}", "teacher.min_confidence=0", *QUICK]
        keys += [f"teacher.reuse={tmp_path / 'first'}"] * (name != "first")
        crnn.train(overrides=keys, finetune=trained, teacher="pretrained", **options)
        return *listed(tmp_path / name, "kept-1.tsv").values(), "reads 1 lines" in caplog.text

    assert taught("first", pattern=r"[A-Z]{2}\d{4}") == ("AB1205", True)
    assert taught("again", pattern=r"[A-Z]{2}\d{4}") == ("AB1205", False)
    assert taught("other", choices=tmp_path / "choices.txt") == ("A812O5", True)


def test_a_teacher_implies_the_bundled_model_as_the_student():
    config = load_config(None, ["teacher.checkpoint=pp-ocrv6-small", "teacher.pattern=[A-Z][0-9]"])
    assert (config.finetune.checkpoint, config.teacher.pattern) == ("pretrained", "[A-Z][0-9]")


def test_mistakes_are_named(cli, trained, lines, tmp_path):
    (blank := tmp_path / "blank").mkdir()
    Image.new("L", (99, 32)).save(blank / "a.png")
    for words, message in (
        (["--teacher", trained, f"data.train={lines / 'val'}"], "the teacher has nothing to read"),
        (["--teacher", trained, f"data.train={blank}"], "the teacher is sure of no line"),
        (["--teacher", "absent.onnx", f"data.train={blank}"], "absent.onnx does not exist"),
        (["--pattern", "a", f"data.train={blank}"], "--pattern is an option of the teacher"),
    ):
        result = cli("train", "--finetune", trained, *words, f"output={tmp_path / 'run'}")
        assert result.status == 1 and message in result.err
