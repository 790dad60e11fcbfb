import type { Message } from "../../../core/conversation.ts";

const NUMBERED_LINE = /^\d+\t(.*)$/gm;
/** The files that are about to be rewritten are among the last few that were read. */
const MOST_SOURCES = 4;

/**
 * Recently read files as the model would write them into a call, for drafting only.
 * The prompt holds them with line numbers, and JSON would add escapes, so a match there ends with its line.
 */
export class CopySources {
  readonly #tokenize: (text: string) => number[];
  readonly #escapes: boolean;
  #tokens = new Map<string, number[]>();

  constructor(tokenize: (text: string) => number[], escapes: boolean) {
    this.#tokenize = tokenize;
    this.#escapes = escapes;
  }

  /** Oldest first. */
  tokensFor(messages: readonly Message[]): number[] {
    const reads = messages.filter(({ type, text }) => type === "result" && text.search(NUMBERED_LINE) >= 0);
    const texts = reads.slice(-MOST_SOURCES).map(({ text }) => text);
    this.#tokens = new Map(texts.map((text) => [text, this.#tokens.get(text) ?? this.#asWritten(text)]));
    return [...this.#tokens.values()].flat();
  }

  #asWritten(read: string): number[] {
    const file = [...read.matchAll(NUMBERED_LINE)].map(([, line]) => `${line}\n`).join("");
    return this.#tokenize(this.#escapes ? JSON.stringify(file).slice(1, -1) : file);
  }
}
