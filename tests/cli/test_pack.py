import pytest
from PIL import Image

from crnn.cli import main
from crnn.data.sources import open_source


@pytest.fixture(autouse=True)
def listing(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for i in range(40):
        Image.new("L", (40 + i, 8)).save(f"{i}.jpg")
    (tmp_path / "list.txt").write_text("".join(f"{i}.jpg\t第 {i} 行\n" for i in range(40)), "utf-8")
    return tmp_path / "list.txt"


def labels(path):
    source = open_source(path)
    return [source.label(i) for i in range(len(source))]


def test_good_rows_keep_their_bytes_and_each_bad_row_is_listed(listing, capsys):
    with listing.open("a") as rows:
        rows.write("no separator\nabsent.jpg\tx\nlist.txt\tx\n")
    assert main(["pack", "list.txt", "db"]) == 0
    out, err = capsys.readouterr()
    assert "db: 40 lines\n3 skipped" in out
    assert all(text in err for text in ("format tsv", "list.txt, line 41", "line 42", "line 43"))
    assert labels("db") == [f"第 {i} 行" for i in range(40)]
    assert open_source("db").image_bytes(7) == listing.with_name("7.jpg").read_bytes()


def test_an_empty_label_is_packed_with_a_warning(listing, capsys):
    listing.write_text("0.jpg\tx\n1.jpg\t\n")
    assert main(["pack", "list.txt", "db"]) == 0
    assert "empty label, which training skips: 1, first list.txt, line 2" in capsys.readouterr().err
    assert labels("db") == ["x", ""]


def test_the_split_is_exact_and_repeatable():
    for name in "ab":
        assert main(["pack", "list.txt", f"train-{name}", "--val", f"val-{name}", "--val-share", "0.25"]) == 0
    assert len(labels("val-a")) == 10
    assert labels("val-a") == labels("val-b")
    assert sorted(labels("train-a") + labels("val-a")) == sorted(labels("list.txt"))


@pytest.mark.parametrize("share", ["0.001", "0.33", "0.999"])
def test_copies_stay_on_one_side_and_neither_side_is_empty(listing, share):
    listing.write_bytes(listing.read_bytes() * 3)
    assert main(["pack", "list.txt", "train", "--val", "val", "--val-share", share]) == 0
    assert not set(labels("train")) & set(labels("val"))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("list.txt db", "--overwrite"),
        ("list.txt new --val db", "--overwrite"),
        ("db db --overwrite", "different paths"),
        ("list.txt new --val new", "different paths"),
        ("list.txt new --val-share 0.1", "needs --val"),
        ("list.txt new --val val --val-share 5", "between 0 and 1"),
        ("list.txt list.txt/new", "cannot write"),
        ("broken.txt db --overwrite", "no readable sample"),
        ("single.txt new --val val", "too few to split"),
    ],
)
def test_a_refusal_changes_nothing(tmp_path, capsys, arguments, message):
    (tmp_path / "broken.txt").write_text("absent.jpg\tx\n")
    (tmp_path / "single.txt").write_text("0.jpg\tx\n")
    main(["pack", "list.txt", "db"])
    before = sorted(tmp_path.rglob("*"))
    assert main(["pack", *arguments.split()]) == 1
    assert message in capsys.readouterr().err
    assert (sorted(tmp_path.rglob("*")), len(labels("db"))) == (before, 40)


def test_a_message_names_the_flag_of_the_command_at_hand(cli, listing):
    listing.write_text("0.jpg 3 2\n1.jpg 12 7\n")
    assert "Pass --format space for digits" in cli("pack", "list.txt", "db").err
    assert "Pass `format=space` for digits" in cli("train", "data.train=list.txt").err
