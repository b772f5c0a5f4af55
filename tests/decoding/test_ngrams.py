import re
from collections import Counter
from random import Random

import pytest

from crnn.decoding import ngrams
from crnn.decoding.language_model import LanguageModel
from crnn.decoding.ngrams import Ngrams, builtin_grams, count_grams
from crnn.files.text import lines_of
from crnn.models.description import Decoding
from crnn.synth.words import everyday_topics


def plainly_counted(lines):
    runs = [run for line in set(lines) for run in re.findall("[国中文𠀀]+", line.replace("國", "国"))]
    return Counter(
        run[i : i + size] for run in runs for size in (1, 2, 3) for i in range(len(run) - size + 1)
    )


def drawn_lines(rng):
    return ["".join(rng.choices("国國中文𠀀a，", k=rng.randrange(9))) for _ in range(rng.randrange(40))]


@pytest.mark.parametrize("most", [10, 1000])
def test_counting_in_batches_keeps_the_commonest_grams_with_their_counts(monkeypatch, most):
    monkeypatch.setattr(ngrams, "_LINES", 8)
    monkeypatch.setattr(ngrams, "_CHARACTERS", 5)
    monkeypatch.setattr(ngrams, "MAX_GRAMS", most)
    rng = Random(0)
    for _ in range(15):
        lines, already = drawn_lines(rng), plainly_counted(drawn_lines(rng)[:5])
        counts, expected = count_grams(lines, already), plainly_counted(lines) + already
        assert counts.items() <= expected.items()
        assert sorted(counts.values(), reverse=True) == [count for _, count in expected.most_common(most)]
        assert all(gram[:-1] in counts for gram in counts if len(gram) > 1)


def test_the_trie_gives_each_grams_figures():
    counts = plainly_counted(drawn_lines(Random(0)))
    grams = Ngrams.of(counts)
    for gram, count in counts.items():
        followers = [each for longer, each in counts.items() if longer[:-1] == gram]
        assert grams.figures(grams.row_of(gram)) == (count, sum(followers), len(followers))
    assert grams.row_of("雪中") is None


def test_the_builtin_counts_have_the_everyday_words():
    """After a change to the word lists, run tools/build_ngrams.py."""
    grams, words = builtin_grams(), " ".join(word for topic in everyday_topics() for word in topic)
    for gram, count in Counter(re.findall("[一-鿿]{2,3}", words)).items():
        assert grams.count(grams.row_of(gram)) >= 100 * count, gram


def test_no_factor_is_over_the_bound_that_the_search_prunes_by():
    lm = LanguageModel(Decoding(0.9, count_grams(["𠀀文" * 9999], {})))
    assert 0.99 * lm.most_factor < lm.factor("文", "𠀀") <= lm.most_factor


def test_no_line_is_cut_or_lost_in_a_long_text():
    lines = [f"第{number}行" for number in range(100_000)]
    assert list(filter(None, lines_of("\n".join(lines)))) == lines
