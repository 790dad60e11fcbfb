import { lineEnd, lineStart } from "../../../core/lines.ts";
import { reveal } from "../../../core/sanitize.ts";
import type { KeyName } from "./keys.ts";

/** Finding a boundary looks this far around the cursor, so a key costs no more in a huge paste. */
const NEIGHBOURHOOD = 512;

export interface Layout {
  rows: string[];
  cursor: { row: number; column: number };
}

/** Only this much text on each side of the cursor is laid out. It moves in whole blocks, to keep rows steady. */
const BLOCK = 2000;

const graphemes = new Intl.Segmenter();

/** The text being typed. The cursor moves by what a person sees as one character. */
export class Editor {
  text = "";
  cursor = 0;
  #cut = "";

  get before(): string {
    return this.text.slice(0, this.cursor);
  }

  set(text: string): void {
    this.text = text;
    this.cursor = text.length;
  }

  insert(text: string): void {
    this.replace(this.cursor, this.cursor, text);
  }

  replace(start: number, end: number, text: string): void {
    this.text = this.text.slice(0, start) + text + this.text.slice(end);
    this.cursor = start + text.length;
  }

  /** Keys that are not about editing are ignored. */
  press(key: KeyName): void {
    const actions: Partial<Record<KeyName, () => unknown>> = {
      left: () => (this.cursor = this.#previous()),
      right: () => (this.cursor = this.#next()),
      wordLeft: () => (this.cursor = this.#wordStart()),
      wordRight: () => (this.cursor = this.#wordEnd()),
      lineStart: () => (this.cursor = lineStart(this.text, this.cursor)),
      lineEnd: () => (this.cursor = lineEnd(this.text, this.cursor)),
      backspace: () => this.replace(this.#previous(), this.cursor, ""),
      delete: () => this.replace(this.cursor, this.#next(), ""),
      cutWordLeft: () => this.#cutTo(this.#wordStart()),
      cutWordRight: () => this.#cutTo(this.#wordEnd()),
      cutToStart: () => this.#cutTo(Math.min(lineStart(this.text, this.cursor), this.#previous())),
      cutToEnd: () => this.#cutTo(Math.max(lineEnd(this.text, this.cursor), this.#next())),
      yank: () => this.insert(this.#cut),
      newline: () => this.insert("\n"),
    };
    actions[key]?.();
  }

  /** Moves to the same column of the line above or below. Returns false if there is none. */
  moveLine(direction: "up" | "down"): boolean {
    const start = lineStart(this.text, this.cursor);
    const target = direction === "up" ? start - 1 : lineEnd(this.text, this.cursor) + 1;
    if (target < 0 || target > this.text.length) {
      return false;
    }
    const column = Bun.stringWidth(this.text.slice(start, this.cursor));
    this.cursor = lineStart(this.text, target);
    const line = this.text.slice(this.cursor, lineEnd(this.text, target));
    let width = 0;
    for (const { segment } of graphemes.segment(line)) {
      width += Bun.stringWidth(segment);
      if (width > column) {
        break;
      }
      this.cursor += segment.length;
    }
    return true;
  }

  #cutTo(position: number): void {
    const [start, end] = [Math.min(position, this.cursor), Math.max(position, this.cursor)];
    this.#cut = this.text.slice(start, end) || this.#cut;
    this.replace(start, end, "");
  }

  #behind(): string {
    return this.text.slice(Math.max(0, this.cursor - NEIGHBOURHOOD), this.cursor);
  }

  #ahead(): string {
    return this.text.slice(this.cursor, this.cursor + NEIGHBOURHOOD);
  }

  #previous(): number {
    return this.cursor - ([...graphemes.segment(this.#behind())].at(-1)?.segment.length ?? 0);
  }

  #next(): number {
    const [first] = graphemes.segment(this.#ahead());
    return this.cursor + (first?.segment.length ?? 0);
  }

  #wordStart(): number {
    return this.cursor - (/\S*\s*$/.exec(this.#behind())?.[0].length ?? 0);
  }

  #wordEnd(): number {
    return this.cursor + (/^\s*\S*/.exec(this.#ahead())?.[0].length ?? 0);
  }
}

/** Breaks `text` into rows of `width` cells, and keeps the `mostRows` around the cursor. */
export function layOut(text: string, cursor: number, width: number, mostRows: number): Layout {
  const start = Math.max(0, (Math.floor(cursor / BLOCK) - 1) * BLOCK);
  const whole = layOutAll(text.slice(start, start + 3 * BLOCK), cursor - start, width);
  const centred = whole.cursor.row - Math.floor(mostRows / 2);
  const first = Math.max(0, Math.min(centred, whole.rows.length - mostRows));
  return {
    rows: whole.rows.slice(first, first + mostRows),
    cursor: { row: whole.cursor.row - first, column: whole.cursor.column },
  };
}

function layOutAll(text: string, cursor: number, width: number): Layout {
  const rows = [""];
  let column = 0;
  let place: Layout["cursor"] | undefined;
  // The line break at the end stands for the place after the last character.
  for (const { segment, index } of graphemes.segment(`${text}\n`)) {
    for (const cell of cellsOf(segment)) {
      const cellWidth = Bun.stringWidth(cell);
      if (column > 0 && column + cellWidth > width) {
        rows.push("");
        column = 0;
      }
      place ??= index + segment.length > cursor ? { row: rows.length - 1, column } : undefined;
      rows[rows.length - 1] += cell;
      column += cellWidth;
    }
    if (segment.endsWith("\n")) {
      rows.push("");
      column = 0;
    }
  }
  return { rows: rows.slice(0, -1), cursor: place ?? { row: 0, column: 0 } };
}

function cellsOf(grapheme: string): string[] {
  const shown = grapheme.endsWith("\n") ? "" : reveal(grapheme).replace("\t", "  ");
  return shown === grapheme || shown === "" ? [shown] : Array.from(shown);
}
