import numpy as np
import onnx
import pytest
import torch
from PIL import ImageOps

from crnn import Recognizer, info
from crnn.alphabet import Alphabet
from crnn.models.checkpoint import Checkpoint
from crnn.models.description import Description, NetworkSpec
from crnn.models.ppocr.export import export_for_ppocr
from crnn.models.ppocr.importing import preprocess_for
from crnn.models.sessions import open_session
from crnn.preprocess import Preprocess, stack
from crnn.training.export import rendered_lines
from tests.drawing import typed
from tests.ppocr import RECOGNISER, rapidocr, write_folder

TEXTS = ["好", "发票号码：2020", "Hello world", "今天上午我们在北京参加了一个关于城市交通发展的会议"]


def test_rapidocr_reads_with_our_export_in_a_batch_of_mixed_widths(cli, tmp_path):
    from rapidocr.ch_ppocr_rec import TextRecInput

    assert cli("export", tmp_path / "rec.onnx", "--for", "ppocr").status == 0
    images = [typed(text).convert("RGB") for text in TEXTS] + [
        ImageOps.colorize(typed("浅色的字"), "yellow", "navy")
    ]
    engine = rapidocr(**{"Rec.model_path": str(tmp_path / "rec.onnx")})
    engine(images[0], use_det=False, use_cls=False)
    found = engine.text_rec(TextRecInput([np.asarray(image)[..., ::-1] for image in images])).txts
    assert list(found) == [*TEXTS, "浅色的字"]


@pytest.mark.parametrize(
    "preprocess", [Preprocess(32, mean=0.5, std=0.5), Preprocess(32, 100, mean=0.5, std=0.5)]
)
def test_a_classic_networks_export_is_not_swayed_by_its_batch(tmp_path, preprocess):
    torch.manual_seed(0)
    spec = NetworkSpec("classic", 32, (8,) * 7, 8)
    checkpoint = Checkpoint(Description(spec, Alphabet("a\nb"), preprocess), spec.build(4).eval())
    export_for_ppocr(checkpoint, tmp_path / "rec.onnx", False, rendered_lines)
    session, lines = (
        open_session(tmp_path / "rec.onnx", "cpu"),
        [preprocess_for()(typed(text).convert("RGB")) for text in TEXTS],
    )
    assert session.get_modelmeta().custom_metadata_map["character"].splitlines() == ["a", "\ufffd", "b"]
    alone, together = (session.run(None, {"x": stack(batch)[0]})[0][0] for batch in (lines[:1], lines))
    np.testing.assert_allclose(together[: len(alone)], alone, atol=1e-4)
    assert together[:, -1].max() == 0


def test_a_folder_for_paddleocr_states_its_dictionary_in_all_three_files(cli, tmp_path):
    chars, out = "0=~'\u3000中𠮷", tmp_path / "out"
    start = write_folder(tmp_path / "start", chars)
    for _ in range(2):  # Its own export may be replaced.
        assert cli("export", out, "--for", "paddleocr", "--checkpoint", start).status == 0
    assert (out / "keys.txt").read_bytes().decode().split("\n") == [*chars, ""]
    assert info(out)["alphabet"] == [*chars, " "]
    graph = onnx.load(out / "inference.onnx")
    del graph.metadata_props[:]
    onnx.save(graph, out / "inference.onnx")
    assert info(out)["alphabet"] == [*chars, " "]

    for output, words, message in (
        (out, ["--for", "paddleocr"], "is not an export of crnn's"),
        (start, ["--for", "paddleocr", "--overwrite"], "is an input"),
        (tmp_path / "a.onnx", ["--for", "paddleocr"], "give a folder's name"),
        (tmp_path / "a.onnx", ["--for", "ppocr", "--lm", "builtin"], "cannot carry --lm"),
        (tmp_path / "new", ["--for", "paddleocr", "--keep-counts"], "cannot carry --keep-counts"),
    ):
        result = cli("export", output, "--checkpoint", start, *words)
        assert result.status == 1 and message in result.err


def test_a_real_recogniser_in_int8_is_small_and_reads_the_same(cli, tmp_path):
    assert cli("export", small := tmp_path / "small.onnx", "--int8", "--checkpoint", RECOGNISER).status == 0
    assert small.stat().st_size < RECOGNISER.stat().st_size / 3
    assert Recognizer.load(small).read(typed(TEXTS[-1]))[0].text == TEXTS[-1]
