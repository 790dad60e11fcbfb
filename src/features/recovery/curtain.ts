import { type Quoting, scanLine, settledLength } from "./openers.ts";

/** Every opener is completed by a piece that has one of these. */
const COMPLETES_OPENER = /[>=\].:{\n]/;

/** Lets streamed text through until a call may be opening, and holds all that follows. */
export class Curtain {
  #drawn = false;
  #shown = 0;
  #quoting: Quoting = {};
  #line = "";
  #shownOfLine = 0;

  get drawn(): boolean {
    return this.#drawn;
  }

  /** How many characters have been let through. */
  get shown(): number {
    return this.#shown;
  }

  /** Takes the next piece of the text, and returns what may be shown now. */
  push(piece: string): string {
    let visible = "";
    for (const part of piece.split(/(?<=\n)/)) {
      visible += this.#drawn ? "" : this.#extendLine(part);
    }
    this.#shown += visible.length;
    return visible;
  }

  #extendLine(part: string): string {
    this.#line += part;
    const settled = part.endsWith("\n") ? this.#line.length : settledLength(this.#line);
    if (settled === 0 || !COMPLETES_OPENER.test(part)) {
      return this.#showUpTo(settled);
    }
    const scanned = scanLine(this.#line, this.#quoting);
    if ("opener" in scanned) {
      this.#drawn = true;
      return this.#showUpTo(scanned.opener);
    }
    const visible = this.#showUpTo(settled);
    if (part.endsWith("\n")) {
      this.#quoting = scanned.quoting;
      this.#line = "";
      this.#shownOfLine = 0;
    }
    return visible;
  }

  #showUpTo(end: number): string {
    const visible = this.#line.slice(this.#shownOfLine, end);
    this.#shownOfLine += visible.length;
    return visible;
  }
}
