import { type Quoting, scanLine, settledLength } from "./openers.ts";

/** Every opener is completed by a piece that has one of these. */
const COMPLETES_OPENER = /[>=\].:{\n]/;

/** Each look at a stretch reads all of it. Past this length it must grow by a share first, which keeps the work linear. */
const LONG_STRETCH = 4096;
const GROWTH = 1 + 1 / 16;

/** Lets streamed text through until a call may be opening, and holds all that follows unless it proves to be none. */
export class OutputFilter {
  readonly #isProse: (text: string) => boolean;
  #holding = false;
  #shown = 0;
  #quoting: Quoting = {};
  /** While it is holding, this runs on over every line that is held. */
  #line = "";
  #shownOfLine = 0;
  /** How long `#line` was at the last look. */
  #examined = 0;
  #atLineStart = true;

  /** `isProse` says whether a text holds no call, whole or begun. */
  constructor(isProse: (text: string) => boolean) {
    this.#isProse = isProse;
  }

  get holding(): boolean {
    return this.#holding;
  }

  /** How many characters have been let through. */
  get shown(): number {
    return this.#shown;
  }

  /** Takes the next piece of the text, and returns what may be shown now. */
  push(piece: string): string {
    let visible = "";
    for (const part of piece.split(/(?<=\n)/)) {
      visible += this.#holding ? this.#hold(part) : this.#extendLine(part);
      this.#atLineStart = part === "" ? this.#atLineStart : part.endsWith("\n");
    }
    this.#shown += visible.length;
    return visible;
  }

  #extendLine(part: string): string {
    this.#line += part;
    if (!part.endsWith("\n") && !this.#isDue()) {
      return "";
    }
    const added = this.#line.slice(this.#examined);
    this.#examined = this.#line.length;
    const settled = part.endsWith("\n") ? this.#line.length : settledLength(this.#line);
    if (settled === 0 || !COMPLETES_OPENER.test(added)) {
      return this.#showUpTo(settled);
    }
    const scanned = scanLine(this.#line, this.#quoting);
    if ("opener" in scanned) {
      this.#holding = true;
      return this.#showUpTo(scanned.opener);
    }
    const visible = this.#showUpTo(settled);
    if (part.endsWith("\n")) {
      this.#quoting = scanned.quoting;
      this.#startLine();
    }
    return visible;
  }

  /** Every dialect has named its tool by the end of a paragraph that holds more than the marker. */
  #hold(part: string): string {
    this.#line += part;
    if (part !== "\n" || !this.#atLineStart || !this.#isDue()) {
      return "";
    }
    this.#examined = this.#line.length;
    const held = this.#line.slice(this.#shownOfLine);
    if (!/\S\s+\S/.test(held) || !this.#isProse(held)) {
      return "";
    }
    for (const line of this.#line.split(/(?<=\n)/)) {
      const scanned = scanLine(line, this.#quoting);
      this.#quoting = "quoting" in scanned ? scanned.quoting : {};
    }
    const visible = this.#showUpTo(this.#line.length);
    this.#holding = false;
    this.#startLine();
    return visible;
  }

  #isDue(): boolean {
    return this.#line.length < LONG_STRETCH || this.#line.length >= this.#examined * GROWTH;
  }

  #startLine(): void {
    this.#examined = 0;
    this.#line = "";
    this.#shownOfLine = 0;
  }

  #showUpTo(end: number): string {
    const visible = this.#line.slice(this.#shownOfLine, end);
    this.#shownOfLine += visible.length;
    return visible;
  }
}
