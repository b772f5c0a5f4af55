"""No command overwrites its input or a file that it did not write."""

import os
import shutil
import stat
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from crnn.data import index
from crnn.data.lmdb_writer import write_lmdb
from crnn.files.outputs import replacing
from tests.ppocr import write_recogniser

SAMPLE = Path(__file__).parents[2] / "data" / "sample"
posix_only = pytest.mark.skipif(sys.platform == "win32", reason="needs file modes and links")


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("files")
    shutil.copy(SAMPLE / "00.png", folder)
    (folder / "list.tsv").write_text("00.png\tx\n")
    (folder / "read.jsonl").write_text('{"image": "00.png", "text": "x", "label_doubt": 0}\n')
    (folder / "page.html").write_text("<!doctype html><title>Notes</title>")
    Image.new("L", (1400, 900), 255).save(folder / "photo.png")
    write_recogniser(folder / "rec.onnx")
    os.link(folder / "rec.onnx", folder / "link.onnx")
    write_lmdb(folder / "sets" / "a", [((SAMPLE / "00.png").read_bytes(), "x")], 1)
    shutil.copytree(folder / "sets" / "a", folder / "old" / "rendered-val-1.lmdb")
    for name in ("own/config.yaml", "plots/curves.png"):
        (folder / name).parent.mkdir()
        (folder / name).write_text("# Mine.\noutput: own\ndata: {train: list.tsv}\n")
    return folder


@pytest.fixture(autouse=True)
def _in_a_copy(files, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(files, tmp_path / "copy", copy_function=os.link))


def contents():
    return {path: path.is_file() and path.read_bytes() for path in Path().rglob("*")}


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("export rec.onnx", "pass --overwrite"),
        ("export rec.onnx --checkpoint rec.onnx --overwrite", "is an input"),
        ("export link.onnx --checkpoint rec.onnx --overwrite", "is an input"),
        ("export list.tsv/model.onnx", "list.tsv is not a folder"),
        ("eval list.tsv --report rec.onnx", "did not write it"),
        ("eval list.tsv --report page.html", "did not write it"),
        ("eval list.tsv --report read.jsonl", "did not write it"),
        ("eval list.tsv --predictions 00.png", "did not write it"),
        ("eval list.tsv --report rec.onnx --against rec.onnx", "is an input"),
        ("eval read.jsonl --predictions sets/../read.jsonl", "is an input"),
        ("eval sets/a --report sets/a/data.mdb", "did not write it"),
        ("eval list.tsv --report out --predictions ./out", "two outputs"),
        ("eval list.tsv --report .", "is a folder"),
        (f"eval list.tsv --report {'x' * 300}", "cannot write"),
        ("check list.tsv --sheet 00.png", "did not write it"),
        ("check list.tsv --sheet photo.png", "did not write it"),
        ("pack sets sets/a --overwrite", "is an input"),
        ("pack list.tsv new --val new/val", "two outputs"),
        ("pack list.tsv page.html --overwrite", "not a database"),
        ("synth photo.png", "pass --overwrite"),
        ("synth photo.png --overwrite synth.backgrounds=.", "is an input"),
        ("synth plots --count 1 --overwrite", "not a database"),
        ("cut photo.png 00.png --detector rec.onnx", "not an empty folder"),
        ("train --config own/config.yaml", "no run of crnn wrote it"),
        ("train --config own/config.yaml --resume", "no run of crnn wrote it"),
        ("train data.train=list.tsv output=plots", "no run of crnn wrote it"),
        ("train data.train=old/rendered-val-1.lmdb data.val=synth output=old", "is an input"),
    ],
    ids=lambda words: words[:60],
)
def test_a_refusal_comes_before_the_work_and_changes_nothing(cli, command, message):
    before, result = contents(), cli(*command.split())
    assert (result.status, result.out) == (1, "") and message in result.err
    assert contents() == before


@pytest.mark.parametrize(
    "command",
    [
        "eval list.tsv --checkpoint rec.onnx --report new/r.html --predictions new/p.jsonl",
        "check list.tsv --sheet sheet.png data.augment=0",
        "check list.tsv --sheet sheet.jpg data.augment=0",
        "export tuned.onnx --checkpoint rec.onnx",
    ],
)
def test_a_command_replaces_its_own_earlier_output(cli, command):
    before = contents()
    assert cli(*command.split()).status == 0
    written = [path for path, content in contents().items() if content and path not in before]
    for path in written:
        os.utime(path, (0, 0))
    assert cli(*command.split()).status == 0
    assert written and all(path.stat().st_mtime for path in written)


def test_an_empty_file_is_filled_and_another_is_replaced_when_asked(cli):
    Path("empty.onnx").touch()
    Path("notes.onnx").write_text("notes")
    assert cli("export", "empty.onnx", "--checkpoint", "rec.onnx").status == 0
    assert cli("export", "notes.onnx", "--checkpoint", "rec.onnx", "--overwrite").status == 0
    assert Path("notes.onnx").read_bytes() == Path("empty.onnx").read_bytes() != b""


@posix_only
def test_two_outputs_that_meet_through_a_link_are_refused(cli):
    Path("alias").symlink_to("plots")
    result = cli("eval", "list.tsv", "--report", "plots/out", "--predictions", "alias/out")
    assert result.status == 1 and "two outputs" in result.err


@pytest.mark.parametrize("name", ["list.tsv", "new.tsv"])
def test_an_interrupted_write_leaves_the_folder_as_it_was(name):
    before = contents()
    with pytest.raises(KeyboardInterrupt), replacing(Path(name)) as scratch:
        scratch.write_text("half")
        raise KeyboardInterrupt
    assert contents() == before


@posix_only
def test_a_pipe_is_not_replaced_by_a_file(cli):
    os.mkfifo("pipe")
    assert "a pipe" in cli("eval", "list.tsv", "--predictions", "pipe").err and Path("pipe").is_fifo()


@posix_only
@pytest.mark.parametrize("mode", [0o600, 0o664, 0o444])
def test_a_replaced_file_keeps_its_mode(mode):
    Path("labels").touch()
    Path("labels").chmod(mode)
    with replacing(Path("labels")) as scratch:
        scratch.write_text("new")
        assert not scratch.stat().st_mode & 0o077
    assert (stat.S_IMODE(Path("labels").stat().st_mode), Path("labels").read_text()) == (mode, "new")


@posix_only
def test_a_cached_index_is_private():
    index.save_cached(file := index.cache_file(b"private"), {"labels": np.arange(3)})
    assert stat.S_IMODE(file.stat().st_mode) == 0o600
