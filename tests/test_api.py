"""A program gets what the commands give."""

import json
import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
import torch

import crnn

SAMPLE = Path(__file__).parents[1] / "data" / "sample"


def test_a_reading_knows_the_json_that_demo_prints(cli):
    image = str(SAMPLE / "00.png")
    (reading,) = crnn.Recognizer.load().read(image, alternatives=2)
    assert cli("demo", image, "--json", "--alternatives", 2).json() == [{"image": image} | reading.to_json()]
    assert list(reading.to_json()["chars"][0]) == ["char", "confidence", "left", "right"]
    assert reading.to_json(on_page=True)["chars"][0]["bottom"] == reading.chars[0].bottom


def test_evaluate_gives_the_commands_scores_and_files(cli, tmp_path):
    flags = ["--fold", "--lm", "none", "--allow", "0123456789", "--predictions", tmp_path / "a.jsonl"]
    result = crnn.evaluate(
        SAMPLE,
        crnn.Recognizer.load(lm="none"),
        fold=True,
        allow="0123456789",
        predictions=tmp_path / "b.jsonl",
    )
    assert cli("eval", SAMPLE, "--json", *flags).json() == [json.loads(json.dumps(result.to_json()))]
    assert (tmp_path / "a.jsonl").read_bytes() == (tmp_path / "b.jsonl").read_bytes()
    assert len(result.outcomes) == 32 and result.score.accuracy < 0.5 < crnn.evaluate(SAMPLE).score.accuracy


def test_train_gives_the_commands_weights_from_any_thread(cli, small_run, tmp_path, stored):
    assert cli("train", *small_run, "train.steps=3", f"output={tmp_path / 'a'}").status == 0
    settings = dict(word.split("=") for word in small_run) | {"train.steps": 3, "output": tmp_path / "b"}
    with ThreadPoolExecutor(1) as pool:
        assert pool.submit(crnn.train, None, settings).result() == tmp_path / "b" / "best.pt"
    torch.testing.assert_close(stored(tmp_path / "a")["weights"], stored(tmp_path / "b")["weights"])
    crnn.train(overrides={"output": tmp_path / "b", "train.steps": 4}, resume=True)
    assert stored(tmp_path / "b")["training"]["position"]["step"] == 4
    with pytest.raises(crnn.CrnnError, match="not both"):
        crnn.train(finetune="pretrained", resume=True)


def test_a_run_on_two_processes_leaves_the_program_as_it_was(small_run, tmp_path):
    before = dict(os.environ), torch.get_num_threads()
    assert crnn.train(None, [*small_run, "train.steps=1", "train.devices=2", f"output={tmp_path}"]).exists()
    assert (dict(os.environ), torch.get_num_threads()) == before and not torch.distributed.is_initialized()


def test_export_refuses_an_unknown_target(tmp_path):
    with pytest.raises(crnn.CrnnError, match="the choices are ppocr"):
        crnn.export(tmp_path / "a.onnx", target="caffe")


def test_reading_and_scoring_import_nothing_that_reading_alone_lacks(spawn):
    script = """
import sys
sys.modules.update(dict.fromkeys("torch torchvision onnx pydantic matplotlib rstr jieba".split()))
from crnn import *
from crnn.cli import main
assert main(["demo", "data/demo.png"]) == 0 and evaluate("data/sample").score.lines == 32
"""
    process = spawn("-c", script)
    _, err = process.communicate()
    assert process.returncode == 0, err
