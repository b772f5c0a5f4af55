"""The page in a real browser."""

import http.client
import json
import mimetypes
import re
import threading
from urllib.parse import urlsplit

import pytest
from PIL import ImageFilter
from playwright.sync_api import expect

from crnn.data.lmdb_writer import LmdbWriter
from crnn.data.sources import open_source
from crnn.labelling.suggestions import Suggestions
from tests.drawing import typed

CLEAR = ["今天天气很好", "欢迎再次光临", "请勿大声说话", "会议下午开始"]
BLURRED = "<img src=x>&模糊.png"


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "lines").mkdir()
    for place, text in enumerate(CLEAR):
        typed(text).save(tmp_path / "lines" / f"{place}.png")
    typed("饕餮鬣蜥").filter(ImageFilter.GaussianBlur(3)).save(tmp_path / "lines" / BLURRED)
    return tmp_path / "lines"


@pytest.fixture
def start(spawn, tmp_path):
    started = []

    def run(data, port=0):
        started.append(process := spawn("-m", "crnn", "label", data, tmp_path / "out.tsv", "--port", port))
        address = process.stdout.readline().strip()
        assert address.startswith("http://127.0.0.1:"), process.communicate()[1]
        return process, address

    yield run
    for process in started:
        process.kill()


def opened(browser, address, rows, **options):
    page = browser.new_page(**options)
    page.on("dialog", lambda dialog: dialog.accept())
    page.goto(address)
    expect(page.locator("article")).to_have_count(rows)
    return page


def saved(tmp_path):
    path = tmp_path / "out.tsv"
    return dict(row.split("\t") for row in path.read_text("utf-8").splitlines()) if path.exists() else {}


def test_labelling_from_the_keyboard_survives_a_reload_a_second_tab_and_a_kill(
    browser, start, folder, tmp_path, cli
):
    before = {file: file.read_bytes() for file in folder.iterdir()}
    process, address = start(folder)
    page, other = opened(browser, address, 5), opened(browser, address, 5, locale="zh-CN")
    first, counts = page.locator("article").first, page.locator("#counts")
    expect(first).to_contain_text(BLURRED)
    expect(other.locator("#counts")).to_contain_text("剩余 5 行")
    assert page.locator("img").count() == 5 and first.locator("mark").count() and not saved(tmp_path)
    assert "another `crnn label`" in cli("label", folder, tmp_path / "out.tsv").err

    suggested = first.locator("textarea").input_value()
    page.keyboard.press("Alt+a")
    expect(first.locator("textarea")).not_to_have_value(suggested)
    first.locator("textarea").fill("")
    keys = page.context.new_cdp_session(page)
    keys.send("Input.imeSetComposition", {"text": "taotie", "selectionStart": 6, "selectionEnd": 6})
    page.keyboard.press("Enter")
    keys.send("Input.insertText", {"text": "12 7"})
    expect(first.locator("textarea")).to_be_focused()
    page.reload()
    expect(first.locator("textarea")).to_have_value("12 7")
    assert not saved(tmp_path)

    for key in ("Enter", "Alt+s", "Alt+x", "Enter"):
        page.keyboard.press(key)
    expect(counts).to_contain_text("2 confirmed, 1 to go")
    page.reload()
    expect(page.locator("article")).to_have_count(1)
    page.keyboard.press("Alt+z")
    expect(counts).to_contain_text("1 confirmed, 2 to go")
    assert (
        saved(tmp_path) == {f"lines/{BLURRED}": "12 7"}
        and open_source(tmp_path / "out.tsv").label(0) == "12 7"
    )

    other.locator("textarea").first.fill("另一个")
    for _ in range(2):
        other.locator("textarea").first.press("Enter")
    expect(other.locator("#notice")).to_contain_text("其他标签页")
    other.keyboard.press("Alt+z")
    expect(other.locator("#notice")).to_contain_text("未撤销")
    assert saved(tmp_path) == {f"lines/{BLURRED}": "12 7"}

    process.kill()
    process.wait()
    page.keyboard.press("Enter")
    expect(page.locator("#trouble")).to_contain_text("has stopped")
    assert start(folder, urlsplit(address).port)[1] != address
    expect(counts).to_contain_text("2 confirmed, 1 to go")
    expect(page.locator("#trouble")).to_be_hidden()
    page.click("[data-view=confident]")
    expect(page.locator("#accept-all")).to_contain_text("the 1 seen")
    page.keyboard.press("Control+Enter")
    expect(counts).to_contain_text("3 confirmed")
    expect(page.locator("#command")).to_be_visible()
    expect(page.locator("#command")).to_contain_text(f"data.train={tmp_path / 'out.tsv'}")
    assert len(saved(tmp_path)) == 3 and all(
        CLEAR[int(name[6])] == text for name, text in list(saved(tmp_path).items())[1:]
    )
    page.fill("#search", "模糊")
    expect(page.locator("article textarea")).to_have_value("12 7")
    assert cli("check", tmp_path / "out.tsv").status == 0 and before == {
        file: file.read_bytes() for file in folder.iterdir()
    }


