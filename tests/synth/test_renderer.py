import io
import re
import shutil
from random import Random

import numpy as np
import pytest
from PIL import Image

from crnn import CrnnError
from crnn.alphabet import Alphabet
from crnn.data.sources import open_source
from crnn.files.alphabets import load_alphabet
from crnn.files.paths import package_folder
from crnn.synth.config import SynthConfig
from crnn.synth.fonts import find_fonts, label_font
from crnn.synth.output import render_samples, write_sheet
from crnn.synth.renderer import Renderer
from crnn.synth.styles import STYLES, Style
from crnn.synth.text import TextSampler
from crnn.synth.words import traditional_only
from crnn.training.settings import load_config

DEFAULT = load_alphabet("default")
LATIN_FONT = package_folder("matplotlib") / "mpl-data" / "fonts" / "ttf" / "DejaVuSans.ttf"

MORE_KINDS = (
    r"[a-z]_[a-z]",
    r"\dμ",
    r"m[²³]",
    r"[€£]\d",
    r"[Ⅰ-Ⅻ][级类型]",
    "[①-⑩]",
    r"[一-龥][A-Z]\w+ [A-Z]\w+[一-龥]",
)


def renderer(alphabet=DEFAULT, height=32, focus=(), **settings):
    return Renderer(SynthConfig(**{"fonts": ["bundled"]} | settings), alphabet, height, focus)


def texts(count=300, chars=DEFAULT.chars, focus=(), **settings):
    sampler = TextSampler(SynthConfig(**settings), chars, focus)
    return [sampler.draw(Random(seed)) for seed in range(count)]


@pytest.mark.parametrize(("height", "mode"), [(32, "L"), (32, "RGB"), (48, "L"), (64, "L")])
def test_every_style_gives_a_labelled_line(height, mode):
    made = renderer(height=height, vertical=0.2, traditional=0.2, blank=0.03)
    lines = [made.line(Random(seed), mode) for seed in range(400)]
    for image, text, centres in lines:
        assert image.mode == mode and 8 <= image.height <= 3 * height
        assert not DEFAULT.missing(text) and text == text.strip() and len(text) == len(centres) <= 40
    assert 0 < sum(not line.text for line in lines) < 40
    # Only a loose crop has more rows, which the normaliser trims.
    assert 0 < sum(line.image.height > height for line in lines) < 100


def test_centres_lie_on_their_characters():
    made = renderer(Alphabet("回 "), looks={"clean": 1}, patterns=["回 回 回"], vertical=0, blank=0)
    for seed in range(30):
        image, _, centres = made.line(Random(seed))
        spread = np.asarray(image).std(0)[(centres * image.width).astype(int)]
        assert spread[::2].min() > 2 * spread[1::2].max()


def test_a_button_encloses_its_text_and_a_condensed_line_is_narrower(monkeypatch):
    def lines(**style):
        monkeypatch.setitem(STYLES, "clean", Style(stretch=0, **style))
        made = renderer(Alphabet("回"), looks={"clean": 1}, patterns=["回回回回"], vertical=0, blank=0)
        return [made.line(Random(seed)) for seed in range(20)]

    def pitches(drawn):
        return [np.diff(line.centres).mean() * line.image.width / line.image.height for line in drawn]

    plain, buttons = lines(), lines(buttons=1)
    assert 0.45 < np.mean(pitches(lines(condensed=1))) / np.mean(pitches(plain)) < 0.7
    assert min(line.centres[0] for line in buttons) > np.mean([line.centres[0] for line in plain])


def test_a_character_that_no_font_has_is_never_drawn():
    made = renderer(Alphabet("ab中\U00030edd"), fonts=[str(LATIN_FONT)])
    assert made.undrawable == ["中", "\U00030edd"] and "no font has 2 characters" in made.describe()
    assert set("".join(made.line(Random(seed)).text for seed in range(100))) == {"a", "b"}


