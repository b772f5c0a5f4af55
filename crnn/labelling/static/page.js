import { call, showMessage } from "./calls.js";
import { isSame, Row } from "./row.js";
import { drafts, undoSteps, view } from "./storage.js";
import { say, translate } from "./words.js";

const $ = (id) => document.getElementById(id);
const ROWS_A_FETCH = 12, ROWS_A_GRID = 18, MOST_ROWS_A_FETCH = 200, ROWS_AHEAD = 6, UNDOABLE = 200;
const POLL_MS = 1500, TICK_MS = 250, TICKS_TO_SEE = 5;
let rows = [], current, progress, listedAt, search = "", isGrid = false, exhausted = false, awaitsNext = false;
let edits = 0, waiting = 0;

// One call at a time, in the order of the keys pressed.
let queue = Promise.resolve();
function inTurn(work) {
  document.body.ariaBusy = ++waiting > 0;
  return (queue = queue
    .then(work)
    .catch((error) => notify(error.code ?? "failed", error.detail ?? error.message))
    .finally(() => (showProgress(), (document.body.ariaBusy = --waiting > 0))));
}

const notify = (code, detail) => showMessage($("notice"), code, detail);
const ids = (some) => some.map((row) => row.line);
const rowOf = (line) => rows.find((row) => row.line === line);
const stage = () => `${progress.start} ${progress.read}`;

function showProgress() {
  if (!progress) return;
  const isReading = progress.read < progress.total, unsaved = rows.filter((row) => row.draft && row !== current).length;
  Object.assign($("bar"), { max: progress.total, value: progress.confirmed + progress.rejected });
  $("counts").textContent = say("counts", progress) + (isReading ? say("reading", progress) : "");
  Object.assign($("unsaved"), { hidden: !unsaved, textContent: say("unsavedCount", { count: unsaved }) });
  $("status").textContent = exhausted ? say(!isReading ? "empty" : search ? "searching" : "waiting", progress) : "";
  if ($("command").textContent !== progress.command) $("command").textContent = progress.command;
  $("finish").hidden = !progress.confirmed || !(exhausted || !progress.open);
  $("accept-all").hidden = !isGrid || !rows.length;
  $("accept-all").textContent = rows.some(isAcceptable) ? say("acceptAll", { count: seenRows().length }) : say("nextScreen");
}

// The list.

function newRow(data) {
  const row = Object.assign(new Row(data), { ticksInView: [0, 0] });
  row.input.onfocus = () => {
    [current, row.isVisited, awaitsNext] = [row, true, false];
    if (!isGrid && !exhausted && rows.indexOf(row) >= rows.length - ROWS_AHEAD) inTurn(() => list(rows));
  };
  row.element.onclick = (event) => event.target.matches("textarea, button") || !getSelection().isCollapsed || row.input.focus();
  row.part(".replace").onclick = () => (row.rebase(row.data, row.input.value), row.focus(), decide([row], "confirmed"));
  row.part(".discard").onclick = () => (row.rememberText(), row.rebase(), row.focus(), notify());
  return row;
}

/** The focused row is never taken out and put back, which would end an input method's composition. */
function showRows(next) {
  for (const row of rows) if (!next.includes(row)) row.element.remove();
  rows = next;
  if (!rows.includes(current)) current = undefined;
  const place = rows.indexOf(current), elements = rows.map((row) => row.element);
  if (current) current.element.before(...elements.slice(0, place)), current.element.after(...elements.slice(place + 1));
  else $("lines").replaceChildren(...elements);
}

async function fetchLines(wanted, shown, count) {
  const answer = await call("lines", { ...wanted, shown, count });
  progress = answer.progress;
  [exhausted, listedAt] = [answer.lines.length < count, stage()];
  return answer.lines;
}

/** Show `kept`, and after them the lines that come next. */
async function list(kept) {
  const count = isGrid ? ROWS_A_GRID : Math.min(MOST_ROWS_A_FETCH, Math.max(ROWS_A_FETCH, rows.length - kept.length));
  const lines = await fetchLines({ view: view.value, search }, ids(kept), count);
  showRows([...new Set([...kept, ...settledRows(), ...lines.map((data) => rowOf(data.line) ?? newRow(data))])]);
  if (document.activeElement === $("search")) return;
  if (!current) rows[0]?.focus();
  else if (awaitsNext) move(1);
}

