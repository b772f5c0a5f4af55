import pickle
import re
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest

from crnn import CrnnError, Recognizer, evaluate
from crnn.cli import main
from crnn.models import export
from crnn.models.checkpoint import load_checkpoint
from crnn.models.locate import BUNDLED_FILE
from crnn.training.export import rendered_lines

ROOT = Path(__file__).parents[2]
SAMPLE = ROOT / "data" / "sample"


@pytest.fixture(scope="module")
def exported(tmp_path_factory):
    path = tmp_path_factory.mktemp("export") / "model.onnx"
    assert main(["export", str(path)]) == 0
    return path


def test_an_export_reads_as_the_original_does(exported):
    original, copy = (Recognizer.load(path, device="cpu").read([SAMPLE]) for path in (BUNDLED_FILE, exported))
    assert [each.text for each in copy] == [each.text for each in original]
    np.testing.assert_allclose(
        [each.confidence for each in copy], [each.confidence for each in original], atol=1e-3
    )


def test_an_exports_recognizer_can_be_pickled(exported):
    recognizer = Recognizer.load(exported, threads=1)
    copy = pickle.loads(pickle.dumps(recognizer))
    assert copy.read(SAMPLE / "00.png") == recognizer.read(SAMPLE / "00.png") and copy._engine.threads == 1


def test_int8_is_smaller_and_reads_about_as_well(cli, exported, tmp_path):
    small = tmp_path / "small.onnx"
    assert cli("export", small, "--int8").status == 0
    assert small.stat().st_size < exported.stat().st_size / 2.5
    full, quantised = (
        cli("eval", SAMPLE, "--checkpoint", path, "--json").json()[0] for path in (exported, small)
    )
    assert quantised["ned"] > full["ned"] - 0.01 > 0.9


def test_int8_takes_a_network_whose_layers_hold_equal_weights(tmp_path):
    checkpoint = load_checkpoint("pretrained")
    for block in checkpoint.network.cnn.layers:
        if hasattr(block, "second"):  # As a block that has just been added is.
            block.second.norm.weight.data.zero_()
            block.second.norm.bias.data.zero_()
            block.first.load_state_dict(block.second.state_dict())
    export.export_onnx(checkpoint, tmp_path / "model.onnx", True, rendered_lines)
    kinds = {node.op_type for node in onnx.load(tmp_path / "model.onnx").graph.node}
    assert "QLinearConv" in kinds and "Conv" not in kinds


def test_demo_and_eval_run_an_export_without_torch(spawn, exported):
    script = (
        "import sys; sys.modules['torch'] = None; from crnn.cli import main; "
        "sys.exit(main(['demo', 'data/demo.png', *sys.argv[1:]]) "
        "or main(['eval', 'data/sample', *sys.argv[1:]]))"
    )
    process = spawn("-c", script, "--checkpoint", exported)
    out, err = process.communicate()
    assert process.returncode == 0, err
    assert out.splitlines() == ["欢迎使用中文文字识别", str(evaluate(SAMPLE, exported).score)]


def test_the_manuals_stand_alone_reader_works(spawn, exported):
    manual = (ROOT / "docs" / "deployment.md").read_text(encoding="utf-8")
    reader = next(code for code in re.findall(r"```python\n(.*?)```", manual, re.S) if "onnxruntime" in code)
    out, err = spawn("-X", "utf8", "-c", reader.replace('"model.onnx"', repr(str(exported)))).communicate()
    assert out.strip() == Recognizer.load(exported).read([ROOT / "data" / "demo.png"])[0].text, err


def test_an_export_that_differs_from_the_original_is_not_written(trained, tmp_path, monkeypatch):
    other = load_checkpoint(trained).network
    other.head.bias.data[1] += 5
    wrong_graph = export._traced(other)
    monkeypatch.setattr(export, "_traced", lambda _: wrong_graph)
    with pytest.raises(CrnnError, match="not written"):
        export.export_onnx(load_checkpoint(trained), tmp_path / "model.onnx", False, rendered_lines)
    assert not list(tmp_path.iterdir())


def test_wrong_onnx_files_are_named(cli, exported, tmp_path):
    (tmp_path / "junk.onnx").write_text("junk")
    assert "not a readable ONNX file" in cli("demo", SAMPLE, "--checkpoint", tmp_path / "junk.onnx").err
    result = cli("train", "--finetune", exported, f"data.train={SAMPLE}", f"output={tmp_path}")
    assert "only demo and eval" in result.err


def test_damage_to_an_export_is_noticed_and_another_tools_changes_are_not_damage(exported, tmp_path):
    data = exported.read_bytes()
    (tmp_path / "holed.onnx").write_bytes(data[: 10**6] + bytes(2**16) + data[10**6 + 2**16 :])
    with pytest.raises(CrnnError, match="checksum fails"):
        Recognizer.load(tmp_path / "holed.onnx")
    graph = onnx.load(exported)
    graph.doc_string = "edited"
    onnx.save(graph, tmp_path / "edited.onnx")
    assert Recognizer.load(tmp_path / "edited.onnx").read(SAMPLE / "00.png") == Recognizer.load(
        exported
    ).read(SAMPLE / "00.png")


@pytest.mark.filterwarnings("ignore:Specified provider")
def test_an_export_never_falls_back_from_cuda_to_the_cpu(exported, monkeypatch):
    if "CUDAExecutionProvider" in onnxruntime.get_available_providers():
        pytest.skip("needs a build whose CUDA provider cannot start")
    monkeypatch.setattr(onnxruntime, "get_available_providers", lambda: ["CUDAExecutionProvider"])
    with pytest.raises(CrnnError, match="cannot run on cuda"):
        Recognizer.load(exported, device="cuda")
