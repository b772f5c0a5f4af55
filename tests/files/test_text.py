import pytest

from crnn.errors import CrnnError
from crnn.files.text import MAX_TEXT_BYTES, read_text

TEXT = "a.jpg\t你好，世界\nb.jpg\t𠀀 é\n"


@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r", "\r\r\n"])
@pytest.mark.parametrize(
    "encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "gb18030"]
)
def test_every_way_of_saving_reads_the_same(tmp_path, encoding, line_end):
    (tmp_path / "f").write_bytes(TEXT.replace("\n", line_end).encode(encoding))
    assert read_text(tmp_path / "f") == TEXT


@pytest.mark.parametrize(
    ("encoding", "text"),
    [
        ("cp950", "1.jpg\t臺灣銀行\n2.jpg\t統一發票～￥100\n3.jpg\t許功蓋‧謝謝光臨\n"),
        ("big5hkscs", "1.jpg\t我哋喺香港\n2.jpg\t深水埗警署\n3.jpg\t歡迎光臨\n"),
        ("gbk", "1.jpg\t臺灣銀行\n2.jpg\t統一發票\n3.jpg\t謝謝光臨，请慢走\n"),
        ("gbk", "1.jpg\t中文\n"),
        ("gbk", "1.jpg\t包邮\n\x1a"),
        ("cp950", "1.jpg\t中文\n"),
        ("utf-8", "1.jpg\t25°C\n"),
    ],
)
@pytest.mark.parametrize("ascii_rows", [0, 30_000])
def test_big5_and_gbk_are_told_apart_wherever_the_chinese_starts(tmp_path, encoding, text, ascii_rows):
    text = "0.jpg\t0042\n" * ascii_rows + text
    (tmp_path / "f").write_bytes(text.encode(encoding))
    assert read_text(tmp_path / "f") == text


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ("你好世界\n中文文本".encode()[:-1], "line 2: not valid"),
        ("你好世界你好世界\n".encode() + "中文\n".encode("gbk"), "line 2: not valid"),
        ("中文\n".encode("gbk") + "你好世界你好世界\n".encode(), "line 1: not valid"),
        ("a\nbc".encode("utf-16")[:-1], "line 2: not valid"),
        (b"one line\n" + bytes(8), "line 2: holds a zero byte"),
        ("a\ncrème".encode("cp1252"), "line 2: not valid"),
        (b"PK\x03\x04rest", "workbook"),
    ],
)
def test_damage_is_located_and_never_read_as_gb18030(tmp_path, data, message):
    (tmp_path / "f").write_bytes(data)
    with pytest.raises(CrnnError, match=message):
        read_text(tmp_path / "f")


def test_a_missing_file_and_a_folder(tmp_path):
    with pytest.raises(CrnnError, match=r"cannot read .*absent"):
        read_text(tmp_path / "absent")
    with pytest.raises(CrnnError, match="is a folder"):
        read_text(tmp_path)


def test_a_huge_file_is_refused_unread(tmp_path):
    with (tmp_path / "f").open("wb") as file:
        file.truncate(MAX_TEXT_BYTES + 1)
    with pytest.raises(CrnnError, match="over the limit"):
        read_text(tmp_path / "f")