/** The rows that the person has reached. Those below them may still give way to less confident ones. */
function settledRows() {
  const isSettled = (row) => row.isVisited || row.draft || row.element.getBoundingClientRect().top < 0;
  return rows.slice(0, rows.findLastIndex(isSettled) + 1);
}

/** Lines with unsaved text come first in every view, so that none is forgotten. */
async function open(chosen = view.value) {
  const wanted = { view: chosen, search: $("search").value.trim() }, asGrid = chosen === "confident" && !wanted.search;
  const drafted = (await call("status", { shown: Object.keys(drafts.value) })).lines;
  const lines = await fetchLines(wanted, ids(drafted), asGrid ? ROWS_A_GRID : ROWS_A_FETCH);
  [view.value, search, isGrid] = [chosen, wanted.search, asGrid];
  view.save();
  for (const button of document.querySelectorAll("[data-view]")) button.ariaCurrent = !search && button.dataset.view === chosen;
  $("lines").classList.toggle("grid", isGrid);
  const kept = rows.filter((row) => row.draft);
  showRows([...kept, ...[...drafted, ...lines].filter((data) => !ids(kept).includes(data.line)).map(newRow)]);
  for (const row of kept) (row.ticksInView = [0, 0]), row.picture.layOut();
  scrollTo(0, 0);
  if (document.activeElement !== $("search")) (current ?? rows[0])?.focus();
}

async function poll() {
  try {
    const answer = await call("status", { shown: ids(rows) });
    progress = answer.progress;
    showMessage($("trouble"), progress.failure && "readingStopped", progress.failure ?? "");
    let isOutdated = listedAt !== stage();
    for (const data of answer.lines) {
      const row = rowOf(data.line);
      isOutdated ||= !isSame(row.data.decision, data.decision);
      if (JSON.stringify(data) !== JSON.stringify(row.data)) row.show(data);
      if (!data.error) row.picture.retry();
    }
    if (!listedAt) await open();
    else if (isOutdated && !(isGrid && rows.length)) await list(settledRows());
  } catch (error) {
    showMessage($("trouble"), error.code ?? "failed", error.detail ?? error.message);
  }
}

// Decisions. An answer never moves the focus under someone who is typing.

function pushUndoStep(step) {
  undoSteps.value = [...undoSteps.value.filter((each) => each.length), step].slice(-UNDOABLE);
  undoSteps.save();
}

function decide(chosen, state) {
  const empty = state === "confirmed" && chosen.find((row) => !row.hasConflict && !row.input.value.trim());
  if (empty) return notify("emptyLabel"), empty.focus();
  const asked = chosen.map((row) => ({ row, shown: row.input.value, isTyped: Boolean(row.draft) }));
  return inTurn(async () => {
    const changes = asked.map(({ row, shown, isTyped }) => {
      const text = state === "confirmed" || isTyped ? shown : row.base[1];
      return { line: row.line, was: row.base, now: [state, text] };
    });
    const step = [];
    try {
      const answer = await call("decisions", { changes });
      progress = answer.progress;
      answer.lines.forEach((data, place) => {
        const { row, shown, isTyped } = asked[place];
        if (answer.stale.includes(row.line)) return row.show(data);
        row.rebase(data, row.input.value === shown ? data.text : row.input.value);
        step.push({ line: row.line, was: data.decision, now: changes[place].was, typed: isTyped ? shown : undefined });
      });
      notify(answer.stale.length && "conflict");
    } finally {
      pushUndoStep(step);
    }
  });
}

function decideCurrent(state) {
  const row = current;
  if (!row || !decide([row], state) || (row.hasConflict && row.draft)) return;
  move(1);
  awaitsNext = current === row;
}

async function undo(editsBefore) {
  const step = undoSteps.value.at(-1);
  if (!step) return;
  const changes = step.map(({ line, was, now }) => ({ line, was, now }));
  const answer = await call("decisions", { changes }).catch((error) => {
    if (error.code === "unknownLine") undoSteps.value.pop(), undoSteps.save();
    throw error;
  });
  undoSteps.value.pop();
  undoSteps.save();
  progress = answer.progress;
  showRows([...answer.lines.filter((data) => !rowOf(data.line)).map(newRow), ...rows]);
  answer.lines.forEach((data, place) => {
    const row = Object.assign(rowOf(data.line), { isVisited: true });
    if (answer.stale.includes(data.line)) row.show(data);
    else row.rebase(data, row.draft?.text ?? step[place].typed);
  });
  notify(!step.length ? "nothingToUndo" : answer.stale.length && "notUndone");
  if (step.length && edits === editsBefore) rowOf(step[0].line).focus();
}

