import io
import os
import pickle
from collections import Counter

import numpy as np
import pytest
from PIL import Image

from crnn.alphabet import Alphabet
from crnn.data import index as indexing
from crnn.data import scan, skips
from crnn.data.index import index_source, require_usable, select_usable
from crnn.data.lmdb_writer import LmdbWriter
from crnn.data.packing import pack
from crnn.data.sources import open_source
from crnn.errors import CrnnError


def png(width, height=8, **options):
    buffer = io.BytesIO()
    Image.new("L", (width, height)).save(buffer, "PNG", **options)
    return buffer.getvalue()


def database(path, samples):
    with LmdbWriter(path, overwrite=True) as writer:
        for image, label in samples:
            writer.add(image, label)
    return open_source(path)


def a_frame_a_pixel(widths, heights):
    assert heights.all()
    return widths


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("CRNN_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(indexing, "CACHED_FROM", 1)
    return tmp_path / "cache"


@pytest.fixture
def scans(monkeypatch):
    scanned = []
    monkeypatch.setattr(indexing, "scan", lambda source: scanned.append(source.path) or scan.scan(source))
    return scanned


def test_sizes_are_upright_and_labels_exact(tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6
    index = index_source(database(tmp_path / "db", [(png(8, 30, exif=exif), "𠀀a"), (png(5), "aa")]))
    assert (index.widths.tolist(), index.heights.tolist()) == ([30, 5], [8, 8])
    assert [index.label(0), index.label(1)] == ["𠀀a", "aa"]
    assert index.char_counts() == Counter("𠀀aaa")


def test_each_skip_has_one_reason_and_a_place(tmp_path):
    samples = [
        (png(3), "aba"),
        (png(3), "aa"),  # Fits, although the line above ends with the same character.
        (png(3), "aab"),
        (png(9), ""),
        (png(1), "ba喆"),
        (png(9)[:45], "a"),
        (png(1), "b"),
    ]
    source = database(tmp_path / "db", samples)
    selection = pickle.loads(
        pickle.dumps(select_usable(index_source(source), Alphabet("ab"), a_frame_a_pixel))
    )
    assert selection.rows.tolist() == [0, 1, 6]
    assert {skip.where[-1]: skip.reason for skip in selection.skips} == {
        "3": skips.TOO_LONG,
        "4": skips.EMPTY_LABEL,
        "5": skips.OUTSIDE_ALPHABET,
        "6": skips.BAD_IMAGE,
    }
    assert selection.skips.summary().startswith("4 skipped (")
    with pytest.raises(CrnnError, match=r"(?s)4 of 7 lines are unusable.*U\+5586.*need 4 frames.* gives 3"):
        require_usable(selection, source)


def test_selection_matches_a_plain_loop(tmp_path):
    rng = np.random.default_rng(0)
    lines = [
        (int(rng.integers(1, 9)), "".join(rng.choice(list("aaabbc"), rng.integers(5)))) for _ in range(200)
    ]
    index = index_source(database(tmp_path / "db", [(png(width), label) for width, label in lines]))
    expected = [
        row
        for row, (width, label) in enumerate(lines)
        if label and "c" not in label and len(label) + sum(map(str.__eq__, label, label[1:])) <= width
    ]
    selection = select_usable(index, Alphabet("ab"), a_frame_a_pixel)
    assert selection.rows.tolist() == expected
    assert len(list(selection.skips)) == len(selection.skips) == 200 - len(expected)


def test_a_few_skips_are_tolerated_and_none_usable_is_not(tmp_path):
    source = database(tmp_path / "db", [(png(9), "a")] * 9 + [(b"", "a")])
    require_usable(select_usable(index_source(source), Alphabet("a"), a_frame_a_pixel), source)
    with pytest.raises(CrnnError, match=r"(?s)10 of 10 .*alphabet=auto.*and 6 more"):
        require_usable(select_usable(index_source(source), Alphabet("b"), a_frame_a_pixel), source)


@pytest.mark.filterwarnings("ignore:.*fork")
def test_workers_give_the_same_index(tmp_path, monkeypatch):
    source = database(tmp_path / "db", [(png(i) if i % 7 else b"", str(i)) for i in range(1, 50)])
    alone = scan.scan(source)
    monkeypatch.setattr(scan, "PARALLEL_FROM", 1)
    monkeypatch.setattr(scan, "_CHUNK_LINES", 8)
    readable = []
    np.testing.assert_equal(scan.scan(source, readable.extend), alone)
    assert readable == [row for row in range(49) if (row + 1) % 7]


def test_a_database_is_scanned_once_until_it_changes(tmp_path, cache, scans):
    index_source(database(tmp_path / "db", [(png(3), "a"), (b"", "b")]))
    again = index_source(open_source(tmp_path / "db"))
    assert (len(scans), again.label(0), again.unreadable().counts) == (1, "a", {skips.BAD_IMAGE: 1})
    del again
    assert index_source(database(tmp_path / "db", [(png(3), "c"), (b"", "b")])).label(0) == "c"


def test_a_list_is_scanned_again_when_a_label_or_an_image_changes(tmp_path, cache, scans):
    def indexed():
        index = index_source(open_source(tmp_path / "list.txt"))
        return index.label(0), index.widths[0]

    (tmp_path / "list.txt").write_text("a.png\tx\n")
    assert indexed() == indexed() == ("", 0)
    assert len(scans) == 1
    (tmp_path / "a.png").write_bytes(png(3))
    assert indexed() == ("x", 3)
    (tmp_path / "a.png").write_bytes(png(400))
    assert indexed() == ("x", 400)
    (tmp_path / "list.txt").write_text("a.png\ty\n")
    assert indexed() == ("y", 400)


def test_pack_leaves_the_index_that_a_scan_would_give(tmp_path, cache, scans):
    source = database(tmp_path / "db", [(png(i) if i % 5 else b"", "字" * i) for i in range(1, 20)])
    for path in pack(source.path, tmp_path / "train", val=tmp_path / "val", val_share=0.3).lines:
        index = index_source(open_source(path))
        assert scans == []
        for name in ("widths", "heights", "digests", "lengths", "code_points"):
            np.testing.assert_equal(getattr(index, name), scan.scan(index.source)[name])


def test_a_damaged_or_unwritable_cache_only_costs_time(tmp_path, cache, monkeypatch, caplog):
    source = database(tmp_path / "db", [(png(3), "a")])
    index_source(source)
    [file] = cache.rglob("*.npz")
    file.write_bytes(file.read_bytes()[:-30])
    assert index_source(source).label(0) == "a"
    monkeypatch.setenv("CRNN_CACHE", str(file / "below a file"))
    assert index_source(source).label(0) == "a"
    assert "Set CRNN_CACHE" in caplog.text


def test_an_index_unused_for_long_is_removed(tmp_path, cache):
    index_source(database(tmp_path / "old", [(png(3), "a")]))
    [old] = cache.rglob("*.npz")
    os.utime(old, (0, 0))
    index_source(database(tmp_path / "new", [(png(3), "a")]))
    assert not old.exists()


def test_training_is_refused_past_three_unusable_lines_in_ten(tmp_path):
    def require(bad):
        source = database(tmp_path / str(bad), [(png(9), "a")] * (10 - bad) + [(b"", "a")] * bad)
        require_usable(select_usable(index_source(source), Alphabet("a"), a_frame_a_pixel), source)

    require(3)
    with pytest.raises(CrnnError, match="4 of 10 lines are unusable"):
        require(4)
