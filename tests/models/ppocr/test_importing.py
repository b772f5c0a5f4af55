import numpy as np
import onnx
import pytest
import torch
from PIL import ImageOps
from torch import nn

from crnn import CrnnError, Recognizer
from crnn.models.checkpoint import load_checkpoint
from crnn.models.ppocr.importing import preprocess_for
from crnn.models.ppocr.operators import OPERATORS
from crnn.reading.engines.with_onnx import OnnxEngine
from crnn.training.settings import load_config
from tests.drawing import typed
from tests.ppocr import DETECTOR, RECOGNISER, write_folder, write_graph, write_recogniser


def read_by(checkpoint):
    (reading,) = readings = Recognizer.load(checkpoint).read(np.eye(40))
    assert reading.chars
    return readings


def test_the_real_recogniser_reads_in_colour_with_every_option_and_runs_in_torch():
    image = ImageOps.colorize(typed("发票号码12O5"), "red", "yellow")
    recognizer = Recognizer.load(RECOGNISER, lm="builtin")
    (reading,) = recognizer.read(image.rotate(180), pattern=r"\w{4}\d{4}", alternatives=2)
    assert (reading.text, reading.rotation, len(reading.alternatives)) == ("发票号码1205", 180, 2)
    for place, char in enumerate(recognizer.read(image)[0].chars[:4]):
        assert abs((char.left + char.right) / 2 - (26 + 40 * place)) < 15
    assert load_checkpoint(RECOGNISER).description.alphabet.num_classes == 18710


def test_its_input_is_blue_first_and_padded_with_zeros():
    pixels = preprocess_for()(
        ImageOps.colorize(typed("1").resize((24, 24)).point(lambda _: 0), "red", "white")
    )
    assert pixels.shape == (3, 48, 320) and not pixels[..., 48:].any()
    assert pixels[:, 0, 0].tolist() == [-1, -1, 1]


@pytest.mark.parametrize("lstm", [False, True])
def test_a_fine_tune_learns_new_characters_and_exports_the_same_graph(
    cli, lines, tmp_path, stored, metrics, lstm
):
    start, run = write_recogniser(tmp_path / "rec.onnx", lstm=lstm), tmp_path / "run"
    data = [
        f"data.train={lines / 'train'}",
        f"data.val={lines / 'val'}",
        "data.augment=0.1",
        "synth.fonts=bundled",
    ]
    rates = [
        "train.steps=250",
        "train.lr=1e-2",
        "train.guided=0.7",
        "finetune.replay=0.05",
        "finetune.freeze_early=0",
    ]
    result = cli("train", "--finetune", start, *data, *rates, "train.val_every=999", f"output={run}")
    assert (
        "kept 11 characters, added 4" in result.err
        and load_config(run / "config.yaml").train.optimizer == "adamw"
    )
    first, last = (row["val"]["val"]["ned"] for row in metrics(run, "val"))
    assert first < 0.2 and last > 0.5 and stored(run, "best.pt")["network"]["name"] == "ppocr"
    assert cli("train", "--resume", f"output={run}", "train.steps=251").status == 0

    start.rename(original := tmp_path / "moved.onnx")
    assert cli("export", tmp_path / "tuned.onnx", "--checkpoint", run, "--for", "ppocr").status == 0
    graphs = [onnx.load(path) for path in (original, tmp_path / "tuned.onnx")]
    assert [node.op_type for node in graphs[0].graph.node] == [node.op_type for node in graphs[1].graph.node]
    assert graphs[1].metadata_props[0].value.split("\n") == list("0123456789中别文识")
    one, other = (
        cli("eval", lines / "val", "--checkpoint", path, "--json").json()[0]
        for path in (run, tmp_path / "tuned.onnx")
    )
    assert one["ned"] == pytest.approx(other["ned"], abs=0.005)


def test_two_ranks_tune_all_but_the_early_layers(spawn, lines, tmp_path, stored):
    start = write_recogniser(tmp_path / "rec.onnx")
    words = [
        f"data.train={lines / 'val'}",
        "train.steps=2",
        "train.devices=2",
        "finetune.replay=0",
        "train.warmup=0",
    ]
    _, err = spawn("train.py", "--finetune", start, *words, f"output={tmp_path / 'run'}").communicate()
    assert "2 processes" in err and "Traceback" not in err, err
    before, after = load_checkpoint(start).network.state_dict(), stored(tmp_path / "run")["weights"]
    assert torch.equal(before["cnn.w0"], after["cnn.w0"]) and not torch.equal(
        before["neck.w0"], after["neck.w0"]
    )


