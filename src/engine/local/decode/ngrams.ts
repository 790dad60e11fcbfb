import type { Message } from "../../../core/conversation.ts";

/** The shortest match worth following, and a longer one that is tried first. */
const GRAM_LENGTHS = [8, 3];
const LONGEST_MEASURED_MATCH = 32;

interface Match {
  /** Where the earlier text went on from the match. */
  next: number;
  length: number;
}

const NUMBERED_LINE = /^\d+\t(.*)$/gm;
/** The files that are about to be rewritten are among the last few that were read. */
const MOST_SOURCES = 4;

/** Finds where the end of a growing token list has occurred before. An agent copies much of what it writes. */
export class NgramIndex {
  readonly #tokens: number[] = [];
  readonly #latest = GRAM_LENGTHS.map((length) => ({ length, next: new Map<number, number>() }));
  #match: Match | undefined;

  constructor(tokens: readonly number[]) {
    for (const token of tokens) {
      this.#index(token);
    }
    this.#match = this.#search();
  }

  get match(): Match | undefined {
    return this.#match;
  }

  /** What followed the match, up to `most` tokens. */
  continuation(most: number): number[] {
    return this.#match ? this.#tokens.slice(this.#match.next, this.#match.next + most) : [];
  }

  push(token: number): void {
    const match = this.#match;
    const continues = match !== undefined && this.#tokens[match.next] === token;
    this.#index(token);
    // Staying with a match keeps the place in a file whose lines resemble each other.
    const followed = continues ? { next: match.next + 1, length: match.length + 1 } : undefined;
    const found = followed && followed.length >= LONGEST_MEASURED_MATCH ? undefined : this.#search();
    this.#match = (found?.length ?? 0) > (followed?.length ?? 0) ? found : followed;
  }

  /** A gram is indexed only once something follows it, so the end never matches itself. */
  #index(token: number): void {
    for (const { length, next } of this.#latest) {
      next.set(this.#hashOfEnd(length), this.#tokens.length);
    }
    this.#tokens.push(token);
  }

  #search(): Match | undefined {
    for (const { length, next } of this.#latest) {
      const position = next.get(this.#hashOfEnd(length));
      const matched = position === undefined ? 0 : this.#matchLength(position);
      if (position !== undefined && matched >= length) {
        return { next: position, length: matched };
      }
    }
    return undefined;
  }

  #matchLength(position: number): number {
    const end = this.#tokens.length;
    const limit = Math.min(position, LONGEST_MEASURED_MATCH);
    let length = 0;
    while (length < limit && this.#tokens[position - 1 - length] === this.#tokens[end - 1 - length]) {
      length += 1;
    }
    return length;
  }

  #hashOfEnd(length: number): number {
    let hash = 0;
    for (let index = Math.max(0, this.#tokens.length - length); index < this.#tokens.length; index++) {
      hash = (Math.imul(hash, 0x9e3779b1) + (this.#tokens[index] ?? 0) + 1) | 0;
    }
    return hash;
  }
}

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
