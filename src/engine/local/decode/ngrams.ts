import type { Message } from "../../../core/conversation.ts";

/** The shortest match worth following, and a longer one that is tried first. */
const GRAM_LENGTHS = [8, 3];
const LONGEST_MEASURED_MATCH = 32;

/** After a copy of this length has broken off, its source is watched for the place where it goes on. */
const LEAST_COPY = 12;
/** An edit drops or writes up to so many tokens. */
const LONGEST_EDIT = 128;
const LEAST_RESUMED_MATCH = 2;

export interface Match {
  /** Where the earlier text went on from the match. */
  next: number;
  length: number;
  /** It takes up a copy again, just after the place where an edit broke it off. */
  isResumed?: boolean;
}

const NUMBERED_LINE = /^\d+\t(.*)$/gm;
/** The files that are about to be rewritten are among the last few that were read. */
const MOST_SOURCES = 4;

/** Finds where the end of a growing token list has occurred before. An agent copies much of what it writes. */
export class NgramIndex {
  readonly #tokens: number[] = [];
  readonly #latest = GRAM_LENGTHS.map((length) => ({ length, next: new Map<number, number>() }));
  #match: Match | undefined;
  /** Where the last long copy broke off, in its source and here. */
  #break: { source: number; here: number } | undefined;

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
    if (match !== undefined && !continues && this.#isCopy(match)) {
      this.#break = { source: match.next, here: this.#tokens.length };
    }
    this.#index(token);
    const followed = continues ? { ...match, next: match.next + 1, length: match.length + 1 } : undefined;
    // Staying with a match keeps the place in a file whose lines resemble each other.
    if (followed && (followed.isResumed || followed.length >= LONGEST_MEASURED_MATCH)) {
      this.#match = followed;
      return;
    }
    const found = this.#search();
    const longest = (found?.length ?? 0) > (followed?.length ?? 0) ? found : followed;
    this.#match = ((longest?.length ?? 0) < LONGEST_MEASURED_MATCH ? this.#resume() : undefined) ?? longest;
  }

  #isCopy({ length, isResumed }: Match): boolean {
    return length >= (isResumed ? LEAST_COPY / 2 : LEAST_COPY);
  }

  /** The longest match just after the break, and of those the nearest. */
  #resume(): Match | undefined {
    const { length: end } = this.#tokens;
    if (this.#break === undefined || end - this.#break.here > LONGEST_EDIT) {
      return undefined;
    }
    const { source, here } = this.#break;
    let best: Match | undefined;
    for (let next = source + 1; next < Math.min(source + LONGEST_EDIT, here); next++) {
      const length = Math.min(this.#matchLength(next), end - here);
      // One token is enough where the edit has replaced as many as it wrote.
      const least = next - source === end - here ? 1 : LEAST_RESUMED_MATCH;
      if (length >= least && length > (best?.length ?? 0)) {
        best = { next, length, isResumed: true };
      }
    }
    return best;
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
