import { Row } from "./row.js";
import { say, translate } from "./words.js";

const $ = (id) => document.getElementById(id);
const ROWS_A_FETCH = 12, ROWS_A_GRID = 18, ROWS_AHEAD = 6, UNDOABLE = 200;
let view = sessionStorage.view ?? "doubtful", rows = [], current, progress, desk, exhausted = false, readWhenFetched;

// One call at a time, in the order of the keys pressed.
let queue = Promise.resolve();
const inTurn = (work) => (queue = queue.then(work).catch((error) => notify(error.message)));
const isGrid = () => view === "confident" && !$("search").value;
const history = () => JSON.parse(sessionStorage[`undo ${desk}`] ?? "[]");
const keepHistory = (steps) => (sessionStorage[`undo ${desk}`] = JSON.stringify(steps.slice(-UNDOABLE)));

function notify(message) {
  $("notice").hidden = !message;
  $("notice").textContent = message;
}

async function call(path, body) {
  const options = body && { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) };
  const response = await fetch(path, options).catch(() => Promise.reject(new Error(say("offline"))));
  const result = await response.json().catch(() => ({ error: response.statusText }));
  if (result.error) throw new Error(result.error);
  return { result, conflicts: response.status === 409 };
}

function showProgress(latest = progress) {
  progress = latest;
  const isReading = progress.read < progress.total;
  Object.assign($("bar"), { max: progress.total, value: progress.confirmed + progress.rejected });
  $("counts").textContent = say("counts", progress) + (isReading ? say("reading", progress) : "");
  $("status").textContent = exhausted ? say(isReading ? "waiting" : "empty") : "";
  $("command").textContent = progress.command;
  $("finish").hidden = !progress.confirmed || !(exhausted || !progress.open);
  $("accept-all").hidden = !isGrid() || !rows.length;
  if (progress.failure) notify(progress.failure);
}

function add(data, where = "append") {
  const row = new Row(data, desk);
  row.input.onfocus = () => {
    current = row;
    if (!isGrid() && !exhausted && rows.indexOf(row) >= rows.length - ROWS_AHEAD) inTurn(fetchMore);
  };
  row.element.onclick = (event) => event.target.matches("input, button") || row.input.focus();
  rows[where === "append" ? "push" : "unshift"](row);
  $("lines")[where](row.element);
  return row;
}

async function fetchMore() {
  readWhenFetched = progress.read;
  const count = isGrid() ? ROWS_A_GRID : ROWS_A_FETCH;
  const { result } = await call("lines", { view, search: $("search").value, shown: rows.map((row) => row.data.line), count });
  const wasAtEnd = !current || (current === rows.at(-1) && current.data.decision[0] !== "open" && exhausted);
  const added = result.map((data) => add(data));
  exhausted = result.length < count;
  if (wasAtEnd && document.activeElement !== $("search")) added[0]?.focus();
  showProgress();
}

async function open(chosen = view) {
  sessionStorage.view = view = chosen;
  for (const button of document.querySelectorAll("[data-view]")) button.ariaCurrent = button.dataset.view === view;
  [rows, current] = [[], undefined];
  $("lines").replaceChildren();
  $("lines").classList.toggle("grid", isGrid());
  await fetchMore();
}

/** Whether it was saved. */
async function send(changes) {
  const { result, conflicts } = await call("decisions", { desk, changes });
  for (const data of result.lines) {
    const row = rows.find((each) => each.data.line === data.line) ?? add(data, "prepend");
    conflicts ? row.show(data) : row.saved(data);
  }
  notify(conflicts ? say("changedElsewhere") : "");
  showProgress(result.progress);
  return !conflicts && result.lines;
}

function decide(chosen, state) {
  if (!chosen.length) return;
  const empty = state === "confirmed" && chosen.find((row) => !row.input.value.trim());
  if (empty) return notify(say("emptyLabel")), empty.focus();
  const texts = chosen.map((row) => (state === "confirmed" ? row.input.value : ""));
  if (chosen.length === 1) move(1);
  return inTurn(async () => {
    const changes = chosen.map((row, place) => ({ line: row.data.line, was: row.data.decision, now: [state, texts[place]] }));
    const saved = await send(changes).catch((error) => (chosen[0].focus(), Promise.reject(error)));
    if (!saved) return chosen[0].focus();
    keepHistory([...history(), changes.map(({ line, was }, place) => ({ line, was: saved[place].decision, now: was }))]);
    if (isGrid() && rows.every((row) => row.data.decision[0] !== "open")) await open();
  });
}

function move(step) {
  rows[rows.indexOf(current) + step]?.focus();
}

const actions = {
  accept: () => current && decide([current], "confirmed"),
  skip: () => current && decide([current], "skipped"),
  reject: () => current && decide([current], "rejected"),
  acceptAll: () => isGrid() && decide(rows.filter((row) => row.data.decision[0] === "open"), "confirmed"),
  alternative: (row = current) => row && inTurn(() => row.nextAlternative(async () => (await call(`alternatives/${row.data.line}`)).result)),
  undo: () =>
    inTurn(async () => {
      const steps = history(), last = steps.pop();
      if (!last) return;
      await send(last);
      keepHistory(steps);
      rows.find((row) => row.data.line === last[0].line).focus();
    }),
  up: () => move(-1),
  down: () => move(1),
};

document.addEventListener("keydown", (event) => {
  // An input method's keys choose characters. Safari ends the composition first, but still says 229.
  if (event.isComposing || event.keyCode === 229) return;
  const isInRow = event.target.closest("article");
  let action = event.altKey && !event.ctrlKey && { KeyA: "alternative", KeyS: "skip", KeyX: "reject", KeyZ: "undo" }[event.code];
  if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) action = "acceptAll";
  else if (isInRow) action ||= { Enter: "accept", ArrowUp: "up", ArrowDown: "down" }[event.key];
  else if (event.key === "Enter" && event.target === $("search")) rows[0]?.focus();
  if (!action) return;
  event.preventDefault();
  // A held key must not confirm lines that no one has looked at.
  if (!event.repeat || action === "up" || action === "down") actions[action]();
});

for (const button of document.querySelectorAll("[data-view]")) {
  button.onclick = () => (($("search").value = ""), inTurn(() => open(button.dataset.view)));
}
for (const button of document.querySelectorAll("[data-action]")) button.onclick = () => actions[button.dataset.action]();
$("accept-all").onclick = actions.acceptAll;
$("language").onclick = () => (translate(true), rows.forEach((row) => row.show()), showProgress());
let searching;
$("search").oninput = () => (clearTimeout(searching), (searching = setTimeout(() => inTurn(open), 250)));
new IntersectionObserver(([end]) => end.isIntersecting && rows.length && !exhausted && !isGrid() && inTurn(fetchMore)).observe($("status"));

async function poll() {
  showProgress((await call("progress")).result);
  desk ??= progress.desk;
  if (readWhenFetched === undefined) await open();
  else if (exhausted && progress.read !== readWhenFetched && !(isGrid() && rows.length)) await fetchMore();
}

translate();
inTurn(poll);
setInterval(() => (queue = queue.then(poll).catch(() => {})), 1500);
