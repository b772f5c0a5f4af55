"""Seeded pages of many layouts, each with its paragraphs in reading order."""

import re
from dataclasses import dataclass, field
from functools import cache
from random import Random

import numpy as np
from PIL import Image, ImageDraw, ImageFilter, ImageFont
from rapidfuzz.distance import Levenshtein

from crnn.files.paths import package_folder

_WHEN = "今天上午 下周一 月底以前 每个季度 去年秋天 放假期间 三年来 会后 目前"
_WHO = "学校 医院 市图书馆 运输公司 研究小组 居民委员会 各部门 工程师们 博物馆 志愿者"
_DOES = "检查 整理 更换 登记 购买 统计 讨论 公布 修订 介绍"
_WHAT = "消防设备 会议记录 仓库里的货物 年度计划 实验材料 借阅规则 旧桥的图纸 账目 培训课程 道路维修方案"
_ENGLISH = (
    "the a of and to in for with that each library report river morning committee measured several "
    "bridges during winter people found older records were kept under careful review before "
    "anyone asked about water levels along northern roads"
)
_ON_A_FORM = "姓名 单位 联系电话 通讯地址 申请日期 项目名称 负责人 经费来源"


@cache
def font(name: str, size: int) -> ImageFont.FreeTypeFont:
    return ImageFont.truetype(package_folder("pylopdf_fonts_zh_cn") / f"Noto{name}SC-Regular.otf", size)


