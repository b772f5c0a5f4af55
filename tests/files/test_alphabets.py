import contextlib
import json
import pickle

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from crnn.errors import CrnnError
from crnn.files.alphabets import MAX_ALPHABET_BYTES, big5_common_hanzi, gb2312_hanzi, load_alphabet


@pytest.fixture
def load(tmp_path):
    def load(text, name="keys.txt", encoding="utf-8", classes=None):
        (tmp_path / name).write_bytes(text.encode(encoding))
        return list(load_alphabet(tmp_path / name, classes=classes).chars)

    return load


def test_the_default_covers_chinese_documents_with_no_twins():
    default = load_alphabet("default")
    assert len(set(default.chars)) == len(default) == 8424
    assert default.missing(gb2312_hanzi(level=2) + "啰喆玥〇 ~A0，“”…￥℃≤①Ⅻ㎡") == []
    assert not any(char in default for char in "Ａ１\u3000・")


def test_extended_adds_traditional_characters_and_moves_no_class():
    default, extended = load_alphabet("default"), load_alphabet("extended")
    assert extended.chars[:8424] == default.chars and len(set(extended.chars)) == len(extended) == 11096
    assert len(set(big5_common_hanzi())) == 5401 and extended.missing(big5_common_hanzi() + "裏爲嘅") == []


def test_the_smaller_built_ins():
    common = load_alphabet("common").chars
    assert (len(common), common[0], common[-1]) == (3755, "啊", "座")
    assert "".join(load_alphabet("digits").chars) == "0123456789"
    assert len(load_alphabet("ascii")) == 95


@pytest.mark.parametrize(
    ("text", "chars"),
    [
        ("你\n\u3000\n \n好\n你", "你\u3000 好你"),
        ("你\r\n好\r\n\r\n", "你好"),
        ("你 \n  \n好 \n", "你 好"),
        ("你\n好\n   \n", "你好"),
        ("你\n\u2028\n\x85\n", "你\u2028\x85"),
        ("blank\n，\n的\n", "，的"),
        ("你\n<space>\n", "你 "),
        (" !你好\n", " !你好"),
        ("你好 \n", "你好 "),
        (" 你好 \n", " 你好"),
        ("你好\n   \n", "你好"),
    ],
)
def test_text_forms_keep_their_classes_in_place(load, text, chars):
    assert load(text) == list(chars)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "gb18030"])
def test_any_encoding(load, encoding):
    assert load("blank\n，\n的\n𠀀\n", encoding=encoding) == list("，的𠀀")


def test_a_glyph_of_several_code_points_is_one_class(load):
    assert load("a\n🇨🇳\ne\u0301\nb") == ["a", "🇨🇳", "e\u0301", "b"]


def test_the_head_settles_use_space_char_and_empty_lines(load, caplog):
    assert load("你\n好\n", classes=3) == ["你", "好"]
    with caplog.at_level("INFO", "crnn"):
        assert load("你\n好\n", classes=4) == ["你", "好", " "]
    assert "use_space_char" in caplog.text
    assert load("你\n\n好\n", classes=4) == ["你", "", "好"]


def test_the_wrong_size_gives_both_numbers(load):
    with pytest.raises(CrnnError, match=r"2 characters.* 3 classes.* has 9"):
        load("你\n好\n", classes=9)
    with pytest.raises(CrnnError, match=r"11 classes.* has 12"):
        load_alphabet("digits", classes=12)


@pytest.mark.parametrize(
    ("source", "chars"),
    [
        ('alphabet = """你\\\n好 \\\n世"""\n', "你好 世"),
        ('alphabet = """你\n好\n"""\n', "你\n好\n"),
        ("# coding: utf-8\nalphabet = u'a\\d|b|'\n", "a\\d|b|"),
        ("keys: str = 'a' 'b'\n", "ab"),
        ("keys = ['a', 'b']\n", "ab"),
    ],
)
def test_python_forms(load, source, chars):
    assert load(source, "alphabets.py") == list(chars)


