from tests.ppocr import write_folder


def test_info_describes_a_model_and_the_characters_that_it_lacks(cli, tmp_path):
    folder = write_folder(tmp_path / "rec", "012中")
    (tmp_path / "names.txt").write_text("中华 1\n华文", encoding="gb18030")
    (facts,) = cli("info", folder, "--text", tmp_path / "names.txt", "--json").json()
    assert (facts["family"], facts["alphabet"], facts["missing"]) == ("ppocr", [*"012中 "], ["华", "文"])
    assert facts["bytes"] == (folder / "inference.onnx").stat().st_size
    told = cli("info", folder, "--text", "1文").out
    assert all(part in told for part in ("colour", "height 48", "greedy", "5 characters", "'文' (U+6587)"))


def test_info_on_the_bundled_model_needs_no_torch(spawn):
    script = (
        "import sys; sys.modules['torch'] = None; from crnn.cli import main; main(['info', '--text', '中'])"
    )
    out, err = spawn("-c", script).communicate()
    assert "the bundled model" in out and "none of the text's characters" in out, err
