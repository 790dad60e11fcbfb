import { stdout } from "../outlet.ts";
import type { Layout } from "./input/layout.ts";

/** Terminals that know these show a frame at once, without flicker. The others ignore them. */
const BEGIN_FRAME = "\x1b[?2026h";
const END_FRAME = "\x1b[?2026l";
const FRAME_MS = 16;

/** Prints into the terminal's own scrollback, and redraws a few live rows below what it has printed. */
export class Screen {
  readonly #compose: () => Layout;
  #unprinted = "";
  #drawn: Layout | undefined;
  #due = false;
  #paused = false;

  /** Each of the live rows must fit the window's width, and all of them its height. */
  constructor(compose: () => Layout) {
    this.#compose = compose;
  }

  print(rows: string[]): void {
    this.#unprinted += rows.map((row) => `${row}\r\n`).join("");
    this.update();
  }

  update(): void {
    if (!this.#due) {
      this.#due = true;
      setTimeout(() => this.#draw(), FRAME_MS);
    }
  }

  /** Takes the live rows away, prints what is due, and holds back later output until `resume`. */
  pause(): void {
    stdout.write(this.#erase() + this.#unprinted);
    this.#unprinted = "";
    this.#paused = true;
  }

  resume(): void {
    this.#paused = false;
    this.update();
  }

  clear(): void {
    stdout.write("\x1b[H\x1b[2J");
    this.#drawn = undefined;
  }

  #draw(): void {
    this.#due = false;
    if (this.#paused) {
      return;
    }
    const frame = this.#compose();
    if (this.#unprinted === "" && Bun.deepEquals(frame, this.#drawn)) {
      return;
    }
    const { rows, cursor } = frame;
    const place = `\r${move(rows.length - 1 - cursor.row, "A")}${move(cursor.column, "C")}`;
    stdout.write(BEGIN_FRAME + this.#erase() + this.#unprinted + rows.join("\r\n") + place + END_FRAME);
    this.#unprinted = "";
    this.#drawn = frame;
  }

  /** A window that has narrowed has folded the rows that were drawn, so they are counted anew. */
  #erase(): string {
    if (this.#drawn === undefined) {
      return "";
    }
    const { rows, cursor } = this.#drawn;
    const columns = process.stdout.columns || Infinity;
    const heights = rows
      .slice(0, cursor.row)
      .map((row) => Math.max(1, Math.ceil(Bun.stringWidth(row) / columns)));
    const above = heights.reduce((sum, height) => sum + height, Math.floor(cursor.column / columns));
    this.#drawn = undefined;
    // Erasing from the top left corner would make some terminals push the live rows into their scrollback.
    return `\r${move(above, "A")}\x1b[K\x1b[C\x1b[J\r`;
  }
}

function move(cells: number, direction: "A" | "C"): string {
  return cells > 0 ? `\x1b[${cells}${direction}` : "";
}
