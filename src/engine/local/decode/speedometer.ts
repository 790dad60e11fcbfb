import type { StreamEvent } from "../../../core/events.ts";

const SAMPLE_MS = 1000;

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
