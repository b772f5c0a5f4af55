const SHRINKS_TO = 0.75, COLUMN_PIXELS = 320, OVERLAP = 1.2; // The overlap is in line heights.

/** A line's image. One that is too long to read in one piece is wrapped into strips that overlap. */
export class Picture {
  constructor(element, line) {
    Object.assign(this, { element, image: element.firstElementChild, source: `images/${line}` });
    this.image.onload = () => this.layOut();
    this.image.src = this.source;
  }

  get isLoaded() {
    return this.image.complete && this.image.naturalWidth > 0;
  }

  retry() {
    if (this.image.complete && !this.isLoaded) this.image.src = this.source;
  }

  layOut() {
    if (!this.isLoaded || !this.element.isConnected) return;
    const { naturalWidth: width, naturalHeight: height } = this.image;
    const isTall = height > 1.5 * width, ratio = isTall ? height / width : width / height;
    let thickness = +getComputedStyle(this.element).getPropertyValue("--picture");
    this.element.parentElement.style.setProperty("--length", `${isTall ? 0 : ratio * thickness}px`);
    const room = isTall ? COLUMN_PIXELS : this.element.clientWidth;
    const fitting = room / ratio, isWrapped = fitting < SHRINKS_TO * thickness;
    thickness = Math.min(thickness, Math.max(fitting, SHRINKS_TO * thickness));
    const count = isWrapped ? Math.ceil((ratio - OVERLAP) / Math.max(1, room / thickness - OVERLAP)) : 1;
    const length = ((ratio + OVERLAP * (count - 1)) / count) * thickness;
    const strips = Array.from({ length: count }, (_, place) => {
      const strip = this.element.children[place] ?? this.image.cloneNode(), along = `${(100 * place) / Math.max(1, count - 1)}%`;
      const [across, down] = isTall ? [thickness, length] : [length, thickness];
      Object.assign(strip.style, { width: `${across}px`, height: `${down}px`, objectPosition: `${along} ${along}` });
      return strip;
    });
    this.element.style.setProperty("--overlap", `${OVERLAP * thickness}px`);
    this.element.classList.toggle("tall", isTall);
    this.element.replaceChildren(...strips);
  }
}
