import { createInterface } from "node:readline";
import { describeError, exitStatusOf } from "../../core/failure.ts";
import { oneLine, reveal } from "../../core/sanitize.ts";
import { checkInputSize, isBacklog } from "../headless/stdin.ts";
import { reportFatal, stdout } from "../outlet.ts";
import { type Controls, type Question, type Surface, findChoice, valuesAt } from "./surface.ts";

/** A line that comes sooner than this after a question was typed before it. */
const READING_MS = 400;

/** A dumb terminal or a pipe: whole lines in and out, with no cursor movement. */
export class PlainSurface implements Surface {
  readonly drafting = false;
  readonly expands = false;
  readonly echoes = process.stdin.isTTY === true && process.stdout.isTTY === true;
  readonly #lines = createInterface({ input: process.stdin, terminal: false });
  #asking: { since: number; answer: (line: string | undefined) => void } | undefined;
  #atPrompt = false;
  #ended = false;
  /** What has been sent since the REPL last had nothing to do. */
  #sent = { prompts: 0, characters: 0 };

  constructor(controls: Controls) {
    limitLineLength(controls);
    this.#lines.on("line", (line) => {
      this.#atPrompt &&= !this.echoes;
      if (this.#asking !== undefined && performance.now() - this.#asking.since >= READING_MS) {
        this.#asking.answer(line);
      } else if (line.trim() !== "") {
        controls.send(line.trimEnd(), false);
        if (isBacklog(++this.#sent.prompts, (this.#sent.characters += line.length)) && !this.#asking) {
          this.#lines.pause();
        }
      } else if (this.#asking === undefined) {
        controls.draftChanged("");
      }
    });
    this.#lines.on("close", () => {
      this.#ended = true;
      this.#asking?.answer(undefined);
      controls.endInput();
    });
  }

  columns(): number {
    return process.stdout.columns || 80;
  }

  print(rows: string[]): void {
    stdout.write((this.#atPrompt ? "\n" : "") + rows.map((row) => `${row}\n`).join(""));
    this.#atPrompt = false;
  }

  ready(): void {
    this.#sent = { prompts: 0, characters: 0 };
    this.#readOn();
    if (this.echoes && !this.#atPrompt) {
      stdout.write("\n> ");
      this.#atPrompt = true;
    }
  }

  update(): void {}

  giveBack(texts: string[]): void {
    this.print(texts.map((text) => `Not sent: ${oneLine(text)}`));
  }

  async ask<Value>(question: Question<Value>): Promise<Value[]> {
    const { text, choices, several, signal } = question;
    if (this.#ended || signal?.aborted) {
      return [];
    }
    const options = choices.map(
      ({ label, hint }, index) => `  ${index + 1}. ${oneLine(`${label} ${hint ?? ""}`)}`,
    );
    const wanted = several ? "numbers with commas between them" : "a number";
    this.print([reveal(text), ...options, `Type ${wanted}, or anything else to decline.`]);
    const { promise, resolve } = Promise.withResolvers<string | undefined>();
    signal?.addEventListener("abort", () => resolve(undefined), { once: true });
    const asking = { since: Infinity, answer: resolve };
    const shownAt = performance.now();
    this.#asking = asking;
    this.#readOn();
    // Lines that were already waiting are read first.
    setImmediate(() => setImmediate(() => (asking.since = shownAt)));
    const line = await promise;
    this.#asking = undefined;
    const typed = line?.trim() ?? "";
    const indexes = (several ? typed.split(/[\s,]+/) : [typed]).map((word) => findChoice(question, word));
    return indexes.includes(-1) ? [] : valuesAt(question, indexes);
  }

  async askLine(text: string, signal: AbortSignal): Promise<string> {
    if (this.#ended) {
      return "";
    }
    this.print([text]);
    const { promise, resolve } = Promise.withResolvers<string | undefined>();
    signal.addEventListener("abort", () => resolve(undefined), { once: true });
    this.#asking = { since: -Infinity, answer: resolve };
    const line = await promise;
    this.#asking = undefined;
    return line?.trim() ?? "";
  }

  async lend<Result>(work: () => Promise<Result>): Promise<Result> {
    this.#lines.pause();
    try {
      return await work();
    } finally {
      this.#lines.resume();
    }
  }

  close(): void {
    this.print([]);
    this.#lines.close();
  }

  #readOn(): void {
    if (!this.#ended) {
      this.#lines.resume();
    }
  }
}

/** readline would gather a line that never ends until memory ran out. */
function limitLineLength(controls: Controls): void {
  let bytes = 0;
  process.stdin.on("data", function count(chunk: Buffer) {
    const start = chunk.lastIndexOf("\n") + 1;
    bytes = start > 0 ? chunk.length - start : bytes + chunk.length;
    try {
      checkInputSize(bytes);
    } catch (error) {
      process.stdin.off("data", count).pause();
      reportFatal(describeError(error));
      controls.leave(exitStatusOf(error));
    }
  });
}
