import { stdout } from "../outlet.ts";
import type { Layout } from "./input/editor.ts";
import { type Key, KeyDecoder } from "./input/keys.ts";

/** Terminals that know these show a frame at once, without flicker. The others ignore them. */
const BEGIN_FRAME = "\x1b[?2026h";
const END_FRAME = "\x1b[?2026l";
const FRAME_MS = 16;

/** The rest of an escape sequence arrives within this time, even over a slow link. */
const ESCAPE_MS = 80;
const PASTE_MARKS_ON = "\x1b[?2004h";
const PASTE_MARKS_OFF = "\x1b[?2004l";
const SHOW_CURSOR = "\x1b[?25h";
const SAVE_TITLE = "\x1b[22;2t";
/** The title is emptied first, for terminals that cannot restore one. */
const RESTORE_TITLE = "\x1b]2;\x07\x1b[23;2t";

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

/** Holds the terminal's modes and its keyboard, and gives them back however plank ends. */
export class Terminal {
  readonly #onKey: (key: Key) => void;
  readonly #keys = new KeyDecoder();
  readonly #text = new TextDecoder();
  #escapeTimer: Timer | undefined;
  #held = false;
  /** Whether the next read may hold what was typed before the terminal was raw. */
  #firstRead = false;
  #title: string | undefined;

  constructor(onKey: (key: Key) => void, onLost: () => void) {
    this.#onKey = onKey;
    process.stdin.on("end", onLost).on("error", onLost);
    process.on("exit", () => this.release());
  }

  acquire(): void {
    this.#held = true;
    this.#firstRead = true;
    process.stdin.setRawMode(true).on("data", this.#receive).resume();
    stdout.write(PASTE_MARKS_ON);
  }

  release(): void {
    if (this.#held) {
      this.#held = false;
      this.setTitle(undefined);
      stdout.write(PASTE_MARKS_OFF + SHOW_CURSOR);
      process.stdin.off("data", this.#receive).pause().setRawMode(false);
    }
  }

  setTitle(title: string | undefined): void {
    if (title !== this.#title) {
      stdout.write(this.#title === undefined ? "" : RESTORE_TITLE);
      stdout.write(title === undefined ? "" : `${SAVE_TITLE}\x1b]2;${title}\x07`);
      this.#title = title;
    }
  }

  readonly #receive = (bytes: Uint8Array): void => {
    clearTimeout(this.#escapeTimer);
    const input = this.#text.decode(bytes, { stream: true });
    // A terminal that is not raw turns Enter into a line feed, which is otherwise Ctrl-J.
    const typedAhead = this.#firstRead && input !== "\n" && !input.includes("\r");
    this.#firstRead = false;
    this.#keys.push(typedAhead ? input.replaceAll("\n", "\r") : input).forEach(this.#onKey);
    if (this.#keys.undecided) {
      this.#escapeTimer = setTimeout(() => this.#keys.settle().forEach(this.#onKey), ESCAPE_MS);
    }
  };
}
