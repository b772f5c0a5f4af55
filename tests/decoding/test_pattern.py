"""Patterns against Python's `re`, on every short text."""

import itertools
import re
import sys
from random import Random

import pytest

from crnn import CrnnError
from crnn.decoding.pattern import Pattern

pytestmark = pytest.mark.filterwarnings("ignore:Possible nested set")

CHARS = ["", *"aA①-"]  # To `re`, but not to `regex`, ① is a word character.
TEXTS = {
    "".join(CHARS[index] for index in classes): classes
    for size in range(4)
    for classes in itertools.product(range(1, len(CHARS)), repeat=size)
}
SETS = [*"aaA①-.", r"\w", r"\W", r"\d", "[^a]", "[a-z]", "[[:alpha:]]", "a{e<=1}"]
PLACES = ["^", "$", r"\A", r"\Z", r"\b", r"\B", r"\1", r"\2", ""]
OPENINGS = [
    "(",
    "(",
    "(",
    "(?:",
    "(?i:",
    "(?a:",
    "(?u:",
    "(?-i:",
    "(?=",
    "(?!",
    "(?<=",
    "(?<!",
    "(?>",
    "(?(1)",
]
REPEATS = ["*", "+", "?", "{2}", "{,2}", "*?", "+?", "??", "*+", "?+", "{1,2}+"]


def drawn(rng, depth):
    if depth == 0 or rng.random() < 0.15:
        return rng.choice(SETS if rng.random() < 0.7 else PLACES)
    form = rng.choice(["{a}{b}", "{a}{b}", "{a}|{b}", "{opening}{a})", "({a}){repeat}"])
    parts = {"a": drawn(rng, depth - 1), "b": drawn(rng, depth - 1)}
    return form.format(**parts, opening=rng.choice(OPENINGS), repeat=rng.choice(REPEATS))


def assert_acts_as_python(expression):
    pattern = Pattern(expression, CHARS)
    for text, classes in TEXTS.items():
        is_match = bool(re.fullmatch(expression, text))
        assert pattern.matches(classes) == is_match, (expression, text)
        for size in range(1, len(text) + 1) if is_match else ():
            assert pattern.may_begin_with(text[:size]), (expression, text)


def test_a_pattern_acts_as_python_does_or_is_refused():
    rng, accepted = Random(0), 0
    for _ in range(600):
        expression = rng.choice(["", "", "(?i)", "(?a)"]) + rng.choice(["", "(.)?", "(a*)"]) + drawn(rng, 3)
        expression += rng.choice(["", ".*"])
        try:
            assert_acts_as_python(expression)
            accepted += 1
        except CrnnError as error:
            if "matches no text" in str(error):
                assert not any(re.fullmatch(expression, text) for text in TEXTS if text), expression
            else:
                assert "not a usable" in str(error)
    assert accepted > 250


@pytest.mark.parametrize(
    "expression",
    [
        *(r"(?a:\w)", r"(?a)(?u:\w)", "a$A|a", "a?^A", "(^a|A)+", "(a$|A)+", r"(?=\w).", r".\b.", r"\B.*"),
        *(r"(?i:(a))\1", r"(^a)\1", r"a(?!$).", r"(.)?(?<!$)\1", "(?=.)[[:alpha:]]|a", "(?=.)a{e<=1}|A"),
    ],
)
def test_anchors_flags_and_sets_act_as_in_python(expression):
    assert_acts_as_python(expression)


@pytest.mark.skipif(sys.version_info < (3, 11), reason="re has no possessive repeats")
def test_a_possessive_repeat_keeps_its_beginnings():
    assert_acts_as_python(r"(\w)*+(?<!a)")


@pytest.mark.parametrize(
    ("expression", "message"),
    [
        ("a$A", "matches no text"),
        ("a^A", "matches no text"),
        (r"(?i)(a)\1", r"write \(\?-i:\\1\)"),
        ("(?=(){4000000000})a", "repeat less"),
    ],
)
def test_what_cannot_be_followed_is_refused(expression, message):
    with pytest.raises(CrnnError, match=message):
        Pattern(expression, CHARS)
