import { PassThrough } from "node:stream";
import { isCancel, multiselect, select } from "@clack/prompts";
import { oneLine, reveal } from "../../core/sanitize.ts";
import type { Key } from "./input/keys.ts";
import { type Question, findChoice, valuesAt } from "./surface.ts";
import { style } from "./view/style.ts";

/** Keys answer a question only after this long without any, so those meant for the prompt never do. */
const QUIET_MS = 400;
/** Letters followed by a pause this long were an answer that lacked its Enter, not the start of a sentence. */
const ABANDONED_MS = 1500;
const DOWN = "\x1b[B";
/** Clack redraws after any key, and gives this one no meaning. */
const REDRAW = "~";
const MOST_DRAFT_CHARACTERS = 200;

/** One question on screen. Clack draws it, and gets only the keys that were meant for it. */
export class Picker<Value> {
  readonly #question: Question<Value>;
  readonly #typeAhead: (key: Key) => void;
  readonly #input = new PassThrough();
  readonly #shown = { message: "" };
  #selected: number;
  #lastKeyAt = performance.now();
  /** Whether the keys that were waiting when the question appeared have been read. */
  #caughtUp = false;
  #listening = false;
  /** Keys that arrive with the Enter come before clack has closed the question. */
  #answered = false;
  /** Letters that so far spell a choice. If they turn out not to, they belong to the prompt. */
  #spelled = "";

  constructor(question: Question<Value>, drafting: boolean, typeAhead: (key: Key) => void) {
    this.#question = question;
    this.#typeAhead = typeAhead;
    // Someone in the middle of a line may press Enter without looking.
    this.#selected =
      question.startAtNo || (drafting && question.lastIsSafe) ? question.choices.length - 1 : 0;
  }

  async run(): Promise<Value[]> {
    const { text, choices, several, signal } = this.#question;
    const options = choices.map(({ label, hint }, value) => ({
      value,
      label: oneLine(label),
      hint: hint && oneLine(hint),
    }));
    const input = this.#input;
    setImmediate(() => setImmediate(() => (this.#caughtUp = true)));
    const initialValue = this.#selected;
    const shown = Object.assign(this.#shown, { message: reveal(text), options, input, signal, initialValue });
    const picked = await (several ? multiselect(shown) : select(shown));
    return isCancel(picked) ? [] : valuesAt(this.#question, [picked].flat());
  }

  /** The prompt is hidden behind the question, so this is the only sign of where typed text went. */
  showDraft(draft: string): void {
    const isShown = draft !== "" && !this.#answered;
    const kept = `Kept for your prompt: ${oneLine(draft.slice(-MOST_DRAFT_CHARACTERS))}`;
    const message = reveal(this.#question.text) + (isShown ? `\n${style.dim(kept)}` : "");
    if (message !== this.#shown.message) {
      this.#shown.message = message;
      this.#input.write(REDRAW);
    }
  }

  cancel(): void {
    this.#answered = true;
    this.showDraft("");
    // Clack leaves the selected choice on screen, where "Yes" would mislead.
    this.#selectSafe();
    this.#input.write("\x03");
  }

  press(key: Key): void {
    if (this.#answered) {
      return this.#typeAhead(key);
    }
    const now = performance.now();
    const paused = now - this.#lastKeyAt >= ABANDONED_MS;
    this.#listening ||= this.#caughtUp && now - this.#lastKeyAt >= QUIET_MS;
    this.#lastKeyAt = now;
    const noticed = this.#listening;
    if (!this.#listening || !this.#answers(key)) {
      this.#listening = false;
      this.#typeAhead({ name: "text", text: paused ? "" : this.#spelled });
      this.#typeAhead(key);
      // "you forgot the tests" begins like "Yes", and its Enter may come after a pause.
      if (noticed && key.name === "text") {
        this.#selectSafe();
      }
      this.#spelled = "";
    }
  }

  #answers(key: Key): boolean {
    switch (key.name) {
      case "enter":
        // Clack keeps a list open while nothing in it is ticked.
        this.#answered = !this.#question.several;
        this.#spelled = "";
        this.showDraft("");
        this.#input.write("\r");
        return true;
      case "up":
      case "down":
      case "tab":
        this.#spelled = "";
        this.#select(this.#selected + (key.name === "up" ? -1 : 1));
        return true;
      case "text":
        if (this.#question.several && /^[\d ,]+$/.test(key.text)) {
          return this.#tick(key.text);
        }
        return this.#spell(this.#spelled + key.text);
      default:
        return false;
    }
  }

  /** A space ticks the selected choice, and a digit the one that it numbers. */
  #tick(keys: string): boolean {
    for (const key of keys) {
      const index = key === " " ? this.#selected : findChoice(this.#question, key);
      if (index >= 0) {
        this.#spelled = "";
        this.#select(index);
        this.#input.write(" ");
      }
    }
    return true;
  }

  #spell(word: string): boolean {
    const index = findChoice(this.#question, word);
    if (index >= 0) {
      this.#spelled = word;
      this.#select(index);
    }
    return index >= 0;
  }

  #selectSafe(): void {
    this.#select(this.#question.lastIsSafe ? this.#question.choices.length - 1 : this.#selected);
  }

  /** Clack's list wraps around, so going down reaches every choice. */
  #select(index: number): void {
    const count = this.#question.choices.length;
    const steps = (index - this.#selected + count) % count;
    this.#selected = (this.#selected + steps) % count;
    this.#input.write(DOWN.repeat(steps));
  }
}