def test_the_bundled_fonts_draw_nearly_all_of_the_default_alphabet():
    assert len(renderer().undrawable) < 10


def test_lines_do_not_depend_on_the_workers():
    made = renderer()
    assert list(render_samples(made, 140, "a", workers=2)) == list(render_samples(made, 140, "a"))
    assert list(render_samples(made, 3, "a")) != list(render_samples(made, 3, "b"))


def test_everyday_words_are_common_but_do_not_swamp_a_small_alphabet():
    text = "".join(texts(3000))
    assert all(word in text for word in ("发票", "包邮"))
    assert "包邮" not in "".join(texts(3000, everyday=0))
    assert texts(chars="发票包") == texts(chars="发票包", everyday=0)


def test_text_is_varied_and_keeps_to_its_lengths():
    lines = texts(3000)
    assert {1, 40} <= set(map(len, lines)) and max(map(len, lines)) == 40
    for kind in (r"\d{4}年\d+月", r"\d\.\d\d", r"[a-z]+ [a-z]+", r"市.*路", r"（.+）", r"\w：", *MORE_KINDS):
        assert any(re.search(kind, line) for line in lines), kind
    assert all(3 <= len(line) <= 6 for line in texts(chars="0123456789", min_length=3, max_length=6))


def test_added_characters_turn_up_often():
    assert sum("龘" in line for line in texts(chars=[*DEFAULT.chars, "龘"], focus=["龘"])) > 15


def test_patterns_and_corpora_replace_the_built_in_text(tmp_path, caplog):
    plate = "[京沪][A-Z]·[A-Z0-9]{5}"
    assert all(re.fullmatch(plate, line) for line in texts(patterns=plate))
    (tmp_path / "corpus.txt").write_text("第一行\r\n\r\n第二☃行\r\n", encoding="gb18030")
    assert set(texts(corpus=str(tmp_path / "corpus.txt"))) == {"第一行", "第二", "行"}
    assert "☃" in caplog.text
    for pattern, message in (("[a-", "regular expression"), ("☃", "lack")):
        with pytest.raises(CrnnError, match=message):
            texts(patterns=pattern)


def test_bad_font_sources_are_named(tmp_path):
    with pytest.raises(CrnnError, match="holds no"):
        find_fonts([str(tmp_path)], 36)
    (tmp_path / "a.ttf").write_text("junk")
    with pytest.raises(CrnnError, match=r"cannot read .*a\.ttf"):
        find_fonts([str(tmp_path)], 36)


def test_a_font_is_opened_once_until_its_file_changes(tmp_path):
    file = shutil.copy(LATIN_FONT, tmp_path / "own.ttf")
    (font,) = find_fonts([str(file)], 36)
    assert find_fonts([str(tmp_path)], 36) == [font] and find_fonts([str(file)], 40)[0].em == 40
    file.unlink()
    shutil.copy(label_font(), file)
    assert find_fonts([str(file)], 36)[0].is_chinese and not font.is_chinese


def test_the_command_writes_a_database_or_a_sheet_and_overwrites_neither(cli, plain_lines, tmp_path):
    for name in ("db", "sheet.png"):
        assert cli("synth", tmp_path / name, "--count", 12, *plain_lines).status == 0
        assert cli("synth", tmp_path / name, "--count", 5, *plain_lines).status == 1
    assert cli("synth", tmp_path / "own", "--count", 1, "data.train=[{synth: {fonts: absent}}]").status == 1
    assert len(open_source(tmp_path / "db")) == 12
    assert Image.open(tmp_path / "sheet.png").width == 1400


