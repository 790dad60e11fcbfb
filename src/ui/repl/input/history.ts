import { appendFileSync, readFileSync } from "node:fs";
import { describeError, errorCode } from "../../../core/failure.ts";
import { parseJsonObject } from "../../../core/json.ts";
import { writeAtomically } from "../../../platform/paths.ts";

const MOST_ENTRIES = 1000;
/** A longer paste can be recalled in this run, but is not worth reading at every later start. */
const MOST_SAVED_CHARACTERS = 10_000;
const PRIVATE = { mode: 0o600 };

export interface HistoryFile {
  path: string;
  /** False when the user asked that nothing be saved. */
  writable: boolean;
}

/** What the user has sent, oldest first. The file has one JSON object a line, so several planks can append. */
export class History {
  readonly #file: HistoryFile;
  readonly #warn: (text: string) => void;
  #entries: string[] | undefined;
  #failed = false;

  constructor(file: HistoryFile, warn: (text: string) => void) {
    this.#file = file;
    this.#warn = warn;
  }

  entries(): string[] {
    if (this.#entries === undefined) {
      this.#entries = [];
      this.#attempt(() => this.#load());
    }
    return this.#entries;
  }

  add(text: string): void {
    if (this.entries().at(-1) === text) {
      return;
    }
    this.entries().push(text);
    if (this.#file.writable && text.length <= MOST_SAVED_CHARACTERS) {
      this.#attempt(() => appendFileSync(this.#file.path, toLine(text), PRIVATE));
    }
  }

  #load(): void {
    const { path, writable } = this.#file;
    const texts = readFileSync(path, "utf8")
      .split("\n")
      .map((line) => parseJsonObject(line)?.text)
      .filter((text) => typeof text === "string");
    this.#entries = texts.slice(-MOST_ENTRIES);
    if (writable && texts.length > 2 * MOST_ENTRIES) {
      writeAtomically(path, this.#entries.map(toLine).join(""));
    }
  }

  #attempt(work: () => void): void {
    try {
      work();
    } catch (error) {
      if (errorCode(error) !== "ENOENT" && !this.#failed) {
        this.#failed = true;
        this.#warn(`History is not being kept: ${describeError(error)}`);
      }
    }
  }
}

function toLine(text: string): string {
  return `${JSON.stringify({ text })}\n`;
}