@dataclass
class Sheet:
    """`lines` are text, left, middle, width and size. `rules` and `pictures` are rectangles."""

    rng: Random
    width: int = 1300
    height: int = 1700
    is_english: bool = False
    is_vertical: bool = False
    paragraphs: list[str] = field(default_factory=list)
    lines: list[tuple[str, float, float, float, int]] = field(default_factory=list)
    rules: list[tuple[float, float, float, float]] = field(default_factory=list)
    pictures: list[tuple[float, float, float, float]] = field(default_factory=list)
    leaders: list[tuple[float, float, float]] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.font, self.size = self.rng.choice(["Sans", "Serif"]), self.rng.randint(21, 29)
        self.leading = self.rng.uniform(1.3, 1.9)
        self.indent, self.spacing = self.rng.choice([(2, 0), (2, 0), (2, 0.5), (0, 0.7), (0, 1.2)])
        self.left, self.right, self.y = 90.0, self.width - 90.0, 130.0

    def phrase(self, parts: int = 2) -> str:
        if self.is_english:
            return " ".join(self.rng.choices(_ENGLISH.split(), k=parts + 1)).capitalize()
        return "".join(self.rng.choice(words.split()) for words in (_WHEN, _WHO, _DOES, _WHAT)[-parts:])

    def prose(self, least: int = 1, most: int = 4) -> str:
        def sentence() -> str:
            clauses = [self.phrase(self.rng.randint(2, 4)) for _ in range(self.rng.randint(2, 3))]
            return ", ".join(clauses).capitalize() + ". " if self.is_english else "，".join(clauses) + "。"

        return "".join(sentence() for _ in range(self.rng.randint(least, most))).strip()

    def measure(self, text: str, size: int) -> float:
        return font(self.font, size).getlength(text)

    def wrap(self, text: str, width: float, size: int, first: float = 0) -> list[str]:
        rows = [""]
        for word in re.findall(r"[!-~]+ ?|.[，。]?", text):
            if rows[-1] and self.measure(rows[-1] + word.strip(), size) > width - first * (len(rows) == 1):
                rows.append("")
            rows[-1] += word
        return [row.strip() for row in rows]

    def line(self, text: str, x: float, y: float, size: int) -> None:
        self.lines.append((text, x, y + size / 2, self.measure(text, size), size))

    def put(
        self,
        text: str,
        x: float,
        y: float,
        width: float,
        size: int = 0,
        first: float = 0,
        align: float = 0,
        leading: float = 0,
    ) -> float:
        """One paragraph. Returns where the next row would start."""
        size = size or self.size
        self.paragraphs.append(text)
        for at, row in enumerate(self.wrap(text, width, size, first)):
            self.line(row, x + first * (at == 0) + align * (width - self.measure(row, size)), y, size)
            y += size * (leading or self.leading)
        return y

    def title(self) -> None:
        size, align = round(self.size * self.rng.uniform(1.3, 1.9)), self.rng.choice([0, 0.5])
        self.y = (
            self.put(self.phrase(3), self.left, self.y, self.right - self.left, size, align=align)
            + self.size / 2
        )

    def body(self, count: int, x: float = 0, width: float = 0) -> None:
        for _ in range(count):
            self.y = self.put(
                self.prose(),
                x or self.left,
                self.y,
                width or self.right - self.left,
                first=self.indent * self.size,
            )
            self.y += self.spacing * self.size

    def columns(self, count: int, height: float) -> None:
        """Text that flows from each column into the next, among headings and pictures with captions."""
        rng, size, gutter = self.rng, self.size, self.size * self.rng.uniform(1.4, 3)
        width = (self.right - self.left + gutter) / count - gutter
        starts, y, end = [self.left + at * (width + gutter) for at in range(count)], self.y, self.y + height
        if rng.random() < 0.25:
            self.rules += [(x - gutter / 2, y, x - gutter / 2, end) for x in starts[1:]]
        while len(starts) > 1 or y < end - 5 * size:
            if y + 12 * size < end and rng.random() < 0.15:
                self.pictures.append((starts[0], y, starts[0] + width, y + 6 * size))
                y = (
                    self.put(
                        "图" * (not self.is_english) + self.phrase(1),
                        starts[0],
                        y + 6.6 * size,
                        width,
                        round(0.85 * size),
                        align=0.5,
                    )
                    + size
                )
            elif y + 6 * size < end and rng.random() < 0.25:
                y = self.put(
                    self.phrase(1), starts[0], y + size / 2, width, round(size * rng.uniform(1, 1.2))
                )
            self.paragraphs.append(text := self.prose(1, 2 if count > 2 else 4))
            for at, row in enumerate(self.wrap(text, width, size, self.indent * size)):
                if y > end and len(starts) > 1:
                    starts, y = starts[1:], self.y
                self.line(row, starts[0] + self.indent * size * (at == 0), y, size)
                y += size * self.leading
            y += self.spacing * size
        self.y = max(y, end + 2 * size) + size

    def table(self, rows: list[list[str]], shares: list[float], ruling: str) -> None:
        edges = self.left + np.append(0, np.cumsum(shares)) / sum(shares) * (self.right - self.left)
        top, pad, align = self.y, self.size * self.rng.uniform(0.4, 0.7), self.rng.choice([0, 0, 0.5])
        for at, row in enumerate(rows):
            if ruling in ("grid", "rows") or (ruling == "three" and at < 2):
                self.rules.append((self.left, self.y, self.right, self.y))
            cells = zip(row, edges, np.diff(edges), strict=False)
            ends = [
                self.put(text, x + pad, self.y + pad, width - 2 * pad, align=align, leading=1.3)
                for text, x, width in cells
                if text
            ]
            self.y = max(ends) + pad - 0.3 * self.size
        self.rules += [(self.left, self.y, self.right, self.y)] * (ruling != "none")
        self.rules += [(x, top, x, self.y) for x in edges if ruling == "grid"]
        self.y += 1.5 * self.size

    def image(self) -> Image.Image:
        """As a scan: soft, grainy, and often a little skewed or turned."""
        page = Image.new(
            "L", (self.width, max(self.height, round(max(line[2] for line in self.lines)) + 90)), 250
        )
        if self.is_vertical:
            page = page.transpose(Image.Transpose.TRANSPOSE)
        draw, grain = ImageDraw.Draw(page), np.random.default_rng(self.rng.getrandbits(32))
        for left, top, right, bottom in self.pictures:
            blobs = Image.fromarray(grain.integers(60, 220, (5, 8), np.uint8))
            page.paste(blobs.resize((round(right - left), round(bottom - top))), (round(left), round(top)))
        for rule in self.rules:
            draw.line(rule, 60, 2)
        for left, right, y in self.leaders:
            for x in np.arange(left, right, self.size / 3):
                draw.ellipse((x - 1, y - 1, x + 1, y + 1), 20)
        for text, x, y, _, size in self.lines:
            if not self.is_vertical:
                draw.text((x, y), text, 20, font(self.font, size), "lm")
            for at, char in enumerate(text if self.is_vertical else ""):
                shift = 0.55 * size * (char in "，。")
                draw.text(
                    (page.width - y + shift, x + (at + 0.5) * size - shift),
                    char,
                    20,
                    font(self.font, size),
                    "mm",
                )
        degrees = self.rng.choice([0, 0, self.rng.uniform(-3, 3)]) + self.rng.choice([0] * 9 + [90, 180, 270])
        page = page.rotate(degrees, Image.Resampling.BICUBIC, True, fillcolor=250).filter(
            ImageFilter.GaussianBlur(0.5)
        )
        return Image.fromarray(
            (np.asarray(page) + grain.normal(0, 3, page.size[::-1])).clip(0, 255).astype(np.uint8)
        )


