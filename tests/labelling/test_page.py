"""The real command, in a real browser."""

import http.client
import json
import shutil
from urllib.parse import urlsplit

import pytest
from PIL import ImageFilter
from playwright.sync_api import expect, sync_playwright

from crnn.data.lmdb_writer import LmdbWriter
from crnn.data.sources import open_source
from tests.drawing import typed

CLEAR = ["今天天气很好", "欢迎再次光临", "请勿大声说话", "会议下午开始"]
BLURRED = "<img src=x>&模糊.png"
expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("needs Chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=["--disable-background-networking"])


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
    page.goto(address)
    expect(page.locator("article")).to_have_count(rows)
    return page


def saved(tmp_path):
    path = tmp_path / "out.tsv"
    return dict(row.split("\t") for row in path.read_text("utf-8").splitlines()) if path.exists() else {}


def test_a_sitting_from_the_keyboard_survives_a_reload_a_second_tab_and_a_kill(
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

    suggested = first.locator("input").input_value()
    page.keyboard.press("Alt+a")
    expect(first.locator("input")).not_to_have_value(suggested)
    first.locator("input").fill("")
    keys = page.context.new_cdp_session(page)
    keys.send("Input.imeSetComposition", {"text": "taotie", "selectionStart": 6, "selectionEnd": 6})
    page.keyboard.press("Enter")
    keys.send("Input.insertText", {"text": "12 7"})
    expect(first.locator("input")).to_be_focused()
    page.reload()
    expect(first.locator("input")).to_have_value("12 7")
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

    other.keyboard.press("Enter")
    expect(other.locator("#notice")).to_contain_text("其他标签页")
    assert saved(tmp_path) == {f"lines/{BLURRED}": "12 7"}

    process.kill()
    process.wait()
    page.keyboard.press("Enter")
    expect(page.locator("#notice")).to_contain_text("Not saved")
    page = opened(browser, start(folder, urlsplit(address).port)[1], 2)
    page.click("[data-view=confident]")
    expect(page.locator(".grid article")).to_have_count(2)
    page.keyboard.press("Control+Enter")
    expect(page.locator("#command")).to_be_visible()
    expect(page.locator("#command")).to_contain_text(f"data.train={tmp_path / 'out.tsv'}")
    assert len(saved(tmp_path)) == 3 and all(
        CLEAR[int(name[6])] == text for name, text in list(saved(tmp_path).items())[1:]
    )
    page.fill("#search", "模糊")
    expect(page.locator("article input")).to_have_value("12 7")
    assert cli("check", tmp_path / "out.tsv").status == 0 and before == {
        file: file.read_bytes() for file in folder.iterdir()
    }


def test_a_databases_likeliest_wrong_label_comes_first_and_its_images_are_copied(
    browser, start, folder, tmp_path
):
    with LmdbWriter(tmp_path / "db") as writer:
        for place, text in enumerate(CLEAR):
            writer.add((folder / f"{place}.png").read_bytes(), "<b>请勿</b>说话" if place == 2 else text)
    page = opened(browser, start(tmp_path / "db")[1], 4)
    expect(page.locator("article input").first).to_have_value("<b>请勿</b>说话")
    page.keyboard.press("Alt+a")
    expect(page.locator("article input").first).to_have_value(CLEAR[2])
    page.keyboard.press("Enter")
    expect(page.locator("#counts")).to_contain_text("1 confirmed")
    source = open_source(tmp_path / "out.tsv")
    assert source.label(0) == CLEAR[2] and source.image_bytes(0).startswith(b"\x89PNG")


def test_strangers_and_bad_calls_are_refused(start, folder, tmp_path):
    address = urlsplit(start(folder)[1])

    def ask(path, body=None, **headers):
        connection = http.client.HTTPConnection(address.hostname, address.port)
        headers = {"Content-Type": "application/json"} | {
            name.replace("_", "-"): value for name, value in headers.items()
        }
        connection.request("POST" if body else "GET", path, body and json.dumps(body), headers)
        response = connection.getresponse()
        return response.status, response.read()

    def change(text="字", line=0):
        desk = json.loads(ask("/progress")[1])["desk"]
        return {"desk": desk, "changes": [{"line": line, "was": ["open", ""], "now": ["confirmed", text]}]}

    assert ask("/images/0")[0] == 200
    assert ask("/images/0", Host="example.test")[0] == ask("/images/0", Sec_Fetch_Site="cross-site")[0] == 403
    assert ask("/decisions", change(), Origin="http://example.test")[0] == 403
    assert ask("/decisions", change(), Content_Type="text/plain")[0] == 415
    assert {ask(path)[0] for path in ("/images/5", "/images/../out.tsv", "/static/../store.py")} == {404}
    assert {
        ask("/decisions", body)[0] for body in (change("a\tb"), change(" "), change() | {"desk": "old"}, [1])
    } == {400}
    assert ask("/decisions", change(line=-1))[0] == 404 and not saved(tmp_path)
