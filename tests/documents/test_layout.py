"""The layout step alone, on boxes as rough as a detector's."""

import numpy as np
import pytest

from crnn.documents.bands import Band
from crnn.documents.ink import Rules
from crnn.documents.layout import lay_out
from crnn.documents.wording import joined
from tools.page_layouts import KINDS, sheet_of, whole_and_in_order

PROSE = "每位读者可以借十本，期限是三十天"


def laid_out(lines, rules=(), leaders=(), order="auto", turn=1, roughness=0):
    """Lines are text, left, middle, width and size. They are shuffled, and the page is turned."""
    rng = np.random.default_rng(0)
    lines = [lines[index] for index in rng.permutation(len(lines))]
    bands = []
    for _, left, middle, width, size in lines:
        start, end, shift, growth = rng.normal(0, roughness * size, 4)
        ends = np.array([left + start - size / 10, left + width + end + size / 10])
        bands.append(Band((ends + 1j * (middle + shift / 2)) * turn, 1.15 * size + growth))
    segments = [
        [(complex(*rule[:2]), complex(*rule[2:])) for rule in rules],
        [(complex(left, y), complex(right, y)) for left, right, y in leaders],
    ]
    marks = Rules(*(np.reshape(each, (-1, 2)) * complex(turn) for each in segments))
    passages = lay_out(bands, [line[0] for line in lines], marks, order)
    assert sorted(line for passage in passages for line in passage.lines) == list(range(len(lines)))
    return [passage.text for passage in passages]


def column(texts, left, top=0, pitch=34):
    return [(text, left, top + pitch * at, 20 * len(text), 20) for at, text in enumerate(texts)]


@pytest.mark.parametrize("kind", KINDS)
def test_paragraphs_are_whole_and_in_order(kind):
    right = total = 0
    for seed in range(100, 112):
        sheet = sheet_of(kind, seed)
        found = laid_out(sheet.lines, sheet.rules, sheet.leaders, turn=np.exp(1j * seed), roughness=0.06)
        right, total = right + whole_and_in_order(sheet.paragraphs, found), total + len(sheet.paragraphs)
    assert right / total > 0.9


def test_no_line_is_lost_or_repeated_in_a_jumble():
    rng = np.random.default_rng(0)
    for _ in range(100):
        places = rng.integers((0, 0, 5, 8), (400, 300, 300, 40), (rng.integers(1, 40), 4))
        lines = [(str(rng.choice([PROSE, "A. 1", "完。", " "])), *place) for place in places]
        rules = [(x, y, x + 200, y) for x, y in rng.integers(0, 300, (rng.integers(4), 2))]
        assert laid_out(lines, rules, order=rng.choice(["auto", "rows", "columns"]))


@pytest.mark.parametrize("size", [20, 22, 23])
def test_lists_of_six_characters_go_by_columns_however_loose_the_boxes(size):
    left = ["统计借阅规则", "购买实验材料", "检查年度计划"]
    right = ["整理会议记录", "介绍培训课程", "公布维修方案"]
    lines = [(*line[:4], size) for line in column(left, 0) + column(right, 300)]
    assert laid_out(lines) == left + right


def test_order_overrides_the_layout():
    prose = column([PROSE] * 3, 0) + column([PROSE[::-1]] * 3, 400)
    assert laid_out(prose, order="rows") == [PROSE, PROSE[::-1]] * 3
    table = column(["苹果", "梨", "桃"], 0) + column(["12", "7", "30"], 200)
    rules = [(0, y, 300, y) for y in (17, 51)]
    assert laid_out(table, rules) == laid_out(table) == ["苹果", "12", "梨", "7", "桃", "30"]
    assert laid_out(table, rules, order="columns") == ["苹果", "梨", "桃", "12", "7", "30"]


def test_a_paragraph_goes_on_in_the_next_column_but_verse_does_not_run_on():
    assert laid_out(column([PROSE] * 2, 0) + column([PROSE, "为止。"], 400)) == [PROSE * 3 + "为止。"]
    first, second = ["白日依山尽，", "黄河入海流。"] * 2, ["欲穷千里目，", "更上一层楼。"] * 2
    assert laid_out(column(first, 0) + column(second, 250)) == first + second


def test_a_line_that_the_detector_broke_is_one_again():
    pieces = [(PROSE[:10], 0, 34, 190, 20), (PROSE[10:], 200, 34, 120, 20)]
    assert laid_out([*column([PROSE], 0), *pieces, *column(["为止。"], 0, 68)]) == [PROSE * 2 + "为止。"]


@pytest.mark.parametrize(
    ("first", "second", "whole"),
    [
        ("图书", "馆", "图书馆"),
        ("open", "hours", "open hours"),
        ("hours.", "Then", "hours. Then"),
        ("使用", "Linux", "使用Linux"),
        ("他说：“", "好", "他说：“好"),
        ("inter-", "national", "international"),
        ("PP-", "OCR", "PP-OCR"),
    ],
)
def test_lines_join(first, second, whole):
    assert joined(first, second) == whole