def article(sheet: Sheet) -> None:
    sheet.title()
    sheet.body(3)
    sheet.y = sheet.put(sheet.phrase(), sheet.left, sheet.y + sheet.size / 2, 900)
    for number in range(1, 4):
        hang = 1.2 * sheet.size
        sheet.y = sheet.put(
            f"{number}. {sheet.prose(1, 2)}",
            sheet.left + hang,
            sheet.y,
            sheet.right - sheet.left - hang,
            first=-hang,
        )
    sheet.y += sheet.spacing * sheet.size
    sheet.body(2)


def columns(sheet: Sheet) -> None:
    has_margins = sheet.rng.random() < 0.6
    if has_margins:
        sheet.put(sheet.phrase(), sheet.left, 40, 500, 19)
        sheet.put(sheet.phrase(1), sheet.right - 400, 40, 400, 19, align=1)
    sheet.title()
    sheet.body(sheet.rng.randint(0, 1))
    sheet.y += sheet.size
    sheet.columns(sheet.rng.choice([2, 2, 3]), 900)
    if has_margins:
        sheet.put(
            str(sheet.rng.randint(1, 99)),
            sheet.left,
            sheet.y + 50,
            sheet.right - sheet.left,
            align=sheet.rng.choice([0, 0.5, 1]),
        )


def newspaper(sheet: Sheet) -> None:
    for count in sheet.rng.sample([3, 4, 5] if not sheet.is_english else [2, 3], 2):
        sheet.title()
        sheet.columns(count, 450)
        if sheet.rng.random() < 0.5:
            sheet.rules.append((sheet.left, sheet.y - sheet.size / 2, sheet.right, sheet.y - sheet.size / 2))
        sheet.y += sheet.size / 2


def sidebar(sheet: Sheet) -> None:
    rng, width = sheet.rng, sheet.rng.uniform(230, 320)
    sheet.title()
    top, is_left, is_list = sheet.y, rng.random() < 0.5, rng.random() < 0.5

    def side() -> None:
        x, size = sheet.left if is_left else sheet.right - width, round(sheet.size * rng.uniform(0.8, 1))
        y = start = top + rng.choice([0, 0, 150])
        for _ in range(rng.randint(4, 8) if is_list else 2):
            y = (
                sheet.put(sheet.phrase(1), x, y, width, size)
                if is_list
                else sheet.put(sheet.prose(1, 1), x, y, width, size) + size
            )
        if rng.random() < 0.5:
            left, right, start = x - 15, x + width + 15, start - 15
            sheet.rules += [
                (left, start, right, start),
                (left, y, right, y),
                (left, start, left, y),
                (right, start, right, y),
            ]

    def main() -> None:
        sheet.body(6, sheet.left + (width + 60) * is_left, sheet.right - sheet.left - width - 60)

    for part in (side, main) if is_left else (main, side):
        part()


def table(sheet: Sheet) -> None:
    rng, ruling = sheet.rng, sheet.rng.choice(["grid", "grid", "rows", "three", "none"])
    makers = [
        (1.2, lambda: str(rng.randint(1, 12))),
        (2, lambda: f"{rng.uniform(1, 999):.2f}"),
        (3, lambda: f"2026-{rng.randint(1, 12):02}-{rng.randint(1, 28):02}"),
        (3, lambda: sheet.phrase(1)),
        (4, lambda: sheet.phrase(rng.randint(2, 4) if ruling in ("grid", "rows") else 1)),
    ]
    chosen = rng.sample(makers, rng.randint(3, 5))
    sheet.body(1)
    sheet.y = sheet.put(
        "表" * (not sheet.is_english) + sheet.phrase(),
        sheet.left,
        sheet.y + sheet.size,
        sheet.right - sheet.left,
        align=0.5,
    )
    rows = [
        [make() if at == 0 or rng.random() < 0.95 else "" for at, (_, make) in enumerate(chosen)]
        for _ in range(rng.randint(4, 7))
    ]
    sheet.table(rows, [share for share, _ in chosen], ruling)
    sheet.body(2)


