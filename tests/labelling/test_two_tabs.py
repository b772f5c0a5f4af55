"""Random actions from two tabs, with restarts, against a model of what must be saved and kept."""

import io
from dataclasses import dataclass, field
from itertools import count
from random import Random

import pytest
from playwright.sync_api import Page

from crnn.data.lmdb_writer import LmdbWriter
from crnn.files.images import load_image
from crnn.labelling.lines import digest
from tests.drawing import typed

TEXTS = ["今天天气很好", "欢迎再次光临", "请勿大声说话", "会议下午开始"]
OPEN = ("open", "")
IDLE = """() => new Promise((resolve) => {
  const check = () => document.body.ariaBusy === "false" && resolve();
  new MutationObserver(check).observe(document.body, { attributes: true });
  check();
})"""
ROWS = """() => [...document.querySelectorAll("article")].map((row) => ({
  line: row.dataset.line,
  text: row.querySelector("textarea").value,
  isNew: !row.wasListed && (row.wasListed = true),
}))"""


@dataclass
class Tab:
    page: Page
    rows: dict = field(default_factory=dict)
    unsaved: dict = field(default_factory=dict)  # By line, what its box must hold.
    known: dict = field(default_factory=dict)  # By line, the decision that this tab started from.
    overtaken: set = field(default_factory=set)  # Lines that the other tab has changed since.
    steps: list = field(default_factory=list)  # Each is {line: (before, after, typed text)}.


