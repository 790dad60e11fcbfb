import { type Candidate, type Completion, extend } from "./complete.ts";
import { Editor } from "./editor.ts";
import type { History } from "./history.ts";
import type { Key } from "./keys.ts";
import { Pastes } from "./pastes.ts";

export interface Menu {
  /** None if Tab found no match. */
  candidates: Candidate[];
  /** The one that Tab has put in the text, or -1. */
  selected: number;
}

/** The line that the user types on: an editor, with history and completion. */
export class Prompt {
  readonly editor = new Editor();
  readonly #pastes = new Pastes();
  readonly #history: History;
  readonly #complete: (before: string) => Completion | undefined;
  /** While an earlier entry is shown: which, and the text that it stands in for. */
  #recall: { index: number; draft: string } | undefined;
  #cycle: (Menu & { start: number }) | undefined;
  /** What Ctrl-R is looking for. */
  query: string | undefined;

  constructor(history: History, complete: (before: string) => Completion | undefined) {
    this.#history = history;
    this.#complete = complete;
  }

  /** What Enter would send. */
  get text(): string {
    return this.#pastes.expand(this.editor.text);
  }

  /** The line with a label for each long paste, and the cursor's place in that. */
  shown(): { text: string; cursor: number } {
    const { text, before } = this.editor;
    return { text: this.#pastes.label(text), cursor: this.#pastes.label(before).length };
  }

  /** Commands are offered as their name is typed, and other words after Tab. */
  menu(): Menu | undefined {
    if (this.#cycle !== undefined || this.#recall !== undefined || !/^\/\S*$/.test(this.editor.text)) {
      return this.#cycle;
    }
    const candidates = this.#complete(this.editor.text)?.candidates ?? [];
    return candidates.length > 0 ? { candidates, selected: -1 } : undefined;
  }

  clear(): void {
    this.editor.set("");
    this.#recall = undefined;
    this.#cycle = undefined;
    this.query = undefined;
  }

  /** Returns the text if the key sends it. */
  press(key: Key): string | undefined {
    if (this.query !== undefined && this.#pressInSearch(key, this.query)) {
      return undefined;
    }
    if (key.name !== "tab") {
      this.#cycle = undefined;
    }
    switch (key.name) {
      case "enter":
        return this.#enter();
      case "text":
        this.editor.insert(key.text);
        break;
      case "paste":
        this.#paste(key.text);
        break;
      case "tab":
        this.#tab();
        break;
      case "up":
      case "down":
        this.#moveVertically(key.name);
        break;
      case "search":
        this.query = "";
        break;
      default:
        this.editor.press(key.name);
    }
    return undefined;
  }

  #enter(): string | undefined {
    const { editor } = this;
    if (editor.before.endsWith("\\")) {
      editor.replace(editor.cursor - 1, editor.cursor, "\n");
      return undefined;
    }
    const text = this.text.trimEnd();
    this.clear();
    if (text === "") {
      return undefined;
    }
    this.#history.add(text);
    return text;
  }

  /** Pasted lines that happen to open like a command get the space that marks them as a prompt. */
  #paste(text: string): void {
    const mistakable = this.editor.cursor === 0 && /^[/!]/.test(text) && text.trimEnd().includes("\n");
    this.editor.insert((mistakable ? " " : "") + this.#pastes.collapse(text));
  }

  #tab(): void {
    const { editor } = this;
    const cycle = this.#cycle;
    if (cycle !== undefined && cycle.candidates.length > 0) {
      cycle.selected = (cycle.selected + 1) % cycle.candidates.length;
      editor.replace(cycle.start, editor.cursor, cycle.candidates[cycle.selected]?.text ?? "");
      return;
    }
    const completion = this.#complete(editor.before);
    if (completion !== undefined) {
      const { start, word, candidates } = completion;
      editor.replace(start, editor.cursor, extend(completion));
      // A `$` is more often a shell's variable than a skill's name.
      const isSettled = candidates.length === 1 || (candidates.length === 0 && word.startsWith("$"));
      this.#cycle = isSettled ? undefined : { start, candidates, selected: -1 };
    }
  }

  /** An entry that is only being looked at is stepped over whole, however many lines it has. */
  #moveVertically(direction: "up" | "down"): void {
    const { editor } = this;
    const entries = this.#history.entries();
    const index = this.#recall?.index ?? entries.length;
    const browsing = entries[index] === editor.text && editor.cursor === editor.text.length;
    if (browsing || !editor.moveLine(direction)) {
      this.#show(index + (direction === "up" ? -1 : 1));
    }
  }

  #show(index: number): void {
    const entries = this.#history.entries();
    if (index >= 0 && index <= entries.length) {
      const draft = this.#recall?.draft ?? this.editor.text;
      this.editor.set(entries[index] ?? draft);
      this.#recall = index < entries.length ? { index, draft } : undefined;
    }
  }

  /** Returns false for a key that ends the search and then has its usual meaning. */
  #pressInSearch(key: Key, query: string): boolean {
    const entries = this.#history.entries();
    let end = entries.length;
    if ("text" in key) {
      this.query = query + key.text;
    } else if (key.name === "backspace") {
      this.query = Array.from(query).slice(0, -1).join("");
    } else if (key.name === "search") {
      end = this.#recall?.index ?? end;
    } else {
      this.query = undefined;
      return key.name === "enter";
    }
    const wanted = (this.query ?? "").toLowerCase();
    this.#show(entries.findLastIndex((entry, index) => index < end && entry.toLowerCase().includes(wanted)));
    return true;
  }
}
