import { EXIT, describeError } from "../../core/failure.ts";
import { spellMention } from "../../core/mentions.ts";
import { oneLine } from "../../core/sanitize.ts";
import { plural } from "../../core/text.ts";
import { SIGNAL_STATUS } from "../shutdown.ts";
import { type Layout, layOut } from "./input/editor.ts";
import type { History } from "./input/history.ts";
import type { Key } from "./input/keys.ts";
import { type Menu, Prompt } from "./input/prompt.ts";
import type { Picker } from "./picker.ts";
import { Screen, Terminal } from "./screen.ts";
import type { Controls, Question, Surface } from "./surface.ts";
import { clip, fold, style } from "./view/style.ts";

/** A question waits until the user has stopped typing for this long. */
const TYPING_PAUSE_MS = 700;
/** Long enough for a stop signal to take hold. */
const SUSPEND_MS = 50;

/** What the footer says after the first press of a key that acts on the second. */
const OFFERS = {
  interrupt: "Press Ctrl-C again, or Ctrl-D, to leave.",
  escape: "Press Esc again to go back to an earlier prompt.",
};
type CancelKey = keyof typeof OFFERS;

const MOST_INPUT_ROWS = 10;
const MOST_MENU_ROWS = 8;
const MARK_WIDTH = 2;

interface Size {
  columns: number;
  rows: number;
}

