import os

import numpy as np
import pytest
import torch
from PIL import Image

from crnn import CrnnError, Recognizer
from crnn.models.checkpoint import load_checkpoint
from crnn.models.locate import ForeignOptions
from crnn.models.vgg.importing import PRESETS
from crnn.training.settings import BUNDLED_CONFIGS, load_config

# The input's shape, the frame count, and some frames' first logits as the original projects' code gives them.
KNOWN = {
    "classic": (
        (1, 1, 32, 100),
        26,
        {
            0: [-0.40205, 0.32574, -0.25957, 0.03214],
            13: [-0.21502, 0.57306, -0.10248, -0.33275],
            25: [-0.35321, 0.49648, -0.39762, -0.01557],
        },
    ),
    "easyocr": (
        (1, 1, 64, 128),
        31,
        {
            0: [-0.52043, -0.64271, 0.45892, 0.26398],
            15: [-1.24572, -0.79373, 0.66774, 0.34776],
            30: [-0.47297, -0.33243, 0.69383, 0.12693],
        },
    ),
}


@pytest.fixture
def saved(tmp_path, foreign_weights):
    def save(layout="classic", change=lambda weights: weights, **options):
        torch.save(change(dict(foreign_weights[layout])), tmp_path / "foreign.pth", **options)
        return tmp_path / "foreign.pth"

    return save


def prefixed(prefix):
    return lambda weights: {prefix + key: value for key, value in weights.items()}


def assert_known_logits(path, layout, alphabet_file):
    shape, frames, known = KNOWN[layout]
    network = load_checkpoint(path, ForeignOptions(alphabet_file)).network
    images = torch.from_numpy(np.random.RandomState(0).uniform(-1, 1, shape)).float()
    logits = network(images, torch.tensor(shape[3:]))[0].detach()
    assert logits.shape == (frames, 12)
    np.testing.assert_allclose(logits[list(known), :4], list(known.values()), atol=1e-4)


@pytest.mark.parametrize("layout", KNOWN)
def test_both_layouts_give_the_original_logits(saved, layout, alphabet_file):
    assert_known_logits(saved(layout), layout, alphabet_file)


@pytest.mark.parametrize("zipped", [True, False])
@pytest.mark.parametrize(
    "change",
    [
        prefixed("module."),
        prefixed("module.module."),
        prefixed("_orig_mod.module."),
        lambda weights: {
            "state_dict": prefixed("module.")(weights),
            "best": np.float64(0.9),
            "epoch": np.int64(3),
        },
    ],
)
def test_every_way_of_saving_loads(saved, change, zipped, alphabet_file):
    assert_known_logits(
        saved("easyocr", change, _use_new_zipfile_serialization=zipped), "easyocr", alphabet_file
    )


@pytest.mark.parametrize(
    ("preset", "shape", "white"),
    [
        ("crnn-pytorch", (32, 100), 1),
        ("chineseocr", (32, 280), 1),
        ("sierkinhane", (32, 160), (1 - 0.588) / 0.193),
        ("clovaai", (32, 100), 1),
        ("easyocr", (64, 576), 1),
    ],
)
def test_each_preset_reads_exports_and_finetunes(
    cli, saved, alphabet_file, lines, tmp_path, preset, shape, white
):
    path, image = saved(PRESETS[preset][0]), tmp_path / "line.png"
    flags = ["--alphabet", alphabet_file, "--preset", preset]
    preprocess = load_checkpoint(path, ForeignOptions(alphabet_file, preset)).description.preprocess
    pixels = preprocess(Image.new("L", (560, 64), 255))
    assert pixels.shape == shape
    np.testing.assert_allclose(pixels, white, rtol=1e-5)

    Image.fromarray(np.random.default_rng(0).integers(0, 255, (32, 90), np.uint8)).save(image)
    direct = cli("demo", image, "--checkpoint", path, *flags)
    assert f"preset {preset}" in direct.err and "guess" not in direct.err
    assert cli("export", tmp_path / "model.onnx", "--checkpoint", path, *flags).status == 0
    assert cli("demo", image, "--checkpoint", tmp_path / "model.onnx").out == direct.out

    run = [f"data.train={lines / 'val'}", "train.steps=1", "train.batch_size=4", "synth.fonts=bundled"]
    tuning = cli("train", "--finetune", path, *flags, *run, "train.val_lines=2", f"output={tmp_path / 'run'}")
    assert "kept 11 characters, added 3 (别文识), dropped 0" in tuning.err
    assert load_checkpoint(tmp_path / "run" / "last.pt").description.preprocess == preprocess
    config = load_config(tmp_path / "run" / "config.yaml")
    assert (config.train.lr, config.finetune.freeze_norm) == (2e-4, True)


