import base64
import io
import json
import shutil
from dataclasses import replace
from html.parser import HTMLParser

import pytest
from PIL import Image, ImageOps
from playwright.sync_api import sync_playwright

from crnn.data.sources import open_source
from crnn.evaluation.metrics import Score
from crnn.evaluation.outcomes import Outcome
from crnn.evaluation.report import _cuts, write_report
from crnn.evaluation.results import Comparison, Evaluation
from tests.drawing import typed


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.links, self.text = set(), [], ""
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.links += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, data):
        self.text += data


def test_the_report_is_one_page_in_which_labels_stay_text(cli, trained, lines, tmp_path):
    source = open_source(lines / "val")
    (tmp_path / "a&amp;b.png").write_bytes(source.image_bytes(0))
    (tmp_path / "good.png").write_bytes(source.image_bytes(1))
    (tmp_path / "broken.png").write_bytes(b"junk")
    rows = ["a&amp;b.png\t<script>{{ x }}</script>", f"good.png\t{source.label(1)}", "broken.png\t12"]
    (tmp_path / "list.tsv").write_text("\n".join(rows), encoding="utf-8")
    result = cli(
        "eval", tmp_path / "list.tsv", "--checkpoint", trained, "--json", "--report", tmp_path / "r.html"
    )
    assert result.json()[0]["lines"] == 3 and result.json()[0]["accuracy"] == 1 / 3
    assert "counts as wrong" in result.err and result.err.count("line 3") == 1
    page = Page((tmp_path / "r.html").read_text(encoding="utf-8"))
    assert "script" not in page.tags and "mark" in page.tags
    assert "<script>{{ x }}</script>" in page.text and "33.3%" in page.text
    assert page.links and all(link.startswith(("data:image/", "#")) for link in page.links)


def test_the_report_says_what_its_figures_leave_out(cli, tmp_path):
    typed("编号A12").save(tmp_path / "a.png")
    rows = ["a.png\t编号ａ１２", "a.png\t編號A12", "a.png\t编号A12", "a row with no label"]
    (tmp_path / "list.tsv").write_text("\n".join(rows), encoding="utf-8")
    cli("eval", tmp_path / "list.tsv", "--format=tsv", "--allow=编号A12", "--report", tmp_path / "r.html")
    text = Page((tmp_path / "r.html").read_text(encoding="utf-8")).text
    assert "2 of the 2 wrong lines differ only in width" in text and "100.0% of lines are exact" in text
    assert (
        "Rows that were skipped: 1" in text
        and open_source(tmp_path / "list.tsv", "tsv").bad_rows[0].where in text
    )
    assert "language model: the checkpoint's own · --allow 编号A12" in text
    assert "too few lines: it takes 268" in text and "can be accepted" not in text


def test_a_character_that_the_model_lacks_is_no_label_error(cli, trained, lines, tmp_path):
    source, rows = open_source(lines / "val"), []
    for row in range(len(source)):
        (tmp_path / f"{row}.png").write_bytes(source.image_bytes(row))
        rows.append(f"{row}.png\t{source.label(row).replace('中', '申')}\n")
    (tmp_path / "list.tsv").write_text("".join(rows), encoding="utf-8")
    cli("eval", tmp_path / "list.tsv", "--checkpoint", trained, "--predictions", tmp_path / "p.jsonl")
    found = map(json.loads, (tmp_path / "p.jsonl").read_text(encoding="utf-8").splitlines())
    lacking = [row for row in found if row["label"] != row["text"] == row["label"].replace("申", "中")]
    assert len(lacking) > 5 and all(row["label_doubt"] < 3 * row["label"].count("申") for row in lacking)


@pytest.fixture
def awkward_report(tmp_path):
    long, column = "这一行很长" * 16, Image.new("L", (52, 520), 255)
    for place, char in enumerate("每位读者可以借十本书"):
        column.paste(typed(char), (0, 52 * place))
    pictures = {long: typed(long), "每位读者可以借十本书": column}
    pictures["红绿"] = ImageOps.colorize(typed("红绿"), (255, 0, 0), (0, 130, 0))
    for place, picture in enumerate(pictures.values()):
        picture.save(tmp_path / f"{place}.png")
    rows = "".join(f"{place}.png\t{label}\n" for place, label in enumerate(pictures))
    (tmp_path / "list.tsv").write_text(rows, encoding="utf-8")

    def trial(name, read):
        outcomes = [
            Outcome(row, label, read(label), 0.5, probed=0.0, written=(label, read(label)))
            for row, label in enumerate(pictures)
        ]
        return Evaluation(
            name, outcomes, Score(lines=123_456, exact=123_450), 1e-4, ["--pattern " + r"\d" * 80]
        )

    first, second = trial("runs/" + "long_name" * 12, lambda label: label[1:]), trial("pretrained", str)
    write_report(
        tmp_path / "r.html",
        open_source(tmp_path / "list.tsv"),
        replace(first, comparison=Comparison(first, second)),
        False,
        "",
    )
    return tmp_path / "r.html"


def test_in_a_browser_the_report_fits_and_its_pictures_can_be_read(awkward_report):
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("needs Chromium")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=chromium, args=["--disable-background-networking"]
        )
        page = browser.new_page()
        page.goto(awkward_report.as_uri())
        page.locator("details").evaluate_all("all => all.forEach(each => each.open = true)")
        for width in (400, 1200):
            page.set_viewport_size({"width": width, "height": 800})
            assert page.evaluate("document.documentElement.scrollWidth") <= width
            boxes = page.locator("section, article")
            assert boxes.evaluate_all("all => all.every(each => each.scrollWidth <= each.clientWidth)")
            sizes = page.locator("#worst .picture").evaluate_all(
                "all => all.map(each => [...each.children].map(img => [img.clientWidth, img.clientHeight]))"
            )
            (red_on_green,), (column,), long = sizes
            assert min(red_on_green) >= 44 and column == [44, 440]
            assert {height for _, height in long} == {44} and sum(width for width, _ in long) > 80 * 30
        gaps = page.locator("details mark.gap")
        assert gaps.count() == 3 and gaps.first.bounding_box()["width"] > 8
        url = page.locator("#worst img").first.get_attribute("src")
    red, green, _ = Image.open(io.BytesIO(base64.b64decode(url.partition(",")[2]))).getpixel((1, 1))
    assert green - red > 100


def test_a_long_picture_is_cut_between_characters_and_not_through_their_slits():
    line = Image.new("L", (1600, 48), 255)
    for left in range(0, 1600, 40):  # Two strokes with a slit between them, and then a gap.
        line.paste(0, (left, 4, left + 16, 44))
        line.paste(0, (left + 18, 4, left + 34, 44))
    assert all(cut % 40 >= 34 for cut in _cuts(line, 1)[1:-1]) and len(_cuts(line, 1)) > 9
