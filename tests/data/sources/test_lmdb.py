import multiprocessing
import os
import signal
import struct
import subprocess
import sys
from concurrent.futures import ProcessPoolExecutor

import lmdb
import pytest

from crnn.data.lmdb_writer import LmdbWriter
from crnn.data.sources import open_source
from crnn.errors import CrnnError

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux")


def foreign(path, numbers, count, extra=(), encoding="utf-8", texts=None):
    """A database as another tool would write it."""
    path.mkdir(parents=True)
    with lmdb.open(str(path)) as environment, environment.begin(write=True) as transaction:
        for number, text in zip(numbers, texts or [f"第{n}行" for n in numbers], strict=True):
            transaction.put(b"image-%09d" % number, b"%d" % number)
            transaction.put(b"label-%09d" % number, text.encode(encoding))
            for prefix in extra:
                transaction.put(prefix + b"%09d" % number, b"100,32")
        if count is not None:
            transaction.put(b"num-samples", str(count).encode())
    return path


def written(path, labels, **options):
    with LmdbWriter(path, **options) as writer:
        for label in labels:
            writer.add(label.encode() * 1000, label)
    return path


def labels(source):
    return [source.label(i) for i in range(len(source))]


@pytest.mark.parametrize(
    ("numbers", "count", "extra", "expected", "warning"),
    [
        ([1, 2, 3], 3, (), [1, 2, 3], None),
        ([0, 1, 2], 3, (), [0, 1, 2], None),
        ([0, 1, 2], 2, (), [0, 1, 2], "holds 3"),
        ([1, 2, 3], 3, (b"wh-", b"lexicon-"), [1, 2, 3], None),
        ([1, 3, 7], 3, (), [1, 3, 7], None),
        ([1, 3], 3, (b"size-",), [1, 3], "holds only 2"),
        ([1, 2], 10**12, (), [1, 2], "holds only 2"),
        ([1, 2, 3], 2, (), [1, 2], "reading the first 2"),
        ([1, 2], None, (), [1, 2], "no valid num-samples"),
    ],
)
def test_other_tools_numbering(tmp_path, caplog, numbers, count, extra, expected, warning):
    source = open_source(foreign(tmp_path / "db", numbers, count, extra))
    assert labels(source) == [f"第{n}行" for n in expected]
    assert [int(source.image_bytes(i)) for i in range(len(source))] == expected
    assert warning in caplog.text if warning else "WARNING" not in caplog.text


def test_big5_labels_of_one_character_are_decoded_together(tmp_path):
    texts = list("臺灣銀行統一發票謝光臨的中文")
    path = foreign(tmp_path / "db", range(1, len(texts) + 1), len(texts), encoding="big5", texts=texts)
    assert labels(open_source(path)) == texts


def test_gbk_labels_even_one_that_is_also_valid_utf8(tmp_path):
    texts = ["小", "你好", "abc", "世界"]
    assert (
        labels(open_source(foreign(tmp_path / "db", [1, 2, 3, 4], 4, encoding="gbk", texts=texts))) == texts
    )


def test_a_tree_is_one_set_and_the_data_file_can_be_named(tmp_path):
    foreign(tmp_path / "b" / "deep", [0, 1], 2)
    foreign(tmp_path / "a", [5], 1)
    source = open_source(tmp_path)
    assert labels(source) == ["第5行", "第0行", "第1行"]
    assert source.locate(2) == f"{tmp_path / 'b' / 'deep'}, key image-000000001"
    assert labels(open_source(tmp_path / "a" / "data.mdb")) == ["第5行"]


def test_half_a_sample_is_a_named_error(tmp_path):
    path = foreign(tmp_path / "db", [1, 2, 3], 3)
    with lmdb.open(str(path)) as environment, environment.begin(write=True) as transaction:
        transaction.delete(b"image-000000001")
        transaction.delete(b"label-000000003")
    source = open_source(path)
    with pytest.raises(CrnnError, match="image-000000001: missing image"):
        source.image_bytes(0)
    with pytest.raises(CrnnError, match="no key label-000000003"):
        source.label(2)


def test_empty_databases(tmp_path):
    with pytest.raises(CrnnError, match=r"no data\.mdb"):
        open_source(tmp_path)
    with pytest.raises(CrnnError, match="empty LMDB"):
        open_source(foreign(tmp_path / "db", [], 0))


@pytest.mark.parametrize("kept", [0, 100, 4096, 5000, 8192, 20000, -1])
def test_a_truncated_file_gets_a_message(tmp_path, kept):
    file = written(tmp_path / "db", [f"line {i}" for i in range(20)]) / "data.mdb"
    file.write_bytes(file.read_bytes()[:kept])
    with pytest.raises(CrnnError, match=r"truncated|empty"):
        open_source(file.parent)