def test_the_head_chooses_among_python_strings(load):
    source = "alphabetChinese = u'你|好|'\nalphabetEnglish = 'ab'\n"
    assert load(source, "keys.py", classes=5) == list("你|好|")
    assert load(source, "keys.py", classes=3) == list("ab")
    for classes in (None, 9):
        with pytest.raises(CrnnError, match=r"alphabetChinese \(4 characters\), alphabetEnglish \(2"):
            load(source, "keys.py", classes=classes)


def test_python_is_never_run(load, tmp_path):
    assert load(f"open({str(tmp_path / 'ran')!r}, 'w')\nalphabet = 'ab'\n", "keys.py") == ["a", "b"]
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("keys.txt", "\n \n", "is empty"),
        ("keys.txt", "你\n好 世\n", "line 2: '好 世' is more than one"),
        ("keys.txt", "你\n，。\n", "line 2"),
        ("keys.py", "a = 'x'\nb = '", "line 2: not valid Python"),
        ("keys.py", "a = 'ba'\na = sorted(a)", "line 2: a is changed by code"),
        ("keys.py", "a = 'b'\na += 'c'", "line 2: a is changed by code"),
        ("keys.py", "a = 1", "assigns no string"),
        pytest.param("keys.txt", "a" * (MAX_ALPHABET_BYTES + 1), "too large", id="huge"),
    ],
)
def test_bad_files_are_explained(load, name, text, message):
    with pytest.raises(CrnnError, match=message):
        load(text, name)


def test_a_misspelt_name_gets_the_nearest():
    with pytest.raises(CrnnError, match="Did you mean default"):
        load_alphabet("defualt")


@settings(derandomize=True, max_examples=100, deadline=None)
@given(
    st.lists(st.characters(min_codepoint=32, codec="utf-8", exclude_characters="\ufeff"), min_size=1),
    st.sampled_from(["\n", "\r\n"]),
)
def test_one_a_line_round_trips(tmp_path_factory, chars, line_end):
    file = tmp_path_factory.getbasetemp() / "round-trip.txt"
    file.write_bytes(line_end.join(["你", *chars]).encode())
    assert list(load_alphabet(file).chars) == ["你", *chars]


@settings(derandomize=True, max_examples=150, deadline=None)
@given(st.lists(st.sampled_from([*"a你 \t\n'=+[]\\", "blank"])), st.sampled_from([".txt", ".py"]))
def test_any_text_gives_the_asked_size_or_an_explanation(tmp_path_factory, parts, suffix):
    file = tmp_path_factory.getbasetemp() / f"any{suffix}"
    file.write_bytes("".join(parts).encode())
    with contextlib.suppress(CrnnError):
        assert load_alphabet(file, classes=3).num_classes == 3


@pytest.mark.parametrize(
    "text",
    [
        json.dumps(["你", '"', ","]),
        json.dumps(["blank", "你", '"', ","], ensure_ascii=False, indent=1),
        json.dumps({",": 3, "你": 1, '"': 2}),
        json.dumps({"0": "你", "1": '"', "2": ","}),
        str(["你", '"', ","]),
        '你,",,\n',
        '你, ", ,',
        '你、"、,、',
    ],
)
def test_lists_of_characters_lose_their_punctuation(load, text):
    assert load(text) == ["你", '"', ","]


def test_the_head_may_still_ask_for_the_separators(load):
    assert load("a,b,c", classes=6) == list("a,b,c")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('["a", "b"', "looks like JSON"),
        ('["a", "bc"]', "'bc' is not one"),
        ('{"a": 1, "b": 7}', "numbers them"),
    ],
)
def test_bad_lists_are_explained(load, text, message):
    with pytest.raises(CrnnError, match=message):
        load(text)


@pytest.mark.parametrize(("name", "protocol"), [("keys.pkl", 0), ("keys.dat", 2), ("keys", 5)])
def test_a_pickle_is_called_one(tmp_path, name, protocol):
    (tmp_path / name).write_bytes(pickle.dumps(list("你好"), protocol))
    with pytest.raises(CrnnError, match="is a Python pickle"):
        load_alphabet(tmp_path / name)
