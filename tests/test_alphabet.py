import pickle
import subprocess
import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from crnn.alphabet import Alphabet
from crnn.errors import CrnnError


def test_position_i_is_class_i_plus_one_and_a_hyphen_is_no_blank():
    alphabet = Alphabet("-你好")
    assert alphabet.encode("好-你") == [3, 1, 2]
    assert alphabet.decode([0, 3, 1, 0, 2, 2]) == "好-你你"
    assert (len(alphabet), alphabet.num_classes) == (3, 4)


def test_a_repeated_character_keeps_both_classes_and_encodes_to_the_last():
    alphabet = Alphabet("|a|")
    assert alphabet.encode("|") == [3]
    assert alphabet.decode([1, 3]) == "||"


def test_an_absent_character_is_named_with_its_code_point():
    with pytest.raises(CrnnError, match=r"'喆' \(U\+5586\), U\+3000"):
        Alphabet("a").encode("a喆\u3000喆")


@pytest.mark.parametrize("number", [-1, 3])
def test_a_class_out_of_range_is_refused(number):
    with pytest.raises(CrnnError, match="3 classes"):
        Alphabet("ab").decode([number])


def test_it_is_an_immutable_value():
    alphabet = Alphabet("ab")
    assert pickle.loads(pickle.dumps(alphabet)).encode("b") == [2]
    assert alphabet == Alphabet(["a", "b"]) != Alphabet("ba")
    assert len({alphabet, Alphabet("ab")}) == 1
    with pytest.raises(AttributeError):
        alphabet.chars = ()


@settings(derandomize=True, max_examples=50, deadline=None)
@given(st.text(), st.text())
def test_extending_keeps_every_class_and_covers_the_text(chars, text):
    extended = Alphabet(chars).extended(text)
    assert extended.chars[: len(chars)] == tuple(chars)
    assert len(extended) == len(chars) + len(set(text) - set(chars))
    assert extended.decode(extended.encode(text)) == text


def test_the_input_side_does_not_import_torch():
    modules = "crnn.files.alphabets, crnn.files.images, crnn.data.packing, crnn.training.synthesize"
    subprocess.run(
        [sys.executable, "-c", f"import sys, {modules}; assert 'torch' not in sys.modules"], check=True
    )
