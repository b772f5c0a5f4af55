from random import Random

import numpy as np
import pytest

from crnn.synth.fonts import find_fonts
from crnn.synth.glyphs import glyph
from crnn.synth.layout import Typesetter
from crnn.synth.lettering import with_ligatures
from crnn.synth.styles import Style

EM = 36


@pytest.fixture(scope="module")
def fonts():
    return find_fonts(["bundled"], EM)


def typeset(fonts, text, **style):
    setter = Typesetter(fonts, Style(**style))
    return [setter.set(text, Random(seed), vertical=False, traditional=False) for seed in range(40)]


def test_a_column_has_its_comma_at_the_top_right_and_its_brackets_turned(fonts):
    setter = Typesetter(fonts, Style())

    def inked(text, seed):
        canvas = setter.set(text, Random(seed), vertical=True, traditional=False).canvas
        rows, columns = np.nonzero(canvas > 64)
        return rows - len(canvas) / 2, columns

    assert np.median([inked("，", seed)[0].mean() for seed in range(20)]) < -EM / 5
    brackets = [inked("（", seed) for seed in range(20)]
    assert np.median([np.ptp(rows) / np.ptp(columns) for rows, columns in brackets]) > 2


def test_an_asterisk_is_sometimes_raised_and_sometimes_in_mid_line(fonts):
    middles = [np.nonzero(ink.canvas)[0].mean() - len(ink.canvas) / 2 for ink in typeset(fonts, "*")]
    assert sum(abs(middle) < 2 for middle in middles) >= 10
    assert sum(middle < -4 for middle in middles) >= 10


@pytest.mark.parametrize(("letters", "ligature"), [("fi", "ﬁ"), ("ffl", "ﬄ")])
def test_a_ligature_keeps_its_shape_and_a_glyph_for_each_letter(fonts, letters, ligature):
    font, text = next(font for font in fonts if font.has(ligature)), f"a{letters}e"
    plain = [glyph(font, char) for char in text]
    first, *parts, last = with_ligatures(text, plain, font)
    assert first is plain[0] and last is plain[-1] and len(parts) == len(letters)
    assert np.array_equal(np.hstack([part.mask for part in parts]), glyph(font, ligature).mask)
    assert sum(part.advance for part in parts) == glyph(font, ligature).advance


@pytest.mark.parametrize("digits", ["11", "20481", "9" * 18])
def test_boxed_digits_are_cropped_with_their_boxes(fonts, digits):
    roomy = [ink for ink in typeset(fonts, digits, spaced=1, rules=1) if min(np.diff(ink.centres)) > 0.8 * EM]
    assert len(roomy) > 20
    for ink in roomy:
        left, top, right, bottom = ink.box
        assert ink.canvas[top:bottom, left:right].sum() == ink.canvas.sum()
        assert all(ink.canvas[top, round(centre)] == 255 for centre in ink.centres)
