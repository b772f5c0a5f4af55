from html.parser import HTMLParser

from crnn.data.sources import open_source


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
    assert "counts as wrong" in result.err
    page = Page((tmp_path / "r.html").read_text(encoding="utf-8"))
    assert "script" not in page.tags and "mark" in page.tags
    assert "<script>{{ x }}</script>" in page.text and "33.3%" in page.text
    assert page.links and all(link.startswith("data:image/") for link in page.links)