def form(sheet: Sheet) -> None:
    rng, labels = sheet.rng, sheet.rng.sample(_ON_A_FORM.split(), 8)
    sheet.title()
    values = [
        rng.choice([rng.choice(_WHO.split()), sheet.phrase(1), str(rng.randint(10**5, 10**9))])
        for _ in labels
    ]
    if rng.random() < 0.5:
        fields = [f"{label}：{value}" for label, value in zip(labels, values, strict=True)]
        sheet.table([fields[at : at + 2] for at in range(0, 8, 2)], [1, 1], "none")
    else:
        sheet.table(
            [[labels[at], values[at], labels[at + 1], values[at + 1]] for at in range(0, 8, 2)],
            [1, 2, 1, 2],
            rng.choice(["grid", "none"]),
        )
    sheet.table(
        [[label, sheet.prose(1, 3)] for label in ("申请理由", "主要内容", "备注")],
        [1, 5],
        rng.choice(["grid", "none"]),
    )


def chat(sheet: Sheet) -> None:
    sheet.width, sheet.height, sheet.right = 750, sheet.rng.choice([1400, 4000]), 660
    while sheet.y < sheet.height - 250:
        text, width = sheet.rng.choice([sheet.phrase(1), sheet.phrase(2), sheet.prose(1, 1)]), 440
        used = max(sheet.measure(row, sheet.size) for row in sheet.wrap(text, width, sheet.size))
        sheet.y = (
            sheet.put(text, sheet.rng.choice([sheet.left, sheet.right - used]), sheet.y, width, leading=1.35)
            + 2 * sheet.size
        )


def exam(sheet: Sheet) -> None:
    sheet.title()
    for number in range(1, 6):
        sheet.y = sheet.put(f"{number}. {sheet.prose(1, 2)}", sheet.left, sheet.y, sheet.right - sheet.left)
        across = sheet.rng.choice([1, 2, 2] + [4] * (not sheet.is_english))
        step = (sheet.right - sheet.left - 40) / across
        for at, letter in enumerate("ABCD"):
            y = sheet.put(
                f"{letter}. {sheet.phrase(1 if across == 4 else 2)}",
                sheet.left + 40 + at % across * step,
                sheet.y,
                step,
            )
            sheet.y = y if (at + 1) % across == 0 else sheet.y
        sheet.y += sheet.spacing * sheet.size


def contents(sheet: Sheet) -> None:
    sheet.title()
    count, top = sheet.rng.choice([1, 1, 2]), sheet.y
    width = (sheet.right - sheet.left + 70) / count - 70
    for at in range(12 * count):
        x, y = sheet.left + at // 12 * (width + 70), top + at % 12 * sheet.size * (sheet.leading + 0.2)
        title, page = sheet.phrase(3 - count), str(1 + 3 * at)
        sheet.paragraphs.append(f"{title} {page}")
        sheet.line(title, x, y, sheet.size)
        sheet.line(page, end := x + width - sheet.measure(page, sheet.size), y, sheet.size)
        sheet.leaders.append((x + sheet.measure(title, sheet.size) + 12, end - 12, y + 0.6 * sheet.size))


def lists(sheet: Sheet) -> None:
    """Columns of short lines."""
    sheet.title()
    count, rows = sheet.rng.choice([2, 3]), sheet.rng.randint(8, 14)
    step = (sheet.right - sheet.left) / count
    for column in range(count):
        y = sheet.y
        for _ in range(rows - sheet.rng.randint(0, 4) * (column == count - 1)):
            y = sheet.put(sheet.phrase(2 - sheet.is_english), sheet.left + column * step, y, step)


def vertical(sheet: Sheet) -> None:
    sheet.is_vertical, sheet.height, sheet.leading = True, 1100, max(1.5, sheet.leading)
    sheet.title()
    sheet.body(6)


KINDS = {
    kind.__name__: kind
    for kind in (article, columns, newspaper, sidebar, table, form, chat, exam, contents, lists, vertical)
}


def sheet_of(kind: str, seed: int) -> Sheet:
    rng = Random(f"{kind} {seed}")
    sheet = Sheet(rng, is_english=kind not in ("form", "vertical") and rng.random() < 0.2)
    KINDS[kind](sheet)
    return sheet


def whole_and_in_order(expected: list[str], found: list[str]) -> int:
    """The most paragraphs that match in order. A few misread characters are no fault of the layout."""
    letters = [[re.sub(r"\W", "", text) for text in texts] for texts in (expected, found)]
    best = [0] * (len(found) + 1)
    for one in letters[0]:
        before = best.copy()
        for at, other in enumerate(letters[1]):
            is_same = (
                len(one) == len(other) or (one[:2], one[-2:]) == (other[:2], other[-2:])
            ) and Levenshtein.distance(one, other) <= min(3, (len(one) + 6) // 10)
            best[at + 1] = max(best[at], before[at + 1], before[at] + is_same)
    return best[-1]
