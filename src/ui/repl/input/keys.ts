/** What terminals send for each key. `LiveSurface`, `Prompt` and `Editor` each act on some of the names. */
const KEY_SEQUENCES = {
  enter: ["\r", "\r\n", "\x1bOM"],
  newline: ["\n", "\x1b\r", "\x1b\n", "\x1b[13;2u", "\x1b[27;2;13~"],
  tab: ["\t"],
  cycleMode: ["\x1b[Z", "\x1b[9;2u", "\x1b[27;2;9~"],
  escape: ["\x1b"],
  interrupt: ["\x03"],
  leave: ["\x04"],
  suspend: ["\x1a"],
  clearScreen: ["\x0c"],
  search: ["\x12"],
  openEditor: ["\x07"],
  expand: ["\x0f"],
  pasteImage: ["\x16"],
  up: ["\x1b[A", "\x1bOA", "\x10"],
  down: ["\x1b[B", "\x1bOB", "\x0e"],
  left: ["\x1b[D", "\x1bOD", "\x02"],
  right: ["\x1b[C", "\x1bOC", "\x06"],
  wordLeft: ["\x1bb", "\x1b[1;3D", "\x1b[1;5D", "\x1b[1;9D", "\x1b\x1b[D", "\x1b\x1bOD"],
  wordRight: ["\x1bf", "\x1b[1;3C", "\x1b[1;5C", "\x1b[1;9C", "\x1b\x1b[C", "\x1b\x1bOC"],
  lineStart: ["\x01", "\x1b[H", "\x1bOH", "\x1b[1~", "\x1b[7~"],
  lineEnd: ["\x05", "\x1b[F", "\x1bOF", "\x1b[4~", "\x1b[8~"],
  backspace: ["\x7f", "\b"],
  delete: ["\x1b[3~"],
  cutWordLeft: ["\x17", "\x1b\x7f"],
  cutWordRight: ["\x1bd", "\x1b[3;3~", "\x1b[3;5~", "\x1b\x1b[3~"],
  cutToStart: ["\x15"],
  cutToEnd: ["\x0b"],
  yank: ["\x19"],
};

export type KeyName = keyof typeof KEY_SEQUENCES;
export type Key = { name: KeyName } | { name: "text" | "paste"; text: string };

const keyNames = new Map(
  Object.entries(KEY_SEQUENCES).flatMap(([name, sequences]) =>
    sequences.map((sequence) => [sequence, name as KeyName] as const),
  ),
);

const PASTE_START = "\x1b[200~";
const PASTE_END = "\x1b[201~";
/** iTerm2 sends Option with an arrow as one more escape before it. No paste begins that way. */
const TOKEN =
  /^(?:(?<text>[^\0-\x1f\x7f]+)|(?:\x1b(?!\x1b\[200~))?\x1b(?:\[[0-?]*[ -/]*|O)[@-~]|\x1b[^\x1b\x03]|\r\n|[^])/u;
const UNFINISHED = /^\x1b{1,2}(?:\[[0-?]*[ -/]*|O)?$/;

/** Turns what a terminal sends into keys, however it is split across reads. */
export class KeyDecoder {
  #pending = "";
  #pasting = false;
  #escaped = false;

  /** Whether the input ends in escapes, which are the Esc key unless more follows at once. */
  get undecided(): boolean {
    return !this.#pasting && /^\x1b+$/.test(this.#pending);
  }

  push(input: string): Key[] {
    const keys: Key[] = [];
    const searched = Math.max(0, this.#pending.length - PASTE_END.length);
    this.#pending += this.#mend(input);
    this.#escaped = false;
    if (this.#pasting && !this.#takePaste(keys, searched)) {
      return keys;
    }
    while (this.#pending !== "" && !this.#pasting && !UNFINISHED.test(this.#pending)) {
      this.#takeKey(keys);
    }
    return keys;
  }

  /** Called when nothing followed an escape. */
  settle(): Key[] {
    if (!this.undecided) {
      return [];
    }
    const keys = Array.from(this.#pending, (): Key => ({ name: "escape" }));
    this.#pending = "";
    this.#escaped = true;
    return keys;
  }

  /** A paste's start may lag behind its escape. If its end is lost, Ctrl-C must still get through. */
  #mend(input: string): string {
    if (this.#escaped && input.startsWith(PASTE_START.slice(1))) {
      return `\x1b${input}`;
    }
    return this.#pasting && input === "\x03" ? PASTE_END + input : input;
  }

  #takeKey(keys: Key[]): void {
    const match = TOKEN.exec(this.#pending);
    const token = match?.[0] ?? this.#pending;
    const name = keyNames.get(token);
    this.#pending = this.#pending.slice(token.length);
    if (token === PASTE_START) {
      this.#pasting = true;
      this.#takePaste(keys, 0);
    } else if (name !== undefined) {
      keys.push({ name });
    } else if (match?.groups?.text !== undefined) {
      keys.push({ name: "text", text: token });
    }
  }

  #takePaste(keys: Key[], from: number): boolean {
    const end = this.#pending.indexOf(PASTE_END, from);
    if (end >= 0) {
      keys.push({ name: "paste", text: this.#pending.slice(0, end).replaceAll(/\r\n?/g, "\n") });
      this.#pending = this.#pending.slice(end + PASTE_END.length);
      this.#pasting = false;
    }
    return end >= 0;
  }
}
