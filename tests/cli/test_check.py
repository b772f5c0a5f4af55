from pathlib import Path

import pytest
from PIL import Image

from crnn.cli import main
from crnn.training.config import Effects


@pytest.fixture
def check(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    for name, width in {"a.png": 100, "b.png": 200, "c.png": 300, "a.bmp": 100}.items():
        Image.new("L", (width, 32)).save(name)

    def check(rows, *arguments):
        Path("list.txt").write_text(rows, "utf-8")
        return main(["check", "list.txt", *arguments]), capsys.readouterr().out

    return check


def test_sound_data_passes_with_its_figures(check):
    status, out = check("a.png\t你好\nb.png\t你好世界\nc.png\t說\n")
    assert status == 0
    assert "characters    7 (5 different)" in out
    assert "image width   min 100, median 200, 99% within 300, max 300" in out
    assert "which training adds: 1\n  '說' (U+8AAA): 1" in out
    assert out.endswith("No problems found.\n")


def test_every_kind_of_problem_is_told_in_one_pass(check):
    Path("digits.yaml").write_text("alphabet: digits\n")
    rows = f"a.png\t12\nb.png\t1年2年月\nc.png\t{'12' * 200}\nabsent.png\t1\ndigits.yaml\t1\nc.png\t\njunk\n"
    status, out = check(rows, "--config", "digits.yaml")
    assert status == 1
    assert "'年' (U+5E74): 2  '月' (U+6708): 1" in out
    assert "line 3 (c.png): its 400 characters need 400 frames" in out
    assert all(f"list.txt, line {number}" in out for number in range(2, 8))
    assert "Problems found: 6. Too much of the data is unusable" in out


def test_shared_images_are_found_by_their_pixels(check):
    Path("val.txt").write_text("c.png\tz\na.bmp\tx\n")
    main(["pack", "val.txt", "val"])
    status, out = check("b.png\ty\na.png\tx\n", "--val", "val", "--format", "tsv")
    assert status == 1
    assert "shared between training and validation: 1." in out
    assert "val, key image-000000002 is list.txt, line 2 (a.png)" in out


def test_a_character_only_in_validation_is_told_but_is_no_fault(check):
    Path("val.txt").write_text("c.png\t東\n", "utf-8")
    status, out = check("a.png\tx\n", "--val", "val.txt")
    assert status == 0
    assert "never read: 1\n  '東' (U+6771): 1" in out


def test_missing_images_are_named_even_when_no_label_is_left_for_the_alphabet(check):
    status, out = check("absent.png\tx\n", "alphabet=labels")
    assert status == 1 and "missing image" in out


def test_all_lists_what_is_otherwise_counted(check):
    rows = "absent.png\tx\n" * 12
    assert "and 2 more" in check(rows)[1]
    assert "line 12" in check(rows, "--all")[1]


def test_fine_tuning_is_judged_by_the_checkpoints_alphabet_and_frames(check, trained):
    rows = f"a.png\t{'12' * 10}\nb.png\t中文好\n"
    assert check(rows)[0] == 0
    status, out = check(rows, f"finetune.checkpoint={trained}")
    assert status == 1 and "its 20 characters need 20 frames" in out
    assert "which training adds: 1\n  '好'" in out
    _, out = check(rows, f"finetune.checkpoint={trained}", "finetune.add_characters=false")
    assert "characters outside the alphabet: 1\n  '好'" in out


def test_the_sheet_shows_augmentation_and_each_effect_can_be_turned_off(cli, lines, tmp_path):
    def sheet(*words):
        cli("check", lines / "val", "--sheet", tmp_path / "sheet.png", "alphabet=labels", *words)
        return (tmp_path / "sheet.png").read_bytes()

    plain, off = sheet("data.augment=0"), [f"data.effects.{name}=false" for name in Effects.model_fields]
    assert sheet("data.augment=1", *off) == plain
    assert all(sheet("data.augment=1", *off, word.replace("false", "true")) != plain for word in off)
