import type { AssistantMessage } from "../../../core/conversation.ts";
import type { StreamEvent } from "../../../core/events.ts";
import type { Part, Sequence } from "../cache/sequence.ts";
import type { Speculator } from "./speculator.ts";

interface DecodeOptions {
  promptLength: number;
  mostTokens: number;
  endTokens: ReadonlySet<number>;
  /** Tokens that the reply starts with, whatever the model would choose. */
  opening?: number[];
  speculator?: Pick<Speculator, "observe" | "propose" | "settle">;
  /** Commits to a token from the logits in a row of the last batch, or to `forced`. */
  sample(row: number, forced: number | undefined, place: number): number;
  /** Asked when the reply is done. A number means that all but so many tokens are taken back, and it goes on from there. */
  reconsider?(sampled: readonly number[]): number | undefined;
  isCancelled(): boolean;
  /** Takes each token of the reply. Returning false ends it. */
  accept(token: number): boolean;
}

/** The newest token, after any that a rejected draft took back with it, and then the guesses. */
export interface Step extends Part {
  guesses: number;
}

const SAMPLE_MS = 1000;

/**
 * Samples one reply, a batch at a time.
 * Every token comes from the sampler, with the grammar, in order. A draft only saves the wait for
 * logits when the sampler happens to agree with it, so speculation cannot change what is said.
 */
export class Decoder {
  readonly sampled: number[] = [];
  stop: AssistantMessage["stop"] | undefined;
  readonly #options: DecodeOptions;
  #isSettled = false;

  constructor(options: DecodeOptions) {
    this.#options = options;
  }

  /** A reply that has stopped is still decoded to its end, which the next prompt would have to read. */
  isOver(sequence: Sequence): boolean {
    return this.stop === "interrupted" || (this.stop !== undefined && this.#unread(sequence).length === 0);
  }

  /** `replies` is how many are being decoded. */
  next(sequence: Sequence, replies: number): Step {
    const unread = this.#unread(sequence);
    if (this.stop !== undefined) {
      return { sequence, tokens: unread, outputs: 0, guesses: 0 };
    }
    const draft = this.#draft(sequence, unread, replies);
    return { sequence, tokens: [...unread, ...draft], outputs: draft.length + 1, guesses: draft.length };
  }

  /** The most cells that `next` may ask for. */
  mostCells(sequence: Sequence, longestDraft: number): number {
    const unread = this.#unread(sequence).length;
    return unread + (this.#options.speculator ? Math.min(longestDraft, this.#room()) : 0);
  }

  /** Samples from a step that has been decoded. `lastRow` is where its last token was in the batch. */
  take({ sequence, tokens, guesses }: Step, lastRow: number): void {
    if (this.stop !== undefined) {
      return;
    }
    const draft = tokens.slice(tokens.length - guesses);
    let accepted = 0;
    while (this.sample(lastRow - guesses + accepted) === draft[accepted] && this.stop === undefined) {
      accepted += 1;
    }
    this.#options.speculator?.settle(accepted);
    sequence.retract(guesses - accepted);
  }

  sample(row: number): number {
    const options = this.#options;
    const token = options.sample(row, options.opening?.[this.sampled.length], this.sampled.length);
    if (options.endTokens.has(token)) {
      this.stop = "done";
      return token;
    }
    this.sampled.push(token);
    options.speculator?.observe(token);
    if (!options.accept(token)) {
      this.stop = "done";
    } else if (this.sampled.length >= options.mostTokens) {
      this.stop = "length";
    } else if (options.isCancelled()) {
      this.stop = "interrupted";
    }
    return token;
  }

  /** Takes back the end of a finished reply, if that is wanted. What is left of it must then be read again as a prompt. */
  goBack(sequence: Sequence): boolean {
    const kept =
      this.stop === "done" && !this.#isSettled ? this.#options.reconsider?.(this.sampled) : undefined;
    if (kept === undefined) {
      this.#isSettled = this.stop !== undefined;
      return false;
    }
    this.sampled.length = kept;
    this.stop = undefined;
    sequence.rewind(Math.min(sequence.tokens.length, this.#options.promptLength + kept - 1));
    return true;
  }

  #unread(sequence: Sequence): number[] {
    return this.sampled.slice(sequence.tokens.length - this.#options.promptLength);
  }

  #room(): number {
    return Math.max(0, this.#options.mostTokens - this.sampled.length - 1);
  }

  /** Tokens that were taken back are decoded without a draft, or they could be taken back for ever. */
  #draft(sequence: Sequence, [last, ...others]: number[], replies: number): number[] {
    if (last === undefined || others.length > 0) {
      return [];
    }
    return this.#options.speculator?.propose({ sequence, last, most: this.#room(), replies }) ?? [];
  }
}

/** Times a reply, and reports its speed about once a second. */
export class Speedometer {
  readonly #emit: (event: StreamEvent) => void;
  readonly #started = performance.now();
  #firstTokenAt: number | undefined;
  #sampleStarted = this.#started;
  #sampleTokens = 0;

  constructor(emit: (event: StreamEvent) => void) {
    this.#emit = emit;
  }

  tick(): void {
    const now = performance.now();
    if (this.#firstTokenAt === undefined) {
      this.#firstTokenAt = now;
      this.#sampleStarted = now;
      return;
    }
    this.#sampleTokens += 1;
    if (now - this.#sampleStarted >= SAMPLE_MS) {
      const tokensPerSecond = (this.#sampleTokens * 1000) / (now - this.#sampleStarted);
      this.#emit({ type: "speed", phase: "decode", tokensPerSecond });
      this.#sampleStarted = now;
      this.#sampleTokens = 0;
    }
  }

  /** Each token is decoded after it is sampled, so the time since the first covers all of them. */
  finish(tokens: number): { firstTokenMs: number; tokensPerSecond: number } {
    const now = performance.now();
    const first = this.#firstTokenAt ?? now;
    return {
      firstTokenMs: first - this.#started,
      tokensPerSecond: now > first ? (tokens * 1000) / (now - first) : 0,
    };
  }
}
