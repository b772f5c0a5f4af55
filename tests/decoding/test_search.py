"""The searches against a sum over every path, on small seeded cases."""

import itertools
import re
from collections import Counter

import numpy as np
import pytest
import torch

from crnn import CrnnError
from crnn.alphabet import Alphabet
from crnn.decoding.alignment import forced_path, log_likelihoods
from crnn.decoding.beam import BeamSearch
from crnn.decoding.confidence import NEAR_TIE
from crnn.decoding.decoder import Decoder
from crnn.decoding.language_model import LanguageModel, with_lm
from crnn.decoding.ngrams import count_grams
from crnn.decoding.pattern import Pattern
from crnn.decoding.scores import Scores
from crnn.models.description import Decoding
from crnn.reading.engines.with_torch import top_scores


def cases(alphabet, count=40, frames=(1, 6), floor=-np.inf):
    """Scores, with every text's chance and its best path's."""
    rng, chars = np.random.default_rng(0), ["", *alphabet]
    for _ in range(count):
        rows = rng.dirichlet([rng.choice([0.2, 1])] * len(chars), rng.integers(*frames)) + 1e-7
        rows /= rows.sum(1, keepdims=True)
        chances, best_paths = Counter(), Counter()
        for path in itertools.product(range(len(chars)), repeat=len(rows)):
            text = "".join(chars[index] for index, _ in itertools.groupby(path))
            chance = rows[range(len(rows)), path].prod()
            chance *= (np.log(rows[range(len(rows)), path] / rows.max(1)) > floor).all()
            chances[text] += chance
            best_paths[text] = max(best_paths[text], chance)
        yield Scores.of_all(np.log(rows)), chances, best_paths


def spoken(text, alphabet, doubts=()):
    """Scores for a clear `text`, but for (place, rival, its chance)."""
    rows = np.full((2 * len(text) + 1, alphabet.num_classes), 1e-8)
    rows[::2, 0], rows[range(1, len(rows), 2), alphabet.encode(text)] = 1, 1
    for place, rival, chance in doubts:
        rows[2 * place + 1, alphabet.encode(text[place] + rival)] = 1 - chance, chance
    return Scores.of_all(np.log(rows))


def test_a_wide_beam_gives_every_texts_chance():
    for scores, chances, _ in cases("abc"):
        found = BeamSearch(["", *"abc"])(scores, 10**4, -60)
        assert {"".join("_abc"[i] for i in each.columns): each.chance for each in found} == pytest.approx(
            chances, abs=1e-12
        )


def test_likelihoods_and_forced_paths_are_exact():
    for scores, chances, best_paths in cases("ab"):
        labels = [Alphabet("ab").encode(text) for text in chances]
        *found, too_long = log_likelihoods(scores.log_probs, [*labels, [1] * 9])
        assert np.exp(found) == pytest.approx(list(chances.values())) and too_long == -np.inf
        for label, best in zip(labels, best_paths.values(), strict=True):
            path = forced_path(scores.log_probs, label)
            assert [index for index, _ in itertools.groupby(path) if index] == label
            assert np.exp(scores.log_probs[range(len(path)), path].sum()) == pytest.approx(best)


def test_a_long_unlikely_label_does_not_underflow():
    log_probs = (
        torch.randn(400, 30, generator=torch.Generator().manual_seed(0)).mul(6).double().log_softmax(1)
    )
    labels = [list(range(1, 30)) * 3, [4, 4]]
    expected = [
        -torch.nn.functional.ctc_loss(log_probs, torch.tensor(each), [400], [len(each)], reduction="sum")
        for each in labels
    ]
    assert log_likelihoods(log_probs.numpy(), labels) == pytest.approx(list(map(float, expected)))


def test_the_language_models_reading_is_the_best_near_tie_by_chance_times_factor():
    decoding = Decoding(1.0, count_grams(["土壤", "十土十"], {}))
    lm, decoder, right = LanguageModel(decoding), Decoder(Alphabet("十土壤"), decoding), []

    def factor(text):
        return np.prod([lm.factor(text[max(0, i - 2) : i], char) for i, char in enumerate(text)])

    for scores, chances, _ in cases("十土壤", 100, (2, 5), NEAR_TIE):
        right.append(
            "".join(decoder(scores).chars) == max(chances, key=lambda text: chances[text] * factor(text))
        )
    assert sum(right) >= 97


@pytest.mark.parametrize(
    "pattern", ["[ab]{2}1", "a+1?", "(ab|1)*b", r".*1\d", r"(.)1?\1", "(?i)A[^b]{1,2}$", "(?!aa)a."]
)
def test_a_pattern_gives_the_likeliest_match(pattern):
    decoder = Decoder(Alphabet("ab1"), pattern=pattern)
    for scores, chances, _ in cases("ab1"):
        matching = {text: chance for text, chance in chances.items() if re.fullmatch(pattern, text)}
        decoded = decoder(scores)
        if matching:
            assert matching["".join(decoded.chars)] >= 0.9 * max(matching.values())
            assert len(decoded.centres) == len(decoded.chars) and (np.diff(decoded.centres) > 0).all()
        else:
            assert (decoded.chars, decoded.confidence) == ([], 0)