class Model:
    def __init__(self, browser, server, folder, seed, is_database):
        self.server, self.folder, self.random, self.is_database = server, folder, Random(seed), is_database
        self.files, self.numbers = {}, count()
        for text in TEXTS:
            typed(text).save(file := io.BytesIO(), "PNG")
            self.files[digest(file.getvalue())] = file.getvalue()
        self.saved = dict.fromkeys(self.files, OPEN)
        self.typed_for = {}
        self.start()
        self.tabs = [Tab(browser.new_page(viewport={"width": 900, "height": 900})) for _ in range(2)]
        for tab in self.tabs:
            tab.page.on("dialog", lambda dialog: dialog.accept())
            tab.page.clock.install(time=0)
            tab.page.clock.pause_at(60_000)  # So that a tab learns of the other only when the model says so.
            tab.page.goto(server.link)
            self.look(tab)

    def start(self):
        """With the same images under other names, or at other keys."""
        files = self.random.sample(list(self.files.values()), len(self.files))
        data = self.folder / (f"{next(self.numbers)}.lmdb" if self.is_database else "lines")
        if self.is_database:
            with LmdbWriter(data) as writer:
                for file in files:
                    writer.add(file, TEXTS[list(self.files.values()).index(file)])
        else:
            data.mkdir(exist_ok=True)
            for place, file in enumerate(files):
                (data / f"{place}.png").write_bytes(file)
        self.server.start(data)

    def look(self, tab):
        tab.page.evaluate(IDLE)
        tab.rows = {row["line"]: row for row in tab.page.evaluate(ROWS)}
        for line, row in tab.rows.items():
            if row["isNew"] and line not in tab.unsaved:
                self.catch_up(tab, line)

    def catch_up(self, tab, line):
        tab.known[line] = self.saved[line]
        tab.overtaken.discard(line)

    def on_server(self, line):
        return tuple(self.server.worklist.describe(line)["decision"])

    def save(self, tab, line, decision):
        if decision != self.saved[line]:
            next(other for other in self.tabs if other is not tab).overtaken.add(line)
        self.saved[line] = decision
        self.catch_up(tab, line)

    def expect(self, tab, wanted, texts):
        """A decision is saved unless the other tab's stands in its way, and then never."""
        step = {}
        for line, state in wanted.items():
            before = self.saved[line]
            after = (state, texts[line] if state == "confirmed" or line in tab.unsaved else before[1])
            if line in tab.overtaken and before[0] != "open" and before != tab.known[line]:
                continue
            if line in tab.overtaken:  # The other tab took its decision back; a refusal is safe too.
                tab.steps.append(None)
                if self.on_server(line) == before:
                    continue
            self.save(tab, line, after)
            step[line] = (before, after, tab.unsaved.pop(line, None))
        tab.steps = [each for each in tab.steps if each != {}] + [step]

    def check(self):
        assert {line: self.on_server(line) for line in self.saved} == self.saved
        pixels = {load_image(file).tobytes(): line for line, file in self.files.items()}
        listed = {
            pixels[load_image(self.folder / path).tobytes()]: text
            for path, text in self.server.rows().items()
        }
        assert listed == {line: text for line, (state, text) in self.saved.items() if state == "confirmed"}
        for tab in self.tabs:
            assert {line: tab.rows[line]["text"] for line in tab.unsaved} == tab.unsaved
            assert all(self.typed_for.get(row["text"], line) == line for line, row in tab.rows.items())

    def box(self, tab, line):
        return tab.page.locator(f"[data-line='{line}'] textarea")

    def type(self, tab, line):
        self.box(tab, line).fill(text := f"文字{next(self.numbers)}")
        tab.unsaved[line], self.typed_for[text] = text, line

    def decide(self, tab, line, is_offline=False):
        key, state = self.random.choice(
            [("Enter", "confirmed")] * 3 + [("Alt+s", "skipped"), ("Alt+x", "rejected")]
        )
        texts = {line: self.box(tab, line).input_value()}
        if is_offline:
            self.server.stop()
        self.box(tab, line).press(key)
        if is_offline:
            tab.page.locator("#trouble").wait_for()
            self.start()
            tab.page.clock.run_for(500)
        tab.page.evaluate(IDLE)
        self.expect(tab, {line: state}, texts)

    def correct(self, tab, line):
        self.type(tab, line)
        self.decide(tab, line)

    def decide_across_a_restart(self, tab, line):
        self.decide(tab, line, is_offline=True)

    def try_alternatives(self, tab, line):
        if not (text := tab.unsaved.get(line)):
            return
        self.box(tab, line).press("Alt+a")
        tab.page.evaluate(IDLE)
        tab.page.locator(f"[data-line='{line}']").get_by_role("button", name=text, exact=True).click()

    def insist(self, tab, line):
        if (button := tab.page.locator(f"[data-line='{line}'] .replace")).is_visible():
            button.click()
            tab.page.evaluate(IDLE)
            tab.steps.append(None)  # Which decision it replaced depends on the tab's last poll.
            if self.on_server(line) != self.saved[line]:
                self.catch_up(tab, line)
                self.expect(tab, {line: "confirmed"}, dict(tab.unsaved))
            else:
                assert line in tab.overtaken

    def undo(self, tab, _):
        if tab.steps and tab.steps[-1] is None:
            return
        tab.page.keyboard.press("Alt+z")
        for line, (before, after, text) in (tab.steps.pop() if tab.steps else {}).items():
            if self.saved[line] == after:
                self.save(tab, line, before)
                if text := tab.unsaved.get(line, text):
                    tab.unsaved[line] = text

    def accept_screen_twice(self, tab, _):
        self.change_view(tab, _, "confident")
        self.wait(tab, _)
        texts = {line: row["text"] for line, row in tab.rows.items()}
        conflicts = tab.page.locator(".conflict").evaluate_all("rows => rows.map((row) => row.dataset.line)")
        assert set(conflicts) <= tab.overtaken
        wanted = {
            line: "confirmed"
            for line in texts
            if self.saved[line][0] in ("open", "confirmed") and line not in conflicts
        }
        tab.page.keyboard.press("Control+Enter")
        tab.page.keyboard.press("Control+Enter")
        tab.page.evaluate(IDLE)
        if wanted:
            self.expect(tab, wanted, texts)

    def change_view(self, tab, _, view=None):
        view = view or self.random.choice(
            ["doubtful", "confident", *(state for state, _ in self.saved.values())]
        )
        tab.page.click(f"[data-view={view.replace('open', 'doubtful')}]")
        self.look(tab)

    def wait(self, tab, _):
        tab.page.evaluate("Promise.all([...document.images].map((image) => image.decode().catch(() => {})))")
        tab.page.clock.run_for(1500)
        self.look(tab)

    def reload(self, tab, _):
        tab.page.reload()

    def restart(self, *_):
        self.server.stop()
        self.start()


ON_A_LINE = {
    Model.type: 4,
    Model.correct: 4,
    Model.decide: 4,
    Model.try_alternatives: 2,
    Model.insist: 3,
    Model.decide_across_a_restart: 1,
}
ON_THE_PAGE = {
    Model.undo: 6,
    Model.change_view: 3,
    Model.wait: 2,
    Model.accept_screen_twice: 1,
    Model.reload: 1,
    Model.restart: 1,
}


@pytest.mark.parametrize("seed", range(2))
def test_typed_text_is_never_lost_or_misplaced(browser, server, tmp_path, seed):
    model = Model(browser, server, tmp_path, seed, is_database=seed % 2)
    for _ in range(80):
        tab = model.random.choice(model.tabs)
        actions = ON_THE_PAGE | (ON_A_LINE if tab.rows else {})
        (action,) = model.random.choices(list(actions), list(actions.values()))
        line = model.random.choice(sorted(tab.rows) or [None])
        print(model.tabs.index(tab), action.__name__, line)
        action(model, tab, line)
        model.look(tab)
        model.check()
    for tab in model.tabs:
        tab.page.close()
