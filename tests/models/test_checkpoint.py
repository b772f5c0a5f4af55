import json

import pytest
import torch

from crnn import CrnnError, Recognizer
from crnn.alphabet import Alphabet
from crnn.data.sources import open_source
from crnn.models.checkpoint import load_checkpoint, save_checkpoint, with_alphabet
from crnn.models.description import Decoding, Description, NetworkSpec
from crnn.preprocess import Preprocess


def test_a_checkpoint_is_whole_plain_and_unwrapped(trained, tmp_path):
    loaded = load_checkpoint(trained)
    save_checkpoint(
        tmp_path / "copy.pt", loaded.description, torch.nn.DataParallel(loaded.network).state_dict()
    )
    for path in (tmp_path / "copy.pt", trained / "last.pt"):
        stored = torch.load(path, weights_only=True)
        assert stored["version"] == 3 and "中" in stored["alphabet"] and stored["preprocess"]["height"] == 32
        assert stored["weights"].keys() == loaded.network.state_dict().keys()


def test_wrapper_prefixes_are_removed_from_our_own_files_too(trained, tmp_path):
    stored = torch.load(trained / "best.pt", weights_only=True)
    wrapped = {f"module.{key}": value for key, value in stored["weights"].items()}
    torch.save(stored | {"weights": wrapped}, tmp_path / "wrapped.pt")
    torch.testing.assert_close(
        load_checkpoint(tmp_path / "wrapped.pt").network.state_dict(), stored["weights"]
    )


def test_files_that_are_not_checkpoints_are_named(trained, tmp_path):
    whole = (trained / "best.pt").read_bytes()
    for content in (b"", b"hello", whole[: len(whole) // 2]):
        (tmp_path / "bad.pt").write_bytes(content)
        with pytest.raises(CrnnError, match=r"bad\.pt is not a PyTorch checkpoint"):
            Recognizer.load(tmp_path / "bad.pt")
    with pytest.raises(CrnnError, match=r"absent\.pt does not exist"):
        Recognizer.load(tmp_path / "absent.pt")
    with pytest.raises(CrnnError, match="leave out `preset`"):
        Recognizer.load(trained, preset="easyocr")
    torch.save(torch.load(trained / "best.pt", weights_only=True) | {"version": 99}, tmp_path / "new.pt")
    with pytest.raises(CrnnError, match=r"version 99.*upgrade"):
        Recognizer.load(tmp_path / "new.pt")


def test_output_rows_follow_their_characters(trained, lines, tmp_path):
    before = load_checkpoint(trained)
    shuffled = Alphabet(["新", "識", *reversed(before.description.alphabet.chars), "x"])
    after = with_alphabet(before, shuffled)
    save_checkpoint(tmp_path / "moved.pt", after.description, after.network.state_dict())
    source = open_source(lines / "val")
    images = [source.image_bytes(row) for row in range(len(source))]
    reordered = with_alphabet(before, Alphabet(before.description.alphabet.chars[::-1]))
    save_checkpoint(tmp_path / "reordered.pt", reordered.description, reordered.network.state_dict())
    # 識 takes half of 识's confidence, which changes the lines that get a second look.
    for name, second_look in (("moved.pt", False), ("reordered.pt", True)):
        old, new = (
            [each.text for each in Recognizer.load(path, second_look=second_look).read(images)]
            for path in (trained, tmp_path / name)
        )
        assert old == new and any(old)
    rows = after.network.head.weight
    assert torch.equal(*rows[shuffled.encode("識识")])


def test_zeros_in_the_middle_of_a_checkpoint_are_noticed(trained, tmp_path):
    data = bytearray((trained / "best.pt").read_bytes())
    for start in range(len(data) // 10, len(data) - 2**17, len(data) // 10):
        (tmp_path / "holed.pt").write_bytes(data[:start] + bytes(2**16) + data[start + 2**16 :])
        with pytest.raises(CrnnError, match=r"holed\.pt is damaged"):
            load_checkpoint(tmp_path / "holed.pt")


def test_every_part_of_a_description_survives_a_checkpoint_and_json(tmp_path):
    spec = NetworkSpec("modern", 48, (4, 4, 4, 4), 8, (1, 0, 1), 1, 8, 8, feedforward=8, gate=True)
    preprocess = Preprocess(48, 96, 1.5, "bicubic", 0.4, 0.2, 8, False, 64, straighten=True)
    model = Description(
        spec, Alphabet(["中", " ", "e\u0301"]), preprocess, Decoding(0.5, {"中": 2}, (0.7, -1))
    )
    save_checkpoint(path := tmp_path / "model.pt", model, spec.build(4).state_dict())
    assert load_checkpoint(path).description == model
    assert Description.from_plain(json.loads(json.dumps(model.to_plain())), path) == model


def test_a_new_alphabet_keeps_the_old_logits_and_no_new_character_wins_a_frame(trained):
    before = load_checkpoint(trained)
    old = before.description.alphabet
    new = Alphabet(["新", "識", "１", *reversed(old.chars)])
    features = torch.randn(500, before.description.spec.features, generator=torch.Generator().manual_seed(0))
    logits = with_alphabet(before, new).network.head(features)
    torch.testing.assert_close(logits[:, [0, *new.encode(old.chars)]], before.network.head(features))
    assert not set(logits.argmax(1).tolist()) & set(new.encode("新識１"))