def test_a_databases_likeliest_wrong_label_comes_first_and_its_images_are_copied(
    browser, server, folder, tmp_path
):
    with LmdbWriter(tmp_path / "db") as writer:
        for place, text in enumerate(CLEAR):
            writer.add((folder / f"{place}.png").read_bytes(), "<b>请勿</b>说话" if place == 2 else text)
    server.start(tmp_path / "db")
    page = opened(browser, server.link, 4)
    expect(page.locator("article textarea").first).to_have_value("<b>请勿</b>说话")
    page.keyboard.press("Alt+a")
    expect(page.locator("article textarea").first).to_have_value(CLEAR[2])
    page.keyboard.press("Enter")
    expect(page.locator("#counts")).to_contain_text("1 confirmed")
    source = open_source(server.output)
    assert source.label(0) == CLEAR[2] and source.image_bytes(0).startswith(b"\x89PNG")


def test_only_lines_that_were_on_the_screen_are_accepted_at_once(browser, server, tmp_path):
    for number in range(24):
        typed(f"会议下午开始{number + 10}").save(tmp_path / f"{number}.png")
    server.start(tmp_path)
    page = opened(browser, server.link, 12, viewport={"width": 800, "height": 500})
    page.click("[data-view=confident]")
    expect(page.locator(".grid article")).to_have_count(18)
    page.evaluate("Promise.all([...document.images].map((image) => image.decode()))")
    expect(page.locator("#accept-all")).to_contain_text(re.compile("the [1-9]"))
    page.locator("textarea").first.fill("先改")
    page.keyboard.press("Enter")
    expect(page.locator("#counts")).to_contain_text("1 confirmed")
    page.locator("textarea").first.fill("再改")
    visible = page.locator("textarea").evaluate_all(
        "all => all.filter((box) => box.getBoundingClientRect().bottom < innerHeight).map((box) => box.value)"
    )
    page.wait_for_timeout(1300)
    for _ in range(2):
        page.keyboard.press("Control+Enter")
    expect(page.locator("[data-state=confirmed]")).to_have_count(0)
    expect(page.locator("body")).to_have_attribute("aria-busy", "false")
    accepted = set(server.rows().values())
    assert "再改" in accepted and 1 < len(accepted) < 18 and accepted <= set(visible)
    page.keyboard.press("Alt+z")
    expect(page.locator("#counts")).to_contain_text("1 confirmed")
    expect(page.locator("textarea").first).to_have_value("再改")
    assert list(server.rows().values()) == ["先改"]


