import io
import itertools
import os
from pathlib import Path
from random import Random

import numpy as np
import pytest
import torch
from PIL import Image, ImageOps, ImageSequence

from crnn import CrnnError, Recognizer
from crnn.alphabet import Alphabet
from crnn.files.alphabets import load_alphabet
from crnn.models.checkpoint import save_checkpoint
from crnn.models.description import Description, NetworkSpec
from crnn.preprocess import Preprocess
from crnn.synth.config import SynthConfig
from crnn.synth.renderer import Renderer
from tests.drawing import typed


def test_every_kind_of_input_reads_alike(recognizer, tmp_path):
    image, file = typed("发票号码2020"), io.BytesIO()
    image.save(tmp_path / "a.png")
    image.save(file, "PNG")
    inputs = [
        image,
        tmp_path / "a.png",
        str(tmp_path / "*.png"),
        tmp_path,
        file.getvalue(),
        np.array(image.convert("RGB")),
    ]
    assert [reading.text for reading in recognizer.read(inputs)] == ["发票号码2020"] * 6
    assert [recognizer.read(one)[0].text for one in inputs] == ["发票号码2020"] * 6


def test_a_line_reads_the_same_alone_as_in_any_batch(recognizer):
    renderer = Renderer(SynthConfig(fonts=["bundled"]), load_alphabet("default"), 32)
    images = [renderer.line(Random(seed)).image for seed in range(120)]
    together = recognizer.read(images)
    assert [each.text for each in together] == [recognizer.read([image])[0].text for image in images]


def test_characters_are_located_in_the_images_pixels(recognizer):
    text = "中华人民共和国居民身份证"
    (reading,) = recognizer.read([typed(text)])
    assert reading.text == text and reading.confidence > 0.8
    for place, char in enumerate(reading.chars):
        assert abs(char.left - (4 + 40 * place)) < 20 and abs(char.right - (44 + 40 * place)) < 20


def test_a_line_of_200_characters_is_read_whole(recognizer):
    text = "今天上午我们在北京参加了一个关于城市交通发展的会议" * 8
    assert recognizer.read([typed(text)])[0].text == text


def test_allow_limits_the_characters(recognizer):
    assert recognizer.read([typed("总计1850元")], allow="0123456789")[0].text == "1850"
    assert recognizer.read([typed("新鲜水果每斤990元")], allow="0123456789")[0].text == "990"
    with pytest.raises(CrnnError, match="does not know: ☃"):
        recognizer.read([typed("1")], allow="1☃")


def test_blank_images_read_as_empty(recognizer):
    grain = np.random.default_rng(0).normal(220, 4, (40, 200)).astype(np.uint8)
    images = [Image.new("L", (200, 32), 255), Image.new("RGB", (1, 1)), grain]
    assert [reading.text for reading in recognizer.read(images)] == ["", "", ""]


def test_a_column_is_read_from_the_top_and_a_narrow_digit_is_not_a_column(recognizer):
    column, digit = recognizer.read([typed("\n".join("欢迎光临")), typed("1", margin=3)])
    assert (column.text, column.vertical, column.several_lines) == ("欢迎光临", True, False)
    assert [char.top for char in column.chars] == sorted({char.top for char in column.chars})
    assert (digit.text, digit.vertical) == ("1", False)


MISREAD = pytest.mark.xfail(strict=True, reason="the model card lists it among what the weights cannot read")


@pytest.mark.parametrize("text", ["一路平安", "二手市场", "安全第一", "一心一意", "独一无二"])
def test_a_column_may_start_or_end_with_a_flat_character(recognizer, text):
    assert recognizer.read([typed("\n".join(text))])[0].text == text


