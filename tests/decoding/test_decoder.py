import itertools

import numpy as np
import pytest

from crnn.alphabet import Alphabet
from crnn.decoding.alignment import spans
from crnn.decoding.confidence import calibrated, fit_calibration
from crnn.decoding.decoder import Decoder
from crnn.decoding.language_model import with_lm
from crnn.decoding.scores import Scores
from crnn.models.description import Decoding

ALPHABET = Alphabet("ab-")


def decoded(rows, allow=None):
    return Decoder(ALPHABET, allow=allow)(Scores.of_all(np.log(np.array(rows) + 1e-9)))


def test_greedy_decoding_merges_repeats_and_drops_blanks():
    rng = np.random.default_rng(0)
    for _ in range(200):
        rows = rng.dirichlet([0.3] * 4, rng.integers(1, 12))
        path = decoded(rows)
        assert path.chars == ["_ab-"[index] for index, _ in itertools.groupby(rows.argmax(1)) if index]
        assert 0 <= path.confidence <= 1 and (np.diff(path.centres) > 0).all()


def test_uncertainty_about_a_character_lowers_confidence_and_that_about_its_edge_does_not():
    blank, a = [1, 0, 0, 0], [0, 1, 0, 0]
    assert decoded([blank, a, [0.6, 0.4, 0, 0], blank]).confidence == pytest.approx(1)
    assert decoded([blank, [0, 0.6, 0.4, 0], blank]).confidence == pytest.approx(0.6)
    assert decoded([blank, [0.4, 0.6, 0, 0], blank]).confidence == pytest.approx(0.6)
    assert decoded([a, blank, [0.7, 0, 0.3, 0], blank]).confidence == pytest.approx(0.7)
    # Without the blank between them, "aa" would be "a".
    assert decoded([a, [0.6, 0.4, 0, 0], a]).confidence == pytest.approx(0.6)


def test_allowed_classes_take_the_place_of_others():
    assert decoded([[0.1, 0.6, 0.3, 0]], "b").chars == ["b"]


def test_a_ruled_out_character_that_resembles_no_allowed_one_is_left_out():
    path = decoded([[0, 1, 1e-7, 0], [1, 0, 0, 0], [0, 0, 1, 0]], "b")
    assert path.chars == ["b"] and path.centres.round().tolist() == [2] and path.confidence < 0.01


def test_spans_stay_inside_and_in_order():
    found = spans(np.array([5.0, 30, 50, 198]), np.array([False, False, True, False]), 200, 32)
    assert found.min() == 0 and found.max() == 200 and (np.diff(found.ravel()) >= 0).all()


def test_a_calibration_is_recovered_from_outcomes_and_corrects_confidence():
    rng = np.random.default_rng(0)
    raw = rng.beta(2, 0.5, 20_000)
    true = np.array([calibrated(each, (0.6, -0.8)) for each in raw])
    fitted = fit_calibration(list(zip(raw, rng.random(len(raw)) < true, strict=True)))
    assert fitted == pytest.approx((0.6, -0.8), abs=0.1) and fit_calibration([]) == (1, 0)
    scores = Scores.of_all(np.log([[0.05, 0.9, 0.04, 0.01]]))
    found = Decoder(ALPHABET, with_lm(Decoding(calibration=fitted), "none"), alternatives=2)(scores)
    assert found.confidence == found.alternatives[0][1] == pytest.approx(0.627, abs=0.03)


def test_a_calibration_never_reverses_the_order_of_lines():
    slope, _ = fit_calibration([(0.99, False), (0.01, True)] * 500)
    assert slope > 0
