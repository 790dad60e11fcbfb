import type { AssistantMessage } from "../../../core/conversation.ts";
import type { StreamEvent } from "../../../core/events.ts";
import type { Sequence } from "../cache/sequence.ts";
import type { Model } from "../native/model.ts";
import type { Speculator } from "./speculator.ts";

interface DecodeOptions {
  mostTokens: number;
  /** Tokens that the reply starts with, whatever the model would choose. */
  opening?: number[];
  /** Text beyond the prompt that the reply may copy. */
  copySources?(): number[];
  isCancelled(): boolean;
  /** Takes each token of the reply. Returning false ends it. */
  accept(token: number): boolean;
}

export interface Decoded {
  sampled: number[];
  stop: AssistantMessage["stop"];
}

const SAMPLE_MS = 1000;

/**
 * Samples a reply from a sequence that has just been prefilled.
 * Every token comes from the sampler, with the grammar, in order. A draft only saves the wait for
 * logits when the sampler happens to agree with it, so speculation cannot change what is said.
 */
export class Decoder {
  readonly #model: Pick<Model, "facts" | "sample">;
  readonly #sequence: Sequence;
  readonly #speculator: Speculator | undefined;
  readonly #endTokens: Set<number>;

  constructor(
    model: Pick<Model, "facts" | "sample">,
    sequence: Sequence,
    speculator: Speculator | undefined,
  ) {
    this.#model = model;
    this.#sequence = sequence;
    this.#speculator = speculator;
    this.#endTokens = new Set(model.facts.specialTokens.filter(({ ends }) => ends).map(({ id }) => id));
  }

  run(options: DecodeOptions): Decoded {
    const sampled: number[] = [];
    const start = this.#sequence.tokens.length;
    this.#speculator?.begin(this.#sequence.tokens, options.copySources?.());
    let stop = this.#sampleNext(-1, sampled, options);
    while (stop === undefined) {
      stop = this.#step(sampled.slice(this.#sequence.tokens.length - start), sampled, options);
    }
    const unread = sampled.slice(this.#sequence.tokens.length - start);
    if (unread.length > 0 && stop !== "interrupted") {
      this.#sequence.append(unread, 0);
    }
    return { sampled, stop };
  }

  /** `unread` is the newest token, after any that a rejected draft took back with it. */
  #step(unread: number[], sampled: number[], options: DecodeOptions): Decoded["stop"] | undefined {
    const room = options.mostTokens - sampled.length - 1;
    const draft = this.#draft(unread, room);
    this.#sequence.appendGuesses([...unread, ...draft], draft.length);
    let accepted = 0;
    let stop: Decoded["stop"] | undefined;
    for (; ; accepted++) {
      const before = sampled.length;
      stop = this.#sampleNext(unread.length - 1 + accepted, sampled, options);
      if (stop !== undefined || accepted === draft.length || sampled[before] !== draft[accepted]) {
        break;
      }
    }
    this.#speculator?.settle(accepted);
    this.#sequence.retract(draft.length - accepted);
    return stop;
  }

  /** Tokens that were taken back are decoded without a draft, or they could be taken back for ever. */
  #draft([last, ...others]: number[], room: number): number[] {
    if (this.#speculator === undefined || last === undefined || others.length > 0) {
      return [];
    }
    return this.#speculator.propose(last, this.#sequence.position, room);
  }

  #sampleNext(index: number, sampled: number[], options: DecodeOptions): Decoded["stop"] | undefined {
    const token = this.#model.sample(index, options.opening?.[sampled.length]);
    if (this.#endTokens.has(token)) {
      return "done";
    }
    sampled.push(token);
    this.#speculator?.observe(token);
    if (!options.accept(token)) {
      return "done";
    }
    if (sampled.length >= options.mostTokens) {
      return "length";
    }
    return options.isCancelled() ? "interrupted" : undefined;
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
