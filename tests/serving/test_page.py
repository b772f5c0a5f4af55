"""The page in a real browser."""

from playwright.sync_api import expect

from tests.serving.client import encoded, page, saved

DROP = """([name, data]) => {
  const dataTransfer = new DataTransfer();
  dataTransfer.items.add(new File([Uint8Array.from(atob(data), (char) => char.charCodeAt(0))], name));
  document.body.dispatchEvent(new DragEvent("drop", { dataTransfer, bubbles: true, cancelable: true }));
}"""


def test_a_dropped_file_shows_its_boxes_and_text(browser, service):
    tab = browser.new_page(
        viewport={"width": 400, "height": 700}, permissions=["clipboard-read", "clipboard-write"]
    )
    tab.goto(service.link)
    tab.evaluate(DROP, ["<img src=x>.pdf", encoded(page("今天天气很好"), "PDF", [page("欢迎再次光临")])])
    expect(tab.locator("li")).to_have_text(["今天天气很好", "欢迎再次光临"])
    expect(tab.locator("#status")).to_have_text("<img src=x>.pdf: 2 pages, 2 lines")
    picture, box = tab.locator("img").first, tab.locator("polygon").first
    assert picture.evaluate("img => img.decode().then(() => img.naturalWidth)") >= 740
    outer, inner = picture.bounding_box(), box.bounding_box()
    assert all(abs((inner[axis] - outer[axis]) * 740 / outer["width"] - 60) < 20 for axis in "xy")
    assert tab.evaluate("document.documentElement.scrollWidth") <= 400
    box.hover()
    expect(tab.locator("li.pointed")).to_have_text("今天天气很好")
    tab.click("#copy")
    expect(tab.locator("#status")).to_have_text("Copied.")
    assert tab.evaluate("navigator.clipboard.readText()").split() == ["今天天气很好", "欢迎再次光临"]

    tab.evaluate(DROP, ["notes.txt", encoded(b"plain text")])
    expect(tab.locator("#error")).to_contain_text("not a JPEG")
    expect(tab.locator("li")).to_have_count(0)


def test_the_page_asks_for_the_token_or_takes_it_from_the_link(browser, start):
    service, tab = start(CRNN_TOKEN="my-own-token"), browser.new_page(locale="zh-CN")
    file = {"name": "scan.png", "mimeType": "image/png", "buffer": saved(page("请勿大声说话"))}
    tab.goto(service.link)
    tab.set_input_files("#file", file)
    tab.get_by_label("令牌").fill("my-own-token")
    tab.keyboard.press("Enter")
    expect(tab.locator("li")).to_have_text(["请勿大声说话"])

    tab = browser.new_page()
    tab.goto(f"{service.link}#token=my-own-token")
    tab.set_input_files("#file", file | {"buffer": b"plain text"})
    expect(tab.locator("#error")).to_contain_text("not a JPEG")
    assert tab.url == service.link
    service.process.kill()
    service.process.wait()
    tab.set_input_files("#file", file)
    expect(tab.locator("#error")).to_contain_text("does not answer")