@pytest.mark.parametrize("pattern", [r"a{2,3}(b|1)*?", r"^\w\b", r"(a)?(?(1)b|1)", r"(a*)*1", r"[^\d]{,2}"])
def test_the_automaton_matches_what_python_does(pattern):
    automaton = Pattern(pattern, ["", *"ab1"])
    for classes in (each for size in range(5) for each in itertools.product((1, 2, 3), repeat=size)):
        assert automaton.matches(classes) == bool(re.fullmatch(pattern, "".join("_ab1"[i] for i in classes)))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"pattern": "[a-"}, "not a usable regular expression"),
        ({"pattern": "((a{200}){200}){200}"}, "repeat less"),
        ({"pattern": "(){4000000000}"}, "repeat less"),
        ({"pattern": "a雪"}, "matches no text"),
        ({"pattern": ""}, "matches no text"),
        ({"choices": [" ", ""]}, "is empty"),
        ({"choices": ["a\t9.5"]}, "several columns"),
        ({"choices": ["a" * 501]}, "over the limit of 500 characters"),
        ({"choices": (f"{number:0500}" for number in itertools.count())}, "in all"),
        ({"choices": "absent.txt"}, "cannot read absent"),
        ({"choices": ["a"], "pattern": "a"}, "not both"),
        ({"alternatives": -1}, "from 0 to 100"),
    ],
)
def test_bad_constraints_are_explained(options, message):
    with pytest.raises(CrnnError, match=message):
        Decoder(Alphabet("ab1"), **options)


def test_choices_are_ranked_by_likelihood():
    entries = ["a", "ab", "ba1", "11", "b1"]
    decoder = Decoder(Alphabet("ab1"), choices=entries, alternatives=5)
    for scores, chances, _ in cases("ab1", frames=(3, 6)):
        assert [text for text, _ in decoder(scores).alternatives] == sorted(
            entries, key=lambda text: -chances[text]
        )


def test_a_huge_file_of_choices_is_refused_unread(tmp_path):
    with (tmp_path / "list.txt").open("wb") as file:
        file.truncate(65 * 2**20)
    with pytest.raises(CrnnError, match="over the limit of 64 MiB"):
        Decoder(Alphabet("ab1"), choices=tmp_path / "list.txt")


def test_a_long_lines_weights_stay_in_range():
    text = "橄榄油" * 100  # The language model's factors multiply to more than a float holds.
    alphabet = Alphabet("橄榄油横a")
    scores = spoken(text, alphabet, [(151, "横", 0.1)])
    decoded = Decoder(alphabet, Decoding(0.9), pattern=r"\w+", alternatives=2)(scores)
    assert [each for each, _ in decoded.alternatives] == [text, text[:151] + "横" + text[152:]]
    assert decoded.confidence > 0.9
    unlikely = Decoder(alphabet, pattern="a{60}")(spoken(text[:60], alphabet))
    assert (unlikely.chars, unlikely.confidence) == (["a"] * 60, 0)


def test_a_long_list_yields_its_entry_and_a_stranger_gets_little_confidence():
    alphabet, rng = Alphabet("0123456789"), np.random.default_rng(0)
    entries = [f"{number:08}" for number in rng.integers(0, 10**8, 20_000)]
    decoder = Decoder(alphabet, choices=entries)
    for entry in entries[:10]:
        wrong = str(9 - int(entry[0]))
        decoded = decoder(spoken(wrong + entry[1:], alphabet, [(0, entry[0], 0.3)]))
        assert "".join(decoded.chars) == entry and decoded.confidence > 0.9
    assert decoder(spoken("123", alphabet)).confidence < 0.01


def test_an_entry_may_hold_characters_that_the_model_lacks(caplog):
    alphabet = Alphabet("abc1")
    decoder = Decoder(alphabet, choices=["a雪c", "１b", "ccc"])
    assert ["".join(decoder(spoken(text, alphabet)).chars) for text in ("abc", "1b")] == ["a雪c", "１b"]
    assert "does not know: 雪" in caplog.text


def test_alternatives_are_the_likeliest_texts_and_leave_the_reading_alone():
    plain, decoder = (Decoder(Alphabet("abc"), alternatives=count) for count in (0, 4))
    for scores, chances, _ in cases("abc", frames=(2, 5)):
        (first, confidence), *others = decoder(scores).alternatives
        assert (first, confidence) == ("".join(plain(scores).chars), plain(scores).confidence)
        expected = [text for text, chance in chances.most_common() if text != first and chance > 1e-4][:3]
        assert [text for text, _ in others][: len(expected)] == expected
        assert confidence + sum(chance for _, chance in others) <= 1 + 1e-9


