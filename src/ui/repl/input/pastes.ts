import { plural } from "../../../core/text.ts";

/** A longer paste would push the words around it out of sight. */
const MOST_LINES = 10;
const MOST_CHARACTERS = 1000;

/** Unicode leaves plane 13 empty. The private planes are in use, for icons. */
const FIRST_MARK = 0xd0000;
const MARK = /[\u{d0000}-\u{dfffd}]/gu;

/** Long pastes. One character stands for each in the line, so that every key moves over it or cuts it whole. */
export class Pastes {
  readonly #held = new Map<string, { text: string; label: string }>();

  /** What to put in the line for a paste. */
  collapse(text: string): string {
    const lines = text.trimEnd().split("\n").length;
    if (lines <= MOST_LINES && text.length <= MOST_CHARACTERS) {
      return text;
    }
    const mark = String.fromCodePoint(FIRST_MARK + this.#held.size);
    const size = lines > 1 ? plural(lines, "line") : plural(text.length, "character");
    this.#held.set(mark, { text, label: `[Pasted ${size}]` });
    return mark;
  }

  /** The line as it is sent. */
  expand(line: string): string {
    return line.replaceAll(MARK, (mark) => this.#held.get(mark)?.text ?? mark);
  }

  /** The line as it is shown. */
  label(line: string): string {
    return line.replaceAll(MARK, (mark) => this.#held.get(mark)?.label ?? mark);
  }
}