def test_a_guessed_preset_is_called_a_guess_and_can_be_adjusted(cli, saved, alphabet_file, lines):
    flags = ["--alphabet", alphabet_file, "--width", "48", "--mean", "0.4", "--std", "0.2"]
    result = cli("eval", lines / "val", "--checkpoint", saved(), *flags)
    assert "chineseocr (height 32, width 48, mean 0.4, std 0.2). This is a guess" in result.err


@pytest.mark.parametrize("preset", ["sierkinhane", "clovaai"])
def test_a_fine_tune_finds_the_preset_that_reads_the_labels_or_asks(
    cli, saved, alphabet_file, tmp_path, preset
):
    def unbiased(weights):  # So that the readings depend on the images.
        return {key: value * ("bias" not in key and "mean" not in key) for key, value in weights.items()}

    path, rng = saved(PRESETS[preset][0], change=unbiased), np.random.default_rng(0)
    images = [tmp_path / f"{number}.png" for number in range(4)]
    for image in images:
        Image.fromarray(rng.integers(0, 255, (2, 16), np.uint8).repeat(16, 0).repeat(16, 1)).save(image)
    readings = Recognizer.load(path, alphabet=alphabet_file, preset=preset, second_look=False).read(images)

    def tuned(labels):
        rows = (f"{image}\t{label}\n" for image, label in zip(images, labels, strict=True))
        (tmp_path / "list.tsv").write_text("".join(rows), "utf-8")
        run = [
            f"data.train={tmp_path / 'list.tsv'}",
            "train.steps=1",
            "train.batch_size=1",
            "finetune.replay=0",
        ]
        return cli(
            "train", "--finetune", path, "--alphabet", alphabet_file, *run, f"output={tmp_path / 'run'}"
        )

    assert "name its project's --preset NAME" in tuned(["中" * 40] * 4).err
    assert not (tmp_path / "run" / "config.yaml").exists()
    result = tuned([reading.text for reading in readings])
    assert f"preset {preset} reads your lines best" in result.err and "guess" not in result.err
    assert load_checkpoint(tmp_path / "run").description.preprocess == PRESETS[preset][1]
    assert load_config(tmp_path / "run" / "config.yaml").finetune.preset == preset


def test_mistakes_are_named(saved, alphabet_file, tmp_path):
    def refused(path, message, **options):
        with pytest.raises(CrnnError, match=message):
            Recognizer.load(path, **options)

    refused(saved(), "`alphabet=FILE` with its 11 characters")
    refused(
        saved(),
        "layout takes crnn-pytorch, chineseocr, sierkinhane",
        alphabet=alphabet_file,
        preset="easyocr",
    )
    refused(saved(), "`width`", alphabet=alphabet_file, width="wide")
    refused(saved(), "`std`", alphabet=alphabet_file, std=0)
    refused(saved(change=lambda _: {"fc.weight": torch.zeros(2)}), "not a CRNN.*fc.weight")
    refused(saved(change=lambda _: [1, 2]), "no network weights")
    refused(saved(change=lambda old: old | {"extra": torch.zeros(1)}), "extra", alphabet=alphabet_file)
    broken = {"cnn.conv0.bias": torch.full((64,), torch.nan)}
    refused(saved(change=lambda old: old | broken), "NaN.*cnn.conv0.bias", alphabet=alphabet_file)
    alphabet_file.write_text("\n".join("01234"))
    refused(saved(), r"(?s)(?=.*\b5\b)(?=.*\b1[12]\b)", alphabet=alphabet_file)


@pytest.mark.parametrize("zipped", [True, False])
def test_a_pickle_that_would_run_code_is_refused_and_nothing_runs(saved, tmp_path, alphabet_file, zipped):
    class MakesFolder:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    path = saved(change=lambda weights: weights | {"x": MakesFolder()}, _use_new_zipfile_serialization=zipped)
    with pytest.raises(CrnnError, match=r"torch.save\(model.state_dict"):
        Recognizer.load(path, alphabet=alphabet_file)
    assert not (tmp_path / "ran").exists()


def test_the_cautious_rate_follows_the_checkpoint_however_it_is_named(saved, alphabet_file, tmp_path):
    keys = [f"finetune.checkpoint={saved()}", f"finetune.alphabet={alphabet_file}"]
    (tmp_path / "own.yaml").write_text("train: {lr: 0.5}")

    def rate(config, *overrides):
        return load_config(config, overrides).train.lr

    assert (
        rate("finetune", *keys)
        == rate(str(BUNDLED_CONFIGS / "finetune.yaml"), *keys)
        == rate(None, *keys)
        == 2e-4
    )
    assert rate("finetune", *keys, "train.lr=0.5") == rate(str(tmp_path / "own.yaml"), *keys) == 0.5
    assert rate("finetune") == 4e-4
