import { type Part, Sequence } from "../cache/sequence.ts";
import type { Model } from "../native/model.ts";
import { isCell } from "../vision/cells.ts";
import type { MeasuredCosts } from "./costs.ts";
import type { Step } from "./decoder.ts";
import { nextRead, reportReading } from "./prefill.ts";
import type { Running } from "./task.ts";

/** A request's share of a round. It is either some of its prompt or a step of its reply. */
export type Share = { running: Running } & ({ part: Part; step?: undefined } | { part: Step; step: Step });

/** Puts what the running requests have to decode next into as few batches as it can. */
export class Batcher {
  readonly #model: Model;
  readonly #costs: MeasuredCosts;
  readonly #mostRows: number;

  constructor(model: Model, costs: MeasuredCosts, mostRows: number) {
    this.#model = model;
    this.#costs = costs;
    this.#mostRows = mostRows;
  }

  /** The next stretch of each prompt, as far as one batch has room. The first gets all that it can take. */
  reads(all: Running[]): Share[] {
    const readers = all.filter(({ slot }) => slot.unread > 0);
    const isShared = all.length > 1 || all.some(({ task }) => task.isBackground);
    const mustRepeat = all.some(({ task }) => task.plan.mustRepeat);
    const size = this.#costs.readingBatch(this.#mostRows, { isShared, mustRepeat });
    let room = Math.min(size, this.#mostRows - (all.length - readers.length));
    return readers.flatMap((running) => {
      const part = room > 0 ? nextRead(running.slot, room) : undefined;
      room -= part?.tokens.length ?? 0;
      return part ? [{ running, part }] : [];
    });
  }

  /** Plain steps and prompts share one batch. An image, a draft and what a draft took back each need their own. */
  batches(all: Running[], reads: Share[]): Share[][] {
    const replies = all.filter(({ slot }) => slot.unread === 0);
    const steps = replies.flatMap((running) => {
      const step = running.task.decoder?.next(running.slot.sequence, replies.length);
      return step ? [{ running, part: step, step }] : [];
    });
    const shares = [...steps, ...reads];
    const mixes = ({ part, step }: Share) => (step ? part.tokens.length === 1 : !isCell(part.tokens[0]));
    const apart = shares.filter((share) => !mixes(share)).map((share) => [share]);
    return [shares.filter(mixes), ...apart].filter((batch) => batch.length > 0);
  }

  /** False if it was cancelled, which only a batch of one request can be. */
  decode(batch: Share[]): boolean {
    const reads = batch.filter(({ step }) => step === undefined);
    for (const { running } of reads) {
      const { slot, toRead, task } = running;
      reportReading(slot, toRead, this.#costs.readingRate, task.job);
    }
    const [only] = batch;
    const parts = batch.map(({ part }) => part);
    const started = performance.now();
    if (only === undefined || batch.length > 1) {
      Sequence.appendTogether(this.#model, parts);
    } else if (!this.#decodeAlone(only)) {
      return false;
    }
    const ms = performance.now() - started;
    if (reads.length > 0) {
      this.#reportRate(reads, ms);
    } else if (batch.length === 1 && only && only.part.outputs === only.part.tokens.length) {
      this.#costs.recordBatch(only.part.outputs, only.part.sequence.tokens.length, ms);
    }
    return true;
  }

  #decodeAlone({ running: { task }, part, step }: Share): boolean {
    const { sequence, tokens, outputs } = part;
    if (step !== undefined && outputs > 0) {
      sequence.appendGuesses(tokens, step.guesses);
      return true;
    }
    if (isCell(tokens[0])) {
      task.showImages();
    }
    const cancels = step === undefined && this.#costs.device !== "gpu";
    return sequence.append(tokens, outputs, cancels ? task.job.cancel : undefined);
  }

  #reportRate(reads: Share[], ms: number): void {
    const tokens = reads.reduce((sum, { part }) => sum + part.tokens.length, 0);
    const tokensPerSecond = this.#costs.recordReading(tokens, ms);
    if (tokensPerSecond !== undefined) {
      reads.forEach(({ running }) =>
        running.task.job.emit({ type: "speed", phase: "prefill", tokensPerSecond }),
      );
    }
  }
}
