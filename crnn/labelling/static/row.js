import { say } from "./words.js";

/** One image above its text box. What is typed outlasts a reload until it is decided. */
export class Row {
  constructor(data, desk) {
    this.element = document.getElementById("line").content.firstElementChild.cloneNode(true);
    this.input = this.element.querySelector("input");
    this.draftKey = `draft ${desk} ${data.line}`;
    const image = this.element.querySelector("img");
    image.src = `images/${data.line}`;
    image.onload = () => image.classList.toggle("tall", image.naturalHeight > 1.5 * image.naturalWidth);
    this.input.ariaLabel = data.title;
    this.input.value = sessionStorage[this.draftKey] ?? data.text;
    this.input.oninput = () => this.type(this.input.value);
    this.input.onscroll = () => (this.element.querySelector(".marks").scrollLeft = this.input.scrollLeft);
    this.show(data);
  }

  show(data = this.data) {
    this.data = data;
    const [state, saved] = data.decision;
    this.element.dataset.state = state;
    this.element.querySelector("b").textContent = say(state) + (saved && saved !== this.input.value ? `: ${saved}` : "");
    const notes = [data.title, data.error ?? (data.confidence === null ? "" : `${Math.floor(100 * data.confidence)}%`)];
    if (data.reading && data.reading !== data.text) notes.push(say("modelReads", data));
    this.element.querySelector(".about span").textContent = notes.filter(Boolean).join(" · ");
    const marked = this.input.value === data.text ? data.marked : [];
    const parts = [...this.input.value].map((char, place) =>
      marked.includes(place) ? Object.assign(document.createElement("mark"), { textContent: char }) : char,
    );
    this.element.querySelector(".marks").replaceChildren(...parts);
  }

  type(text) {
    if (this.input.value !== text) this.input.value = text;
    sessionStorage[this.draftKey] = text;
    this.show();
  }

  saved(data) {
    delete sessionStorage[this.draftKey];
    this.show(data);
  }

  focus() {
    this.input.focus({ preventScroll: true });
    this.element.scrollIntoView({ block: "center" });
  }

  async nextAlternative(fetchAlternatives) {
    this.alternatives ??= [...new Set([this.data.text, ...(await fetchAlternatives())])].filter(Boolean);
    const buttons = this.alternatives.map((text) =>
      Object.assign(document.createElement("button"), { textContent: text, tabIndex: -1, onclick: () => (this.type(text), this.focus()) }),
    );
    this.element.querySelector(".alternatives").replaceChildren(...buttons);
    const next = (this.alternatives.indexOf(this.input.value) + 1) % this.alternatives.length;
    if (buttons.length) this.type(this.alternatives[next]);
  }
}
