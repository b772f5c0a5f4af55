import pickle
import shutil
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image

from crnn import CrnnError, Recognizer
from crnn.alphabet import BLANK, Alphabet
from crnn.cores import reading_threads, usable_cores
from crnn.decoding.scores import PLAUSIBLE
from crnn.models.checkpoint import load_checkpoint, save_checkpoint
from crnn.models.description import Description, NetworkSpec
from crnn.models.export import export_onnx
from crnn.models.locate import BUNDLED_FILE
from crnn.models.native.bundle import write_graph
from crnn.preprocess import Preprocess, stack
from crnn.reading.engines.bundled import BUNDLED_GRAPH, BundledEngine
from crnn.reading.engines.with_onnx import OnnxEngine
from crnn.reading.engines.with_torch import TorchEngine, without_tf32

ROOT = Path(__file__).parents[2]
SAMPLE, DEMO = ROOT / "data" / "sample", ROOT / "data" / "demo.png"
GATED = NetworkSpec("modern", 32, (8, 16, 16, 24), 16, (1, 1, 2), 2, 24, feedforward=32, gate=True)


def noise(height, widths=(8, 9, 37, 100, 231)):
    rng = np.random.default_rng(0)
    return [rng.normal(size=(height, width)).astype(np.float32) for width in widths]


def random_checkpoint(path, spec):
    torch.manual_seed(0)
    model = Description(spec, Alphabet("0123456789中文识别"), Preprocess(spec.height))
    network = spec.build(model.alphabet.num_classes)
    with torch.no_grad():  # Lively weights, so that a mistake in any layer shows in the scores.
        for layer in network.cnn.modules():
            if isinstance(layer, torch.nn.BatchNorm2d):
                layer.momentum = 1
                layer.weight.uniform_(0.5, 1.5)
                layer.bias.normal_(std=0.3)
        network(*map(torch.from_numpy, stack(noise(spec.height))))
        network.head.weight *= 6
    save_checkpoint(path, model, network.half().state_dict())
    return load_checkpoint(path)


@pytest.mark.parametrize(("int8", "tolerance"), [(False, 1e-4), (True, 0.04)])
@pytest.mark.parametrize(
    "spec",
    [GATED, replace(GATED, height=48, blocks=(0, 0, 1), layers=1, stride=8, feedforward=0, gate=False)],
)
def test_the_graph_gives_torchs_scores(tmp_path, spec, int8, tolerance):
    files, lines = (tmp_path / "graph.onnx", tmp_path / "model.pt"), noise(spec.height)
    checkpoint = random_checkpoint(files[1], spec)
    write_graph(*files[::-1], int8, lambda _, count: noise(spec.height, [100] * count))
    engines = TorchEngine(checkpoint.description, checkpoint.network), BundledEngine(files=files)
    expected, found = (
        np.exp(np.concatenate([line.log_probs for line in engine.scores(*stack(lines))]))
        for engine in engines
    )
    assert np.abs(expected - found).max(1).mean() < tolerance < expected.std(0).max() / 3


@pytest.mark.parametrize("int8", [False, True])
def test_the_gate_skips_its_frames_and_changes_no_other(tmp_path, int8):
    files, batch = (tmp_path / "graph.onnx", tmp_path / "model.pt"), stack(noise(32, [400]))
    network = random_checkpoint(files[1], GATED).network
    write_graph(*files[::-1], int8, lambda _, count: noise(32, [100] * count))
    with torch.no_grad():
        odds = network.gate(network.features(*map(torch.from_numpy, batch)))[0, :, 0].numpy()
    for blank_from in (np.median(odds), -np.inf, np.inf):
        engine = BundledEngine(files=files, blank_from=blank_from)
        (whole,), (gated,) = engine.scores(*batch), engine.scores(*batch, every_class=False)
        is_skipped, is_clear = gated.log_probs[:, BLANK] == 0, np.abs(odds - blank_from) > 0.1
        assert (is_skipped == (odds > blank_from))[is_clear].all()
        assert (gated.log_probs[is_skipped, 1:] < PLAUSIBLE).all() and whole.log_probs[:, BLANK].max() < 0
        kept = whole.log_probs[~is_skipped]
        np.testing.assert_allclose(gated.log_probs[~is_skipped], kept[:, gated.classes], atol=1e-5)
        assert (np.delete(kept, gated.classes, 1) <= PLAUSIBLE).all()
        np.testing.assert_array_equal(whole.plausible().log_probs, gated.plausible().log_probs)


def test_asking_for_alternatives_or_for_label_doubt_changes_no_reading(recognizer):
    lines = [Image.open(file).reduce(3) for file in sorted(SAMPLE.rglob("*.*g"))]
    plain = recognizer.read(lines)
    assert sum(reading.confidence < 0.8 for reading in plain) >= 5
    assert [replace(each, alternatives=()) for each in recognizer.read(lines, alternatives=2)] == plain
    assert [reading for reading, _ in recognizer._reader().probe(lines, lambda *_: None)] == plain