def test_the_order_and_a_search_take_in_lines_that_are_read_later(browser, server, folder, monkeypatch):
    read, go_on = Suggestions.read, threading.Event()

    def read_the_clear_ones_first(self, wanted):
        if threading.current_thread() is self._thread:
            read(self, [line for line in wanted if self._lines.title(line) in ("lines/0.png", "lines/1.png")])
            go_on.wait(60)
        read(self, wanted)

    monkeypatch.setattr(Suggestions, "read", read_the_clear_ones_first)
    server.start(folder, wait=False)
    page, searching = opened(browser, server.link, 2), opened(browser, server.link, 2)
    first = page.locator("textarea").first.input_value()
    searching.fill("#search", "会议")
    expect(searching.locator("#status")).to_contain_text("More may be found")
    go_on.set()
    expect(page.locator("article").nth(1)).to_contain_text(BLURRED)
    expect(page.locator("textarea:focus")).to_have_value(first)
    expect(searching.locator("textarea")).to_have_value(CLEAR[3])


def test_a_long_line_is_shown_whole_and_errors_are_in_the_users_language(browser, server, tmp_path):
    typed("今天天气很好" * 10).save(tmp_path / "long.png")
    server.start(tmp_path)
    page = opened(browser, server.link, 1, viewport={"width": 400, "height": 800}, locale="zh-CN")
    (box := page.locator("textarea")).fill("今天天气很好" * 10)
    expect(page.locator("img").nth(5)).to_be_visible()
    strips = [image.bounding_box() for image in page.locator("img").all()]
    assert sum(strip["width"] / strip["height"] for strip in strips) > 45 and strips[0]["height"] > 30
    assert box.evaluate("box => box.scrollHeight <= box.clientHeight + 1 && document.body.scrollWidth <= 400")
    box.fill("甲\t乙")
    box.press("Enter")
    expect(page.locator("#notice")).to_contain_text("制表符")
    (state := tmp_path / ".labels.tsv.state").unlink()
    state.mkdir()
    box.fill("甲乙")
    box.press("Enter")
    expect(page.locator("#notice")).to_contain_text("无法写入")
    expect(box).to_have_value("甲乙")
    server.output.write_text("no tab")
    expect(page.locator("#trouble")).to_contain_text("无法保存")


def test_nothing_is_served_without_the_token_and_bad_calls_are_refused(server, folder, monkeypatch):
    mimetypes.init()
    monkeypatch.setitem(mimetypes.types_map, ".js", "text/plain")  # As on many a Windows.
    line = server.start(folder).lines.ids[0]

    def ask(path, body=None, **headers):
        connection = http.client.HTTPConnection("127.0.0.1", server.port)
        headers = {"Content-Type": "application/json"} | {
            name.replace("_", "-"): value for name, value in headers.items()
        }
        connection.request("POST" if body else "GET", path, body and json.dumps(body), headers)
        return connection.getresponse()

    def change(text="字", line=line):
        return {"changes": [{"line": line, "was": ["open", ""], "now": ["confirmed", text]}]}

    home = ask(f"/?{urlsplit(server.link).query}").headers["Location"]
    image, decisions = f"{home}images/{line}", f"{home}decisions"
    assert ask(home).status == ask(image).status == 200
    assert ask(f"{home}static/page.js").headers.get_content_type() == "text/javascript"
    without_token = ("/", "/?token=", "/?token=%E4%B8%AD", f"/images/{line}", f"{home[:-2]}/images/{line}")
    assert {ask(path).status for path in without_token} == {ask("/decisions", change()).status} == {403}
    assert ask(image, Host="example.test").status == 403
    assert ask(decisions, change(), Origin="http://example.test").status == 403
    assert ask(decisions, change(), Content_Type="text/plain").status == 415
    assert {ask(home + path).status for path in ("images/5", "static/../store.py")} == {404}
    bad = (change("a\tb"), change(" "), change(line="gone"), [1])
    assert {ask(decisions, body).status for body in bad} == {400} and not server.rows()
    server.output = folder / "another.tsv"
    server.start(folder)
    assert ask(decisions, change()).status == 403