@linux_only
def test_a_short_but_sound_file_can_be_allowed(tmp_path, monkeypatch):
    file = written(tmp_path / "db", ["a"]) / "data.mdb"
    data = bytearray(file.read_bytes())
    for meta_page in (0, os.sysconf("SC_PAGE_SIZE")):
        struct.pack_into("<Q", data, meta_page + 136, 50)  # The last page in use, as after deletions.
    file.write_bytes(data)
    with pytest.raises(CrnnError, match="CRNN_ALLOW_SHORT_LMDB=1"):
        open_source(file.parent)
    monkeypatch.setenv("CRNN_ALLOW_SHORT_LMDB", "1")
    assert labels(open_source(file.parent)) == ["a"]


@pytest.mark.filterwarnings("ignore:.*fork")
@pytest.mark.parametrize("method", sorted({"fork", "spawn"} & set(multiprocessing.get_all_start_methods())))
def test_one_database_opened_twice_and_in_a_worker(tmp_path, method):
    first, second = open_source(written(tmp_path / "db", "ab")), open_source(tmp_path / "db")
    context = multiprocessing.get_context(method)
    with ProcessPoolExecutor(1, context, initializer=first.label, initargs=(0,)) as pool:
        assert pool.submit(second.label, 1).result() == "b"
    assert labels(first) == labels(second) == ["a", "b"]


def test_the_file_closes_with_its_last_reader(tmp_path):
    assert labels(open_source(written(tmp_path / "db", "a"))) == ["a"]
    lmdb.open(str(tmp_path / "db"), readonly=True).close()


def test_exactly_the_common_layout_is_written(tmp_path):
    texts = [f"第{i}行" for i in range(1000)]  # Enough to grow the map and to need two batches.
    path = written(tmp_path / "新 db", texts)
    expected = {b"num-samples": b"1000"}
    for number, text in enumerate(texts, start=1):
        expected |= {b"image-%09d" % number: text.encode() * 1000, b"label-%09d" % number: text.encode()}
    with lmdb.open(str(path), readonly=True, lock=False) as environment, environment.begin() as transaction:
        assert dict(transaction.cursor()) == expected
    assert sorted(tmp_path.rglob("*")) == [path, path / "data.mdb"]


def python(code, *arguments, **options):
    prelude = "import os, sys; from crnn.data.lmdb_writer import LmdbWriter\n"
    command = [sys.executable, "-c", prelude + code, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, **options)


def test_the_file_format_is_0_9_whatever_py_lmdb_prefers(tmp_path):
    code = "with LmdbWriter(sys.argv[1]) as writer: writer.add(b'x', 'x')"
    python(code, tmp_path / "db", env={**os.environ, "LMDB_DEFAULT_LIB_VERSION": "1"}, check=True)
    magic, version = struct.unpack_from("<II", (tmp_path / "db" / "data.mdb").read_bytes(), 16)
    assert (magic, version) == (0xBEEFC0DE, 1)


def test_only_a_database_is_overwritten_and_only_when_asked(tmp_path):
    path = written(tmp_path / "db", "abc")
    with pytest.raises(CrnnError, match="`overwrite`"):
        written(path, "x")
    with pytest.raises(ZeroDivisionError), LmdbWriter(path, overwrite=True) as writer:
        writer.add(b"x", str(1 / 0))
    assert labels(open_source(path)) == ["a", "b", "c"]
    assert labels(open_source(written(path, "x", overwrite=True))) == ["x"]
    with pytest.raises(CrnnError, match="not a database"):
        written(tmp_path, "x", overwrite=True)
    assert list(tmp_path.iterdir()) == [path]


@linux_only
def test_a_killed_writer_leaves_no_database(tmp_path):
    code = "with LmdbWriter(sys.argv[1]) as writer:\n writer.add(bytes(10**7), 'x'); os.kill(os.getpid(), 9)"
    assert python(code, tmp_path / "db").returncode == -signal.SIGKILL
    assert not (tmp_path / "db" / "data.mdb").exists()
    written(tmp_path / "db", "a")
    assert sorted(tmp_path.rglob("*")) == [tmp_path / "db", tmp_path / "db" / "data.mdb"]


@linux_only
def test_a_full_disk_gives_a_message_and_keeps_the_old_database(tmp_path):
    path = written(tmp_path / "db", "a")
    code = (
        "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (10**5, 10**5))\n"
        "with LmdbWriter(sys.argv[1], overwrite=True) as writer: writer.add(bytes(10**6), 'x')"
    )
    assert f"CrnnError: cannot write {path}" in python(code, path).stderr
    assert (list(tmp_path.iterdir()), labels(open_source(path))) == ([path], ["a"])


def test_a_database_that_appears_during_the_writing_is_not_overwritten(tmp_path):
    other = written(tmp_path / "other", "b") / "data.mdb"
    with pytest.raises(CrnnError, match="already holds a database"), LmdbWriter(tmp_path / "db") as writer:
        writer.add(b"x", "x")
        other.rename(tmp_path / "db" / "data.mdb")
    assert labels(open_source(tmp_path / "db")) == ["b"]