/** A terminal that can move its cursor: the line being typed and the status stay below the output. */
export class LiveSurface implements Surface {
  readonly echoes = false;
  readonly expands = true;
  readonly #controls: Controls;
  readonly #prompt: Prompt;
  readonly #screen = new Screen(() => this.#compose());
  readonly #terminal: Terminal;
  #picker: Picker<unknown> | undefined;
  #typedAt = -Infinity;
  #offered: CancelKey | undefined;
  /** What the footer says until the next key. */
  #remark: string | undefined;
  /** A question that the next line answers. */
  #awaited: { text: string; answer: (line: string) => void } | undefined;
  #closed = false;
  /** The keys that act on more than the line. While a question is open, it gets them instead. */
  readonly #actions: Partial<Record<Key["name"], () => void | Promise<void>>> = {
    leave: () => (this.drafting ? this.#edit({ name: "delete" }) : this.#controls.leave(EXIT.done)),
    suspend: () => this.lend(suspend),
    clearScreen: () => this.#screen.clear(),
    expand: () => this.#controls.expand(),
    // A question that waits for its line already has the terminal.
    openEditor: () =>
      this.#awaited
        ? this.lend(() => this.#openEditor())
        : this.#controls.lendTerminal(() => this.#openEditor()),
    cycleMode: () => void (this.#remark = this.#controls.cycleMode()),
    pasteImage: () => this.#pasteImage(),
  };

  constructor(controls: Controls, history: History) {
    this.#controls = controls;
    this.#prompt = new Prompt(history, (before) => controls.complete(before));
    this.#terminal = new Terminal(
      (key) => this.#press(key),
      () => controls.leave(SIGNAL_STATUS.SIGHUP),
    );
    this.#terminal.acquire();
    process.stdout.on("resize", () => this.update());
    process.prependListener("exit", () => this.#screen.pause());
  }

  get drafting(): boolean {
    return this.#prompt.editor.text !== "";
  }

  columns(): number {
    return windowSize().columns;
  }

  print(rows: string[]): void {
    this.#screen.print(rows);
    if (this.#closed) {
      this.#screen.pause();
    }
  }

  ready(): void {
    this.update();
  }

  update(): void {
    this.#screen.update();
  }

  giveBack(texts: string[]): void {
    const { editor } = this.#prompt;
    editor.set([...texts, editor.text].filter(Boolean).join("\n"));
  }

  async ask<Value>(question: Question<Value>): Promise<Value[]> {
    const { Picker } = await import("./picker.ts");
    while (
      this.drafting &&
      performance.now() - this.#typedAt < TYPING_PAUSE_MS &&
      !question.signal?.aborted
    ) {
      await Bun.sleep(TYPING_PAUSE_MS / 4);
    }
    if (question.signal?.aborted) {
      return [];
    }
    const picker = new Picker(question, this.drafting, (key) => this.#edit(key));
    this.#picker = picker;
    this.#screen.pause();
    try {
      return await picker.run();
    } finally {
      this.#picker = undefined;
      this.#screen.resume();
    }
  }

  async askLine(text: string, signal: AbortSignal): Promise<string> {
    const { promise, resolve } = Promise.withResolvers<string>();
    signal.addEventListener("abort", () => resolve(""), { once: true });
    this.#awaited = { text, answer: resolve };
    this.update();
    return promise.finally(() => (this.#awaited = undefined));
  }

  async lend<Result>(work: () => Promise<Result>): Promise<Result> {
    this.#release();
    try {
      return await work();
    } finally {
      if (!this.#closed) {
        this.#terminal.acquire();
        this.#screen.resume();
      }
    }
  }

  close(): void {
    this.#closed = true;
    this.#release();
  }

  #release(): void {
    this.#screen.pause();
    this.#terminal.release();
  }

  #press(key: Key): void {
    const isRepeated = key.name === this.#offered;
    this.#offered = undefined;
    this.#remark = undefined;
    if (key.name === "interrupt" || key.name === "escape") {
      this.#cancel(key.name, isRepeated);
    } else if (this.#picker !== undefined) {
      this.#picker.press(key);
      this.#picker.showDraft(this.#prompt.shown().text);
    } else {
      void this.#act(key);
    }
    this.#controls.draftChanged(this.#prompt.text);
    this.update();
  }

  async #act(key: Key): Promise<void> {
    try {
      await (this.#actions[key.name] ?? (() => this.#edit(key)))();
    } catch (error) {
      this.#controls.warn(describeError(error));
    }
    this.update();
  }

  async #openEditor(): Promise<void> {
    const { editText } = await import("../../platform/editor.ts");
    const edited = await editText(this.#prompt.text);
    this.#prompt.clear();
    this.#prompt.editor.set(edited.trimEnd());
  }

  async #pasteImage(): Promise<void> {
    const path = await (await import("./input/clipboard.ts")).saveClipboardImage();
    const gap = /\S/.test(this.#prompt.editor.before.slice(-1)) ? " " : "";
    this.#edit({ name: "text", text: `${gap}${spellMention(path)} ` });
  }

  #edit(key: Key): void {
    this.#typedAt = performance.now();
    const isBlank = this.#prompt.text.trim() === "" && this.#prompt.query === undefined;
    const text = this.#prompt.press(key);
    const awaited = text !== undefined || (isBlank && key.name === "enter") ? this.#awaited : undefined;
    // A command is for plank, whatever was asked.
    const isAnswer = awaited !== undefined && !/^[/!]/.test(text ?? "");
    if (awaited !== undefined) {
      this.#awaited = undefined;
      awaited.answer(isAnswer ? (text ?? "") : "");
    }
    if (text !== undefined && !isAnswer) {
      this.#controls.send(text, true);
    }
  }

  #cancel(key: CancelKey, isRepeated: boolean): void {
    const wasAsking = this.#picker !== undefined;
    this.#picker?.cancel();
    if (key === "escape" ? this.#controls.interrupt() : this.#controls.insist()) {
      return;
    }
    if (isRepeated) {
      return key === "escape"
        ? this.#controls.send("/rewind", false)
        : this.#controls.leave(EXIT.interrupted);
    }
    if (key === "escape") {
      const hasOtherUse = wasAsking || this.drafting || this.#prompt.query !== undefined;
      this.#offered = hasOtherUse ? undefined : key;
      this.#prompt.press({ name: key });
    } else {
      this.#offered = this.drafting ? undefined : key;
      this.#prompt.clear();
    }
  }

  #compose(): Layout {
    const size = windowSize();
    const { above, status, title } = this.#controls.view(size.columns - 1);
    this.#terminal.setTitle(title);
    const remark = this.#offered === undefined ? this.#remark : OFFERS[this.#offered];
    const usual = this.#awaited === undefined ? status : style.cyan(this.#awaited.text);
    const footer = remark === undefined ? usual : style.dim(remark);
    const input = renderInput(this.#prompt, footer, size);
    const room = Math.max(0, size.rows - input.rows.length - 1);
    const folded = [...above.slice(-size.rows).flatMap((row) => fold(row, size.columns)), ""];
    const top = folded.slice(Math.max(0, folded.length - room));
    return { rows: [...top, ...input.rows], cursor: { ...input.cursor, row: top.length + input.cursor.row } };
  }
}

/** A terminal that was given no size reports zero. */
function windowSize(): Size {
  return { columns: process.stdout.columns || 80, rows: process.stdout.rows || 24 };
}

/** Does what Ctrl-Z does in a terminal that is not raw: it stops the foreground job. */
async function suspend(): Promise<void> {
  process.kill(0, "SIGTSTP");
  await Bun.sleep(SUSPEND_MS);
}

/** The line being typed, and under it a menu or else `footer`. */
function renderInput(prompt: Prompt, footer: string, size: Size): Layout {
  const { text, cursor } = prompt.shown();
  const mostRows = Math.max(1, Math.min(MOST_INPUT_ROWS, Math.floor(size.rows / 2) - 1));
  // The last column stays free for the cursor.
  const layout = layOut(text, cursor, size.columns - MARK_WIDTH - 1, mostRows);
  const rows = layout.rows.map((row, index) => `${index === 0 ? style.cyan("›") : " "} ${row}`);
  const below = rowsBelow(prompt, rows.length >= mostRows && mostRows > 1, mostRows) ?? [footer];
  return {
    rows: [...rows, ...below.map((row) => clip(row, size.columns - 1))],
    cursor: { row: layout.cursor.row, column: layout.cursor.column + MARK_WIDTH },
  };
}

function rowsBelow(prompt: Prompt, full: boolean, mostRows: number): string[] | undefined {
  const menu = prompt.menu();
  if (prompt.query !== undefined) {
    return [`${style.dim("  Search history:")} ${oneLine(prompt.query)}`];
  }
  if (menu !== undefined) {
    return renderMenu(menu, Math.min(mostRows, MOST_MENU_ROWS));
  }
  if (!full) {
    return undefined;
  }
  const { text } = prompt;
  return [style.dim(`  ${plural(text.split("\n").length, "line")}, ${plural(text.length, "character")}`)];
}

function renderMenu({ candidates, selected }: Menu, mostRows: number): string[] {
  if (candidates.length === 0) {
    return [style.dim("  No match")];
  }
  const first = Math.max(0, selected + 1 - mostRows);
  const shown = candidates.slice(first, first + mostRows);
  const width = Math.max(...shown.map(({ label }) => label.length));
  const rows = shown.map(({ label, hint = "" }, index) => {
    const name = oneLine(label).padEnd(width);
    return `  ${first + index === selected ? style.cyan(name) : name}  ${style.dim(oneLine(hint))}`;
  });
  const hidden = candidates.length - first - shown.length;
  return hidden > 0 ? [...rows, style.dim(`  … ${hidden} more`)] : rows;
}
