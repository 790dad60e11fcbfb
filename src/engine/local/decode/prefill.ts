import type { StreamEvent } from "../../../core/events.ts";
import type { Sequence } from "../cache/sequence.ts";
import type { Job } from "../protocol.ts";
import { endOfBatch } from "../vision/cells.ts";
import { TILE_TOKENS } from "./draft-policy.ts";

/** A GPU batch cannot be cancelled, so each is sized to take about this long. */
const GPU_BATCH_SECONDS = 0.4;
/** A smaller batch leaves a GPU idle, and its low rate would then keep every later batch small. */
const LEAST_GPU_BATCH = 128;
/** A shorter batch is mostly fixed cost, and says little about the rate. */
const LEAST_TOKENS_TO_TIME = 16;
/** Anything shorter is over before a person could read about it. */
const LEAST_TOKENS_TO_REPORT = 64;

/** Reads prompts into the sequence, in batches that an interrupt can come between. */
export class Prefiller {
  readonly #sequence: Sequence;
  readonly #batch: number;
  readonly #onGpu: boolean;
  #tokensPerSecond: number | undefined;

  /** `onGpu` means all of the model. One that is partly on the CPU copies weights for every batch, so it needs full ones. */
  constructor(sequence: Sequence, batch: number, onGpu: boolean) {
    this.#sequence = sequence;
    this.#batch = batch;
    this.#onGpu = onGpu;
  }

  /**
   * Extends the sequence to `tokens`, calling `reached` at each length in `marks` on the way.
   * Returns false if cancelled; the batches that finished stay valid.
   */
  run(tokens: readonly number[], marks: number[], reached: () => void, job: Job): boolean {
    const start = this.#sequence.tokens.length;
    for (let position = start; position < tokens.length; position = this.#sequence.tokens.length) {
      this.#report(position - start, tokens.length - start, job.emit);
      const stops = [...marks.filter((mark) => mark > position), tokens.length];
      const end = endOfBatch(tokens, position, this.#batchEnd(position, Math.min(...stops)));
      if (job.isCancelled() || !this.#decode(tokens.slice(position, end), end === tokens.length, job)) {
        return false;
      }
      if (marks.includes(end)) {
        reached();
      }
    }
    return true;
  }

  #decode(batch: number[], last: boolean, job: Job): boolean {
    const started = performance.now();
    if (!this.#sequence.append(batch, last ? 1 : 0, this.#onGpu ? undefined : job.cancel)) {
      return false;
    }
    if (batch.length >= LEAST_TOKENS_TO_TIME) {
      this.#tokensPerSecond = (batch.length * 1000) / (performance.now() - started);
      job.emit({ type: "speed", phase: "prefill", tokensPerSecond: this.#tokensPerSecond });
    }
    return true;
  }

  /** A last batch of less than a tile would take longer than a full one, so the batch before leaves it a tile. */
  #batchEnd(position: number, stop: number): number {
    const size = this.#batchSize();
    const end = Math.min(position + size, stop);
    return end < stop && size >= 2 * TILE_TOKENS ? Math.min(end, stop - TILE_TOKENS) : end;
  }

  #batchSize(): number {
    if (!this.#onGpu) {
      return this.#batch;
    }
    const affordable = 2 ** Math.round(Math.log2((this.#tokensPerSecond ?? 0) * GPU_BATCH_SECONDS));
    return Math.min(this.#batch, Math.max(LEAST_GPU_BATCH, affordable));
  }

  #report(done: number, total: number, emit: (event: StreamEvent) => void): void {
    if (total >= LEAST_TOKENS_TO_REPORT) {
      const secondsLeft = this.#tokensPerSecond && (total - done) / this.#tokensPerSecond;
      emit({ type: "progress", activity: "reading", done, total, unit: "tokens", secondsLeft });
    }
  }
}
