from collections import Counter

import pytest

import crnn
from crnn.training.characters import characters_in, write_character_texts
from crnn.training.settings import load_config
from tests.drawing import typed


def test_characters_are_learnt_from_fonts_alone(cli, trained, tmp_path, metrics):
    plain = ["synth.fonts=bundled", "synth.looks={clean: 1}", "synth.max_length=5", "finetune.replay=0.3"]
    budget = ["train.steps=100", "train.lr=2e-3", "train.batch_size=16", "train.val_every=999"]
    run = tmp_path / "run"
    result = cli("train", "--finetune", trained, "--add-characters", "雪中", *plain, *budget, f"output={run}")
    assert "kept 14 characters, added 1 (雪)" in result.err
    first, last = (row["val"] for row in metrics(run, "val"))
    assert first["new"]["accuracy"] == 0 and last["new"]["accuracy"] > 0.7
    assert last["look-alikes"]["accuracy"] > first["look-alikes"]["accuracy"] - 0.05
    assert crnn.Recognizer.load(run).read(typed("中雪文"))[0].text == "中雪文"
    assert cli("train", "--resume", f"output={run}", "train.steps=101").status == 0


def test_look_alikes_are_rendered_as_often_as_the_new_character(tmp_path):
    keys = {"finetune.characters": "张韡", "synth.fonts": "bundled", "output": tmp_path}
    write_character_texts(load_config("finetune", keys))
    char, alikes = (tmp_path / "characters" / "look-alikes-of.txt").read_text(encoding="utf-8").split()
    counts = Counter((tmp_path / "characters" / "train.txt").read_text(encoding="utf-8"))
    assert char == "韡" and len(alikes) == 4
    assert [counts[each] for each in alikes] == pytest.approx([counts[char]] * 4, rel=0.1)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "gb18030"])
def test_a_list_of_names_gives_its_characters(tmp_path, encoding):
    (file := tmp_path / "names.txt").write_bytes("张韡\r\n𠮷田\u3000张\ufe00三\r\n".encode(encoding))
    assert characters_in(str(file)) == "张韡𠮷田三"


def test_mistakes_are_named_before_training(cli, trained, tmp_path):
    for given, message in (
        ("雪\U0002a6d0", "no font has '\U0002a6d0' (U+2A6D0). Install a font"),
        ("中文", "already has all of 中文"),
        ("names.txt", "there is no file names.txt"),
        (" ", "holds no characters"),
    ):
        words = ["--finetune", trained, "--add-characters", given, "synth.fonts=bundled"]
        result = cli("train", *words, f"output={tmp_path}")
        assert result.status == 1 and message in result.err and not (tmp_path / "config.yaml").exists()
