import { Picture } from "./picture.js";
import { drafts, earlierTexts } from "./storage.js";
import { say } from "./words.js";

export const isSame = (one, other) => one[0] === other[0] && one[1] === other[1];

/** One image above its text box. Typed text is a draft until the server holds it. */
export class Row {
  constructor(data) {
    this.element = document.getElementById("line").content.firstElementChild.cloneNode(true);
    this.line = this.element.dataset.line = data.line;
    this.picture = new Picture(this.part(".picture"), data.line);
    this.input = this.part("textarea");
    this.input.ariaLabel = data.title;
    this.input.onbeforeinput = (event) => void (event.inputType === "insertLineBreak" && event.preventDefault());
    this.input.oninput = () => this.type(this.input.value.replaceAll("\n", " "));
    /** The decision that this tab started from. If the server's differs, another tab made it. */
    this.base = this.draft?.base ?? data.decision;
    this.offered = [];
    this.show(data);
    if (earlierTexts.value[this.line] && this.state !== "confirmed") this.showAlternatives();
  }

  part(selector) {
    return this.element.querySelector(selector);
  }

  get draft() {
    return drafts.value[this.line];
  }

  get state() {
    return this.data.decision[0];
  }

  get hasConflict() {
    return !isSame(this.base, this.data.decision);
  }

  show(data = this.data) {
    this.data = data;
    const [state, saved] = data.decision;
    if (state === "open") this.base = data.decision;
    if (this.draft) this.keepDraft(saved && this.draft.text === saved ? undefined : this.draft.text);
    const text = this.draft?.text ?? data.text;
    if (this.input.value !== text) this.input.value = text;
    const marked = this.draft ? [] : data.marked;
    const parts = [...text].map((char, place) =>
      marked.includes(place) ? Object.assign(document.createElement("mark"), { textContent: char }) : char,
    );
    this.part(".marks").replaceChildren(...parts);
    this.element.dataset.state = state;
    this.element.classList.toggle("conflict", this.hasConflict);
    this.say("b", say(state) + (saved && saved !== text && state !== "open" ? `: ${saved}` : ""));
    this.say("em", [this.hasConflict && say("elsewhere"), this.draft && say("unsaved")].filter(Boolean).join(" "));
    this.say(".replace", this.hasConflict && this.draft && say("replace"));
    this.say(".discard", this.draft ? say("discard") : this.hasConflict && say("unlock"));
    const confidence = data.confidence === null ? "" : `${Math.floor(100 * data.confidence)}%`;
    const notes = [data.title, data.error ? say("unreadable", { detail: data.error }) : confidence];
    if (data.reading && data.reading !== text) notes.push(say("modelReads", data));
    this.say(".about span", notes.filter(Boolean).join(" · "));
  }

  say(selector, text) {
    const part = this.part(selector);
    part.hidden = !text;
    if (text && part.textContent !== text) part.textContent = text; // Writing it again would end a selection.
  }

  keepDraft(text) {
    if (text === undefined) delete drafts.value[this.line];
    else drafts.value[this.line] = { text, base: this.base };
    drafts.save();
  }

  type(text) {
    this.keepDraft(text === this.data.text ? undefined : text);
    this.show();
  }

  /** Go on from the server's decision as this tab's own, with `text` in the box. */
  rebase(data = this.data, text = data.text) {
    Object.assign(this, { data, base: data.decision });
    this.type(text);
  }

  /** What the box holds stays among the alternatives when something else takes its place. */
  rememberText() {
    const text = this.input.value;
    if (!this.draft || !text || this.alternatives.includes(text)) return;
    (earlierTexts.value[this.line] ??= []).push(text);
    earlierTexts.save();
  }

  get alternatives() {
    return [...new Set([...(earlierTexts.value[this.line] ?? []), this.data.text, ...this.offered])].filter(Boolean);
  }

  choose(text) {
    this.rememberText();
    this.type(text);
    this.showAlternatives();
  }

  showAlternatives() {
    const buttons = this.alternatives.map((each) =>
      Object.assign(document.createElement("button"), { textContent: each, tabIndex: -1, onclick: () => (this.choose(each), this.focus()) }),
    );
    this.part(".alternatives").replaceChildren(...buttons);
  }

  nextAlternative() {
    this.rememberText();
    const all = this.alternatives, place = all.indexOf(this.input.value);
    if (all.length) this.choose(all[(place + 1) % all.length]);
  }

  focus() {
    this.input.focus({ preventScroll: true });
    this.element.scrollIntoView({ block: "center" });
  }
}
