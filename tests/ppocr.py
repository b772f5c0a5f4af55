"""PP-OCR's files for tests: tiny ones built here, and the real ones in the rapidocr wheel."""

import io
import warnings

import onnx
import torch
import yaml
from torch import nn

from crnn.files.paths import package_folder

MODELS = package_folder("rapidocr") / "models"
DETECTOR, RECOGNISER = (next(MODELS.glob(f"*{kind}*.onnx")) for kind in ("det", "rec"))


class TinyRecogniser(nn.Module):
    def __init__(self, classes, lstm, activation):
        super().__init__()
        self.cnn = nn.Sequential(
            *(nn.Conv2d(3, 16, (8, 4), (8, 4)), nn.Hardswish(), nn.Conv2d(16, 32, 3, padding=1), activation),
            *(nn.BatchNorm2d(32), nn.MaxPool2d(2)),
        )
        self.columns, self.head = nn.Linear(96, 64), nn.Linear(64, classes)
        self.lstm = nn.LSTM(64, 32, bidirectional=True) if lstm else None

    def forward(self, x):
        x = self.columns(self.cnn(x).flatten(1, 2).transpose(1, 2))
        x = x.relu() + (self.lstm(x.transpose(0, 1))[0].transpose(0, 1) if self.lstm else x)
        return self.head(x).softmax(2)


def write_graph(path, module, characters=None, axes=None):
    file = io.BytesIO()
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        options = {"input_names": ["x"], "dynamic_axes": {"x": axes or {0: "n", 3: "w"}}, "opset_version": 12}
        torch.onnx.export(module.eval(), (torch.zeros(1, 3, 48, 320),), file, dynamo=False, **options)
    graph = onnx.load_from_string(file.getvalue())
    onnx.helper.set_model_props(graph, {"character": "\n".join(characters)} if characters else {})
    onnx.save(graph, path)
    return path


def write_recogniser(path, chars="0123456789", lstm=False, activation=None, holds_alphabet=True):
    torch.manual_seed(0)
    module = TinyRecogniser(len(chars) + 2, lstm, activation or nn.ReLU())
    return write_graph(path, module, chars if holds_alphabet else None)


def write_folder(folder, chars="0123456789"):
    """A recogniser as its makers publish one: the dictionary is in the YAML alone."""
    folder.mkdir(parents=True)
    write_recogniser(folder / "inference.onnx", chars, holds_alphabet=False)
    shape = [3, 48, 320]
    settings = {
        "Global": {"model_name": "PP-OCRv6_tiny_rec", "shape": shape},
        "PreProcess": {"transform_ops": [{"DecodeImage": None}, {"RecResizeImg": {"image_shape": shape}}]},
        "PostProcess": {"name": "CTCLabelDecode", "character_dict": list(chars)},
    }
    (folder / "inference.yml").write_text(yaml.safe_dump(settings, allow_unicode=True), encoding="utf-8")
    return folder


def rapidocr(**params):
    from rapidocr import RapidOCR

    return RapidOCR(
        params={"Global.log_level": "error", "EngineConfig.onnxruntime.intra_op_num_threads": 1} | params
    )