def test_the_alphabet_may_come_from_a_dictionary(tmp_path, alphabet_file):
    path = write_recogniser(tmp_path / "rec.onnx", "0123456789中", holds_alphabet=False)
    with pytest.raises(CrnnError, match="does not hold its 11 characters"):
        Recognizer.load(path)
    whole = write_recogniser(tmp_path / "whole.onnx", "0123456789中")
    assert Recognizer.load(path, alphabet=alphabet_file).read(np.eye(40)) == read_by(whole)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "gb18030"])
def test_the_makers_folder_is_a_checkpoint(tmp_path, encoding):
    chars = "0=~'#-n\u3000中文识别𠮷"
    folder = write_folder(tmp_path / "rec", chars)
    settings = folder / "inference.yml"
    settings.write_text(settings.read_text("utf-8"), encoding, newline="\r\n")
    assert "".join(load_checkpoint(folder).description.alphabet.chars) == chars + " "
    assert read_by(folder) == read_by(write_recogniser(tmp_path / "whole.onnx", chars))


def test_a_yaml_that_is_not_the_models_own_is_refused(tmp_path):
    folder, other = write_folder(tmp_path / "rec"), write_folder(tmp_path / "other", "abc")
    (other / "inference.yml").replace(folder / "inference.yml")
    with pytest.raises(CrnnError, match=r"lists 3 characters, and inference\.onnx has 10"):
        Recognizer.load(folder)
    with pytest.raises(CrnnError, match=r"put its inference\.yml beside it"):
        Recognizer.load(other)
    (folder / "inference.yml").write_text("<html>Not found</html>")
    with pytest.raises(CrnnError, match="does not hold a recogniser's settings"):
        Recognizer.load(folder)


class AnyHeight(nn.Conv2d):
    def forward(self, x):
        return super().forward(x).mean(2).transpose(1, 2).softmax(2)


@pytest.mark.parametrize(("stride", "height"), [(4, 32), (8, 48)])
def test_a_height_that_is_not_stated_follows_from_the_frames(tmp_path, stride, height):
    axes = {0: "n", 2: "h", 3: "w"}
    path = write_graph(tmp_path / "rec.onnx", AnyHeight(3, 4, stride, stride), "ab", axes)
    graph = onnx.load(path)
    graph.graph.node[0].doc_string = '"\x04LSTM'  # No bytes of the file decide it.
    onnx.save(graph, path)
    model = OnnxEngine(path).description
    assert (model.preprocess.height, model.spec.height, model.spec.stride) == (height, height, stride)
    steps = "[{RecResizeImg: {image_shape: [3, 64, 320]}}]"
    path.with_suffix(".yml").write_text(
        f"PreProcess: {{transform_ops: {steps}}}\nPostProcess: {{character_dict: [a, b]}}"
    )
    assert OnnxEngine(path).description.preprocess.height == 64


def test_other_graphs_are_called_what_they_are(tmp_path):
    classifier = nn.Sequential(nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(3, 2))
    graphs = {
        "is a text detector": DETECTOR,
        "is a classifier": write_graph(tmp_path / "cls.onnx", classifier),
        "neither crnn's export nor": write_graph(tmp_path / "other.onnx", nn.Conv2d(3, 5, 1)),
        "does not give probabilities": write_graph(tmp_path / "logits.onnx", nn.Flatten(1, 2)),
    }
    for message, path in graphs.items():
        for load in (Recognizer.load, load_checkpoint):
            with pytest.raises(CrnnError, match=message):
                load(path)


def test_an_operator_that_cannot_be_trained_is_named_and_still_reads(tmp_path):
    path = write_recogniser(tmp_path / "rec.onnx", activation=nn.ELU())
    assert set(read_by(path)[0].text) <= set("0123456789 ")
    with pytest.raises(CrnnError, match=r"rec\.onnx.*operators: Elu"):
        load_checkpoint(path)


def test_a_graph_that_runs_differently_in_torch_is_refused(tmp_path, monkeypatch):
    monkeypatch.setitem(OPERATORS, "Relu", lambda _, x: x * 9)
    with pytest.raises(CrnnError, match="differ from ONNX Runtime's"):
        load_checkpoint(write_recogniser(tmp_path / "rec.onnx"))
