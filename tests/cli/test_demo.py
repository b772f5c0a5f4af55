import json
import shutil
from pathlib import Path

import pytest

from crnn.cli import COMMANDS

DEMO = Path(__file__).parents[2] / "data" / "demo.png"
TEXT = "欢迎使用中文文字识别"


def test_json_keeps_the_order_and_reads_on_past_a_bad_image(cli, tmp_path):
    for name in ("10.png", "2.png"):
        shutil.copy(DEMO, tmp_path / name)
    (tmp_path / "3.png").write_text("junk")
    (tmp_path / "notes.txt").write_text("not an image")
    (tmp_path / "empty").mkdir()
    assert "holds no image" in cli("demo", tmp_path / "empty", DEMO, "--json").json()[0]["error"]
    result = cli("demo", tmp_path, "absent.png", tmp_path / "1*.png", "--json")
    rows = result.json()
    assert result.status == 1
    assert [Path(row["image"]).name for row in rows] == ["2.png", "3.png", "10.png", "absent.png", "10.png"]
    assert [row.get("text") for row in rows] == [TEXT, None, TEXT, None, TEXT]
    assert rows[0].keys() == {"image", "text", "confidence", "chars"} and rows[1].keys() == {"image", "error"}
    assert rows[0]["chars"][0].keys() == {"char", "confidence", "left", "right"}


@pytest.mark.parametrize(
    ("env", "encoding"),
    [
        ({"PYTHONIOENCODING": "gbk"}, "gbk"),
        ({"PYTHONIOENCODING": "cp1252"}, "utf-8"),
        ({"LC_ALL": "C", "PYTHONCOERCECLOCALE": "0", "PYTHONUTF8": "0"}, "utf-8"),
    ],
)
def test_chinese_survives_any_console(spawn, env, encoding):
    out, err = spawn("demo.py", "data/demo.png", env=env, encoding=encoding).communicate()
    assert out == TEXT + "\n", err


def test_json_stays_whole_where_gbk_lacks_a_character(spawn, tmp_path):
    shutil.copy(DEMO, tmp_path / "𠮷.png")
    out, _ = spawn(
        "demo.py", tmp_path, "--json", env={"PYTHONIOENCODING": "gbk"}, encoding="gbk"
    ).communicate()
    assert json.loads(out)["image"].endswith("𠮷.png") and json.loads(out)["text"] == TEXT


@pytest.mark.parametrize("command", ["", *COMMANDS])
def test_help_imports_nothing_heavy(spawn, command):
    absent = "torch=None" if command == "train" else "torch=None, numpy=None"  # Its keys ask the families.
    script = f"import sys; sys.modules.update({absent}); from crnn.cli import main; main()"
    process = spawn("-c", script, *command.split(), "--help")
    out, err = process.communicate()
    assert process.returncode == 0 and out.startswith("usage: crnn"), err