def test_traditional_lines_are_labelled_as_drawn_where_the_alphabet_allows(tmp_path):
    (tmp_path / "corpus.txt").write_text("这里说的国语", encoding="utf-8")
    own = {"corpus": str(tmp_path / "corpus.txt"), "traditional": 1, "rare": 0, "blank": 0}

    def labels(made):
        return {made.line(Random(seed)).text for seed in range(20)}

    assert "這裡說的國語" in labels(renderer(load_alphabet("extended"), **own))
    assert labels(renderer(**own)) == {"这里说的国语"}
    assert labels(renderer(load_alphabet("extended"), patterns="国语", traditional=1, blank=0)) == {"国语"}


def test_simplified_lines_hold_no_traditional_character():
    assert traditional_only().isdisjoint("".join(texts(3000, load_alphabet("extended").chars, rare=0.5)))


def test_a_corpus_characters_join_an_auto_alphabet(cli, tmp_path):
    (tmp_path / "corpus.txt").write_text("臺灣の夜市\r\n", encoding="utf-8")
    own = [f"synth.corpus={tmp_path / 'corpus.txt'}", "synth.fonts=bundled", "synth.blank=0"]
    assert not load_config(None, [*own, "data.train=synth"]).alphabet_for([]).missing("臺灣の")
    assert load_config(None, [*own, "data.train=a.lmdb"]).alphabet_for([]) == DEFAULT
    cli("synth", tmp_path / "db", "--count", 1, *own, "synth.traditional=0")
    assert open_source(tmp_path / "db").label(0) == "臺灣の夜市"


def test_displays_show_figures_and_the_users_patterns():
    made = renderer(looks={"display": 1}, blank=0)
    assert all(re.fullmatch(r"[-\w.:/ ]+", made.line(Random(seed)).text, re.ASCII) for seed in range(100))
    assert renderer(looks={"display": 1}, blank=0, patterns="水表").line(Random(0)).text == "水表"


@pytest.mark.parametrize("size", [(1, 1), (3, 900), (2000, 40)])
def test_photographs_of_any_size_lie_behind_the_text(tmp_path, size):
    Image.new("RGB", size, "lime").save(tmp_path / "grass.png")
    plain, backed = (renderer(looks={"video": 1}, backgrounds=each) for each in ([], [str(tmp_path)]))

    def green_lines(made):
        lines = (np.asarray(made.line(Random(seed), "RGB").image, int) for seed in range(60))
        return sum(np.median(line[..., 1] - line[..., ::2].max(2)) > 60 for line in lines)

    assert green_lines(backed) > green_lines(plain) + 5


def test_a_bad_background_is_named(tmp_path):
    (tmp_path / "a.jpg").write_text("junk")
    with pytest.raises(CrnnError, match=r"synth\.backgrounds: .*a\.jpg"):
        renderer(backgrounds=str(tmp_path))


def test_the_sheet_shows_each_lines_label(tmp_path):
    file = io.BytesIO()
    Image.new("L", (64, 32)).save(file, "PNG")
    for label in ("", "标签"):
        write_sheet(tmp_path / "sheet.png", [(file.getvalue(), label)])
        assert (np.asarray(Image.open(tmp_path / "sheet.png"))[32:].max() > 200) == bool(label)


def test_misprints_change_one_character_of_a_text_and_none_of_a_pattern(tmp_path):
    (tmp_path / "corpus.txt").write_text("土地大人", encoding="utf-8")

    def labels(**source):
        made = renderer(Alphabet("土士地他大太人入"), misprints=1, blank=0, traditional=0, **source)
        return {made.line(Random(seed)).text for seed in range(20)}

    misprinted = labels(corpus=str(tmp_path / "corpus.txt"))
    assert {sum(map(str.__ne__, text, "土地大人")) for text in misprinted} == {1}
    assert labels(patterns="土地大人") == {"土地大人"}


def test_only_texts_that_fit_and_that_the_fonts_can_show_are_drawable():
    made = renderer(Alphabet("ab中"), fonts=[str(LATIN_FONT)], max_length=3)
    assert made.drawable(["ab", "a中", "abab", "ac", "ab", "bab"]) == ["ab", "bab"]
