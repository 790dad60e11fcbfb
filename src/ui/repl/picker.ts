import { PassThrough } from "node:stream";
import { isCancel, select } from "@clack/prompts";
import { oneLine, reveal } from "../text/sanitize.ts";
import type { Key } from "./input/keys.ts";
import { type Question, findChoice } from "./surface.ts";

/** Keys answer a question only after this long without any, so those meant for the prompt never do. */
const QUIET_MS = 400;
const DOWN = "\x1b[B";

/** One question on screen. Clack draws it, and gets only the keys that were meant for it. */
export class Picker<Value> {
  readonly #question: Question<Value>;
  readonly #typeAhead: (key: Key) => void;
  readonly #input = new PassThrough();
  #selected: number;
  #lastKeyAt = performance.now();
  /** Whether the keys that were waiting when the question appeared have been read. */
  #caughtUp = false;
  #listening = false;
  /** Letters that so far spell a choice. If they turn out not to, they belong to the prompt. */
  #spelled = "";

  constructor(question: Question<Value>, drafting: boolean, typeAhead: (key: Key) => void) {
    this.#question = question;
    this.#typeAhead = typeAhead;
    // Someone in the middle of a line may press Enter without looking.
    this.#selected =
      question.startAtNo || (drafting && question.lastIsSafe) ? question.choices.length - 1 : 0;
  }

  async run(): Promise<Value | undefined> {
    const { text, choices, signal } = this.#question;
    const options = choices.map(({ label, hint }, value) => ({
      value,
      label: oneLine(label),
      hint: hint && oneLine(hint),
    }));
    const input = this.#input;
    setImmediate(() => setImmediate(() => (this.#caughtUp = true)));
    const picked = await select({
      message: reveal(text),
      options,
      initialValue: this.#selected,
      input,
      signal,
    });
    return isCancel(picked) ? undefined : choices[picked]?.value;
  }

  cancel(): void {
    // Clack leaves the selected choice on screen, where "Yes" would mislead.
    this.#select(this.#question.lastIsSafe ? this.#question.choices.length - 1 : this.#selected);
    this.#input.write("\x03");
  }

  press(key: Key): void {
    const now = performance.now();
    this.#listening ||= this.#caughtUp && now - this.#lastKeyAt >= QUIET_MS;
    this.#lastKeyAt = now;
    if (!this.#listening || !this.#answers(key)) {
      this.#listening = false;
      this.#typeAhead({ name: "text", text: this.#spelled });
      this.#typeAhead(key);
      this.#spelled = "";
    }
  }

  #answers(key: Key): boolean {
    switch (key.name) {
      case "enter":
        this.#input.write("\r");
        return true;
      case "up":
      case "down":
      case "tab":
        this.#spelled = "";
        this.#select(this.#selected + (key.name === "up" ? -1 : 1));
        return true;
      case "text":
        return this.#spell(this.#spelled + key.text);
      default:
        return false;
    }
  }

  #spell(word: string): boolean {
    const index = findChoice(this.#question, word);
    if (index >= 0) {
      this.#spelled = word;
      this.#select(index);
    }
    return index >= 0;
  }

  /** Clack's list wraps around, so going down reaches every choice. */
  #select(index: number): void {
    const count = this.#question.choices.length;
    const steps = (index - this.#selected + count) % count;
    this.#selected = (this.#selected + steps) % count;
    this.#input.write(DOWN.repeat(steps));
  }
}