def test_a_gated_models_export_gives_torchs_scores(tmp_path):
    checkpoint = random_checkpoint(tmp_path / "model.pt", GATED)
    export_onnx(checkpoint, tmp_path / "model.onnx", False, lambda *_: noise(32, [3000]))
    engines = TorchEngine(checkpoint.description, checkpoint.network), OnnxEngine(tmp_path / "model.onnx")
    for expected, found in zip(*(engine.scores(*stack(noise(32))) for engine in engines), strict=True):
        np.testing.assert_allclose(found.log_probs, expected.log_probs, atol=1e-3)


def test_the_bundled_graph_reads_as_its_checkpoint_does_in_torch(recognizer):
    fast, exact = recognizer.read(SAMPLE), Recognizer.load(BUNDLED_FILE, device="cpu").read(SAMPLE)
    assert BundledEngine().description == load_checkpoint(BUNDLED_FILE).description
    assert sum(one.text != other.text for one, other in zip(fast, exact, strict=True)) <= 1
    assert (
        np.mean([abs(one.confidence - other.confidence) for one, other in zip(fast, exact, strict=True)])
        < 0.03
    )


def test_the_graph_refuses_weights_that_are_not_its_own(tmp_path):
    data = BUNDLED_FILE.read_bytes()
    for other in (data[: 10**6] + bytes(64) + data[10**6 + 64 :], data[: 10**6]):
        (tmp_path / "other.pt").write_bytes(other)
        with pytest.raises(CrnnError, match=r"not the checkpoint that pretrained\.onnx was made for"):
            BundledEngine(files=(BUNDLED_GRAPH, tmp_path / "other.pt"))
    with pytest.raises(CrnnError, match="without its weights"):
        Recognizer.load(shutil.copy(BUNDLED_GRAPH, tmp_path))


def test_reading_imports_no_torch_and_what_needs_it_says_so(spawn):
    script = f"""
import sys
from crnn.cli import main
assert main(["demo", "data/demo.png"]) == main(["eval", "data/sample"]) == 0 and "torch" not in sys.modules
sys.modules["torch"] = None
assert main(["demo", "data/demo.png", "--checkpoint", {str(BUNDLED_FILE)!r}]) == 1
assert main(["export", "a.onnx"]) == 1
"""
    process = spawn("-c", script)
    out, err = process.communicate()
    assert process.returncode == 0 and out.startswith("欢迎使用中文文字识别\n"), err
    assert err.count("needs torch") == err.count("pip install .") == 2


def test_a_recognizer_goes_to_worker_processes():
    recognizer = Recognizer.load(lm="none", second_look=False)
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        assert pool.submit(recognizer.read, SAMPLE).result(120) == recognizer.read(SAMPLE)
    in_torch = Recognizer.load(BUNDLED_FILE, device="cpu")
    assert in_torch.read(DEMO, pattern=".+") == pickle.loads(pickle.dumps(in_torch)).read(DEMO, pattern=".+")


def test_threads_follow_the_argument_and_then_the_environment(monkeypatch):
    for setting, expected in {
        "1": 1,
        "1,4": 1,
        "": usable_cores(),
        "0": usable_cores(),
        "x": usable_cores(),
    }.items():
        monkeypatch.setenv("OMP_NUM_THREADS", setting)
        assert reading_threads() == Recognizer.load()._engine.threads == expected
        assert Recognizer.load(threads=3)._engine.threads == 3
    for wrong in (0, -1, 1.5, "2"):
        with pytest.raises(CrnnError, match="`threads` is a count"):
            Recognizer.load(threads=wrong)


def test_torch_reads_on_the_threads_asked_for_and_keeps_the_programs():
    before, seen = torch.get_num_threads(), set()
    recognizer = Recognizer.load(BUNDLED_FILE, device="cpu", threads=before + 1)
    recognizer._engine._network.register_forward_hook(lambda *_: seen.add(torch.get_num_threads()))
    recognizer.read(DEMO)
    assert seen == {before + 1} and torch.get_num_threads() == before


@pytest.mark.skipif(not hasattr(torch.backends, "fp32_precision"), reason="needs torch 2.9")
def test_tf32_is_off_only_while_reading():
    switches = torch.backends.cuda.matmul, torch.backends.cudnn.conv, torch.backends.cudnn.rnn
    before = [switch.fp32_precision for switch in switches]
    with without_tf32():
        assert {switch.fp32_precision for switch in switches} == {"ieee"}
    assert [switch.fp32_precision for switch in switches] == before and "tf32" in before