const isAcceptable = (row) => !row.hasConflict && (row.state === "open" || (row.state === "confirmed" && row.draft));
const seenRows = () => rows.filter((row) => isAcceptable(row) && Math.min(...row.ticksInView) >= TICKS_TO_SEE);

/** A row counts as seen once its top and its bottom have each been in the window for a second, with its image. */
function countTicksInView() {
  if (!isGrid || document.hidden) return;
  const from = document.querySelector("header").getBoundingClientRect().bottom, to = document.querySelector("footer").getBoundingClientRect().top;
  for (const row of rows.filter((each) => each.picture.isLoaded)) {
    const edges = [row.picture.element.getBoundingClientRect().top, row.input.getBoundingClientRect().bottom];
    edges.forEach((edge, side) => (row.ticksInView[side] += from <= edge && edge <= to));
  }
  showProgress();
}

function acceptAll() {
  if (!isGrid) return;
  const seen = seenRows();
  if (!seen.length && rows.some(isAcceptable)) return notify("unseen");
  if (seen.length && !decide(seen, "confirmed")) return;
  for (const row of rows) row.ticksInView = [0, 0];
  inTurn(open);
}

function nextAlternative(row, editsBefore) {
  inTurn(async () => {
    if (!row.offered.length) row.offered = await call(`alternatives/${row.line}`);
    if (row === current && edits === editsBefore) row.nextAlternative();
  });
}

function move(step) {
  rows[rows.indexOf(current) + step]?.focus();
}

const actions = {
  accept: () => decideCurrent("confirmed"),
  skip: () => decideCurrent("skipped"),
  reject: () => decideCurrent("rejected"),
  acceptAll,
  alternative: () => current && nextAlternative(current, edits),
  undo: (editsBefore = edits) => inTurn(() => undo(editsBefore)),
  up: () => move(-1),
  down: () => move(1),
};

document.addEventListener("keydown", (event) => {
  // An input method's keys choose characters. Safari ends the composition first, but still says 229.
  if (event.isComposing || event.keyCode === 229) return;
  let action = event.altKey && !event.ctrlKey && { KeyA: "alternative", KeyS: "skip", KeyX: "reject", KeyZ: "undo" }[event.code];
  if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) action = "acceptAll";
  else if (event.target.matches("textarea")) action ||= { Enter: "accept", ArrowUp: "up", ArrowDown: "down" }[event.key];
  else if (event.key === "Enter" && event.target === $("search")) event.preventDefault(), rows[0]?.focus();
  if (!action) return;
  event.preventDefault();
  // A held key must not confirm lines that no one has looked at.
  if (!event.repeat || action === "up" || action === "down") actions[action]();
});

for (const button of document.querySelectorAll("[data-view]")) {
  button.onclick = () => (($("search").value = ""), inTurn(() => open(button.dataset.view)));
}
for (const button of document.querySelectorAll("[data-action]")) {
  button.onmousedown = (event) => event.preventDefault(); // The text box keeps the focus.
  button.onclick = () => actions[button.dataset.action]();
}
$("lines").addEventListener("input", () => (edits++, (awaitsNext = false)));
$("unsaved").onclick = () => rows.find((row) => row.draft && row !== current)?.focus();
$("language").onclick = () => (translate(true), rows.forEach((row) => row.show()), notify(), showProgress());
let searching;
$("search").oninput = () => (clearTimeout(searching), (searching = setTimeout(() => inTurn(open), 250)));
new IntersectionObserver(([end]) => end.isIntersecting && rows.length && !exhausted && !isGrid && inTurn(() => list(rows))).observe($("status"));
addEventListener("resize", () => rows.forEach((row) => row.picture.layOut()));
addEventListener("beforeunload", (event) => (rows.some((row) => row.draft) || !$("trouble").hidden) && event.preventDefault());

translate();
setInterval(countTicksInView, TICK_MS);
for (;;) {
  await inTurn(poll);
  await new Promise((resolve) => setTimeout(resolve, POLL_MS));
}
