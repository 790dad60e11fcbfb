import { stdout } from "../outlet.ts";
import { type Key, KeyDecoder } from "./input/keys.ts";

/** The rest of an escape sequence arrives within this time, even over a slow link. */
const ESCAPE_MS = 80;
const PASTE_MARKS_ON = "\x1b[?2004h";
const PASTE_MARKS_OFF = "\x1b[?2004l";
const SHOW_CURSOR = "\x1b[?25h";
const SAVE_TITLE = "\x1b[22;2t";
/** The title is emptied first, for terminals that cannot restore one. */
const RESTORE_TITLE = "\x1b]2;\x07\x1b[23;2t";

/** Holds the terminal's modes and its keyboard, and gives them back however plank ends. */
export class Terminal {
  readonly #onKey: (key: Key) => void;
  readonly #keys = new KeyDecoder();
  readonly #text = new TextDecoder();
  #escapeTimer: Timer | undefined;
  #held = false;
  #title: string | undefined;

  constructor(onKey: (key: Key) => void, onLost: () => void) {
    this.#onKey = onKey;
    process.stdin.on("end", onLost).on("error", onLost);
    process.on("exit", () => this.release());
  }

  acquire(): void {
    this.#held = true;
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
    this.#keys.push(this.#text.decode(bytes, { stream: true })).forEach(this.#onKey);
    if (this.#keys.undecided) {
      this.#escapeTimer = setTimeout(() => this.#keys.settle().forEach(this.#onKey), ESCAPE_MS);
    }
  };
}