@pytest.mark.parametrize(("seen", "meant"), [("橄横油", "橄榄油"), ("十壤", "土壤"), ("臺彎", "臺灣")])
def test_the_language_model_corrects_words_in_either_script_and_spares_what_is_clear(seen, meant):
    alphabet = Alphabet(dict.fromkeys(seen + meant))
    place = next(place for place in range(2) if seen[place] != meant[place])
    decoder = Decoder(alphabet, with_lm(Decoding(), "builtin"))
    uncertain = spoken(seen, alphabet, [(place, meant[place], 0.3)])
    assert "".join(decoder(uncertain).chars) == meant and "".join(Decoder(alphabet)(uncertain).chars) == seen
    assert "".join(decoder(spoken(seen, alphabet)).chars) == seen


@pytest.mark.parametrize(("seen", "rival"), [("士地庙", "土"), ("換成", "换"), ("幸苦", "辛")])
def test_the_language_model_never_changes_what_the_network_is_sure_of(seen, rival):
    alphabet = Alphabet(dict.fromkeys(seen + rival))
    for alternatives in (0, 2):
        decoder = Decoder(alphabet, Decoding(2), alternatives=alternatives)
        assert "".join(decoder(spoken(seen, alphabet, [(0, rival, 0.04)])).chars) == seen


def test_a_changed_character_shows_its_uncertainty():
    alphabet = Alphabet("士地土")
    found = Decoder(alphabet, Decoding(0.9))(spoken("士地", alphabet, [(0, "土", 0.2)]))
    assert found.chars == ["土", "地"] and found.probabilities[0] <= 0.2 and found.confidence < 0.9


def test_an_unlikely_allowed_twin_survives_the_search():
    alphabet = Alphabet("工作日目期")
    scores = spoken("工作日期", alphabet, [(2, "目", 1e-4)])
    scores.log_probs[5, 0] = np.log(2e-6)
    assert "".join(Decoder(alphabet, Decoding(0.9), allow="工作目期")(scores).chars) == "工作目期"


def test_a_users_words_join_the_language_model(tmp_path):
    (tmp_path / "words.txt").write_text("骁腾\r\n", encoding="gb18030")
    alphabet = Alphabet("骁晓腾")
    uncertain = spoken("晓腾", alphabet, [(0, "骁", 0.1)])
    texts = [
        "".join(Decoder(alphabet, with_lm(Decoding(), lm))(uncertain).chars)
        for lm in ("builtin", tmp_path / "words.txt")
    ]
    assert texts == ["晓腾", "骁腾"]
    with pytest.raises(CrnnError, match="no file bultin"):
        with_lm(Decoding(), "bultin")


def test_the_top_classes_decode_as_all_do():
    log_probs = torch.randn(3, 20, 500, generator=torch.Generator().manual_seed(0)).mul(12).log_softmax(2)
    decoder = Decoder(Alphabet(map(chr, range(0x4E00, 0x4E00 + 499))), Decoding(0.5))
    for line, frames, top in zip(
        log_probs.numpy(), (20, 9, 1), top_scores(log_probs, np.array([20, 9, 1])), strict=True
    ):
        whole, few = decoder(Scores.of_all(line[:frames])), decoder(top)
        assert few.chars == whole.chars and few.confidence == pytest.approx(whole.confidence, abs=1e-3)


def test_where_the_language_model_overrules_the_network_confidence_stays_moderate():
    alphabet = Alphabet("橄榄油横")
    decoder = Decoder(alphabet, Decoding(0.2))
    overruled = decoder(spoken("橄横油", alphabet, [(1, "榄", 0.4)]))
    agreed = decoder(spoken("橄榄油", alphabet, [(1, "横", 0.4)]))
    assert overruled.chars == agreed.chars == list("橄榄油")
    assert overruled.confidence == pytest.approx(0.75) and agreed.confidence > 0.9


def test_outer_spaces_are_dropped_with_their_positions_and_inner_ones_stay():
    alphabet = Alphabet("ab ")
    found = Decoder(alphabet)(spoken(" a b ", alphabet))
    assert found.chars == list("a b") and found.centres == pytest.approx([3, 5, 7])


@pytest.mark.parametrize(
    ("text", "rival", "confidence"),
    [("中 文", "", 1), ("a b", "", 0.6), ("a，b", ",", 1), ("a，b", ".", 0.6)],
)
def test_a_marks_width_and_a_space_in_chinese_cost_no_confidence(text, rival, confidence):
    alphabet = Alphabet(text + rival)
    scores = spoken(text, alphabet)
    scores.log_probs[3, [2, alphabet.encode(rival)[0] if rival else 0]] = np.log([0.6, 0.4])
    assert Decoder(alphabet)(scores).confidence == pytest.approx(confidence, abs=1e-4)


@pytest.mark.parametrize("constraint", [{"choices": ["b"]}, {"pattern": "b"}])
def test_the_only_text_that_fits_is_not_certain_where_the_image_shows_another(constraint):
    alphabet = Alphabet("ab")
    found = Decoder(alphabet, **constraint)(spoken("a", alphabet, [(0, "b", 0.001)]))
    # One line in a hundred is expected to break its constraint.
    assert found.chars == ["b"] and found.confidence == pytest.approx(0.001 / (0.001 + 0.999 / 100), rel=0.01)