@pytest.mark.parametrize("char", [*"80B日目昌出圭", pytest.param("吕", marks=MISREAD)])
def test_one_tall_character_is_not_cut_in_two(recognizer, char):
    image = typed(char)
    assert recognizer.read(image.resize((image.height * 3 // 5, image.height)))[0].text == char


@pytest.mark.parametrize("text", ["大小", "天天", "出口", "人口", "山山"])
def test_a_column_of_two_is_not_one_tall_character(recognizer, text):
    assert recognizer.read(typed("\n".join(text)))[0].text == text


def test_several_lines_get_a_warning_and_single_ones_do_not(cli, recognizer, tmp_path):
    typed("第一行是这样的文字\n第二行也有一些文字").save(tmp_path / "two.png")
    assert "two.png looks like several lines" in cli("demo", tmp_path / "two.png").err
    singles = [typed(text) for text in ("二三二三二三", "吕品昌吕品昌", "Hello, world", "=====")]
    assert not any(reading.several_lines for reading in recognizer.read(singles))


def test_results_stream_from_an_endless_source_with_errors_in_place(recognizer):
    results = list(itertools.islice(recognizer.stream(itertools.cycle([typed("好"), b"junk"])), 4))
    assert [result.text for result in results[::2]] == ["好", "好"]
    assert all(isinstance(result, CrnnError) for result in results[1::2])
    with pytest.raises(CrnnError, match=r"absent\.png"):
        recognizer.read([Path("absent.png")])


def test_one_image_in_any_wrapping_gives_one_reading(recognizer, tmp_path):
    image, buffer = typed("发票号码").convert("RGB"), io.BytesIO()
    image.save(buffer, "PNG")
    image.save(tmp_path / "a.avif")
    planes = np.asarray(image).transpose(2, 0, 1)
    tensor = torch.tensor(planes / 255, requires_grad=True)
    overshooting = torch.nn.functional.interpolate(tensor[None], scale_factor=0.7, mode="bicubic")[0]
    assert overshooting.max() > 1
    with_alpha = np.asarray(image.convert("RGBA")).transpose(2, 0, 1)
    with (tmp_path / "a.avif").open("rb") as file:
        for one in (
            planes,
            with_alpha,
            tensor.bfloat16(),
            overshooting,
            buffer,
            bytearray(buffer.getvalue()),
            file,
            tmp_path,
        ):
            assert [reading.text for reading in recognizer.read(one)] == ["发票号码"]
    assert len(recognizer.read(tensor.expand(2, -1, -1, -1))) == len(recognizer.read(planes[:2])) == 2
    with pytest.raises(CrnnError, match="is None"):
        recognizer.read(None)


def test_text_that_differs_in_hue_alone_is_read(recognizer):
    image = ImageOps.colorize(typed("红字绿底"), (255, 0, 0), (0, 130, 0))
    assert np.ptp(np.asarray(image.convert("L"))) <= 3
    (reading,) = recognizer.read(image)
    assert reading.text == "红字绿底" and reading.several_lines is False


def test_what_is_not_read_gets_a_warning(cli, tmp_path):
    typed("第一页").save(tmp_path / "fax.tif", save_all=True, append_images=[typed("第二页")])
    (tmp_path / "phone.heic").write_bytes(b"junk")
    result = cli("demo", tmp_path)
    assert (
        result.out.endswith("第一页\n") and "fax.tif has 2 pages" in result.err and "phone.heic" in result.err
    )


def test_a_name_with_brackets_is_expanded_once(cli, tmp_path):
    typed("方括号").save(tmp_path / "a[1].png")
    assert cli("demo", tmp_path).out.endswith("a[1].png\t方括号\n")


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_it_reads_in_a_forked_child_and_under_the_hosts_settings(spawn):
    script = """
import multiprocessing, torch
from crnn import Recognizer
torch.backends.fp32_precision = "tf32"
torch.set_default_dtype(torch.float64)
recognizers = [Recognizer.load(name, device="cpu") for name in ("pretrained", "crnn/assets/pretrained.pt")]
def read(file):
    with torch.autocast("cpu"):
        return " ".join({recognizer.read(file)[0].text for recognizer in recognizers})
with (read("data/demo.png") and multiprocessing.get_context("fork").Pool(1)) as pool:
    print(pool.apply_async(read, ["data/demo.png"]).get(60))
"""
    out, err = spawn("-X", "utf8", "-c", script, env={"OMP_NUM_THREADS": "2"}).communicate()
    assert out == "欢迎使用中文文字识别\n", err


def test_a_pattern_or_a_list_decides_and_what_fits_neither_gets_little_confidence(recognizer):
    images = [typed("京A·12O45"), typed("今天天气很好"), Image.new("L", (99, 32))]
    for constraint in ({"pattern": r"[京沪][A-Z]·\d{5}"}, {"choices": ["京A·12045", "沪B·77777"]}):
        plate, prose, blank = recognizer.read(images, **constraint)
        assert plate.text == "".join(char.char for char in plate.chars) == "京A·12045"
        assert prose.confidence < 0.01 and (blank.text, blank.confidence) == ("", 0)


def test_the_decoding_flags_reach_demo_and_eval(cli, tmp_path):
    typed("12O5").save(tmp_path / "a.png")
    (tmp_path / "list.tsv").write_text("a.png\t1205\n")
    (tmp_path / "choices.txt").write_text("1205\r\n1111\r\n")
    for flags in (["--pattern", r"\d{4}"], ["--choices", tmp_path / "choices.txt"]):
        assert cli("eval", tmp_path / "list.tsv", "--json", *flags).json()[0]["accuracy"] == 1
        (row,) = cli("demo", tmp_path / "a.png", "--json", "--alternatives", 2, *flags).json()
        assert row["alternatives"][0] == {"text": "1205", "confidence": row["confidence"]}
        assert len(row["alternatives"]) == 2
    result = cli("demo", tmp_path / "a.png", "--allow", "A-Z")
    assert "--pattern [A-Z]+" in result.err and set(result.out.strip()) <= set("A-Z")


def test_the_bundled_model_reads_with_the_language_model_unless_told_not_to(cli, tmp_path):
    images = [typed("特级初榨橄榄油和土壤改良剂").resize((round(13.3 * size), size)) for size in range(9, 18)]
    default, builtin, greedy = (Recognizer.load(lm=lm).read(images) for lm in (None, "builtin", "none"))
    assert default == builtin != greedy
    for place, image in enumerate(images):
        image.save(tmp_path / f"{place}.png")
    rows = cli("demo", tmp_path, "--json", "--lm", "none").json()
    assert [row["confidence"] for row in rows] == [round(reading.confidence, 5) for reading in greedy]


def test_an_iterator_may_reuse_or_close_what_it_yields(recognizer, tmp_path):
    texts = ["第一页", "第二页", "第三页"]
    first, *rest = pages = [typed(text).resize((130, 50)) for text in texts]
    first.save(tmp_path / "a.tif", save_all=True, append_images=rest)

    def frames(buffer):
        for page in pages:
            buffer[:] = page
            yield buffer

    with Image.open(tmp_path / "a.tif") as tiff:
        for images in (ImageSequence.Iterator(tiff), frames(np.zeros((50, 130), np.uint8))):
            assert [reading.text for reading in recognizer.read(images)] == texts


def test_a_network_that_sees_padding_reads_a_line_the_same_in_any_batch(tmp_path):
    torch.manual_seed(0)
    spec = NetworkSpec("classic", 32, (8,) * 7, 8)
    model = Description(spec, Alphabet("ab"), Preprocess(32, mean=0.5, std=0.5))
    save_checkpoint(tmp_path / "classic.pt", model, spec.build(3).state_dict())
    classic = Recognizer.load(tmp_path / "classic.pt", second_look=False)
    images = [typed("发票号码").resize((width, 32)) for width in (100, 108, 120)]
    assert [each.confidence for each in classic.read(images)] == [
        classic.read(image)[0].confidence for image in images
    ]


def test_the_boxes_of_a_fax_are_in_its_own_oblong_pixels(recognizer, tmp_path):
    line = typed("发票号码")
    line.resize((line.width, line.height // 2)).save(tmp_path / "fax.tif", dpi=(204, 102))
    (reading,) = recognizer.read(tmp_path / "fax.tif")
    assert reading.text == "发票号码"
    assert all(line.height / 3 < char.bottom <= line.height // 2 for char in reading.chars)
