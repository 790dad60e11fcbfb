import { join } from "node:path";
import { Prefiller } from "../decode/prefill.ts";
import type { Placed } from "../fit/load.ts";
import type { EngineOptions, Job } from "../protocol.ts";
import type { Vision } from "../vision/vision.ts";
import { Lanes } from "./lanes.ts";
import { Sequence } from "./sequence.ts";
import { SnapshotStore } from "./store.ts";

export interface PromptPlan {
  tokens: readonly number[];
  /** Lengths at which the prompt is still shared with other sessions. */
  sharedLengths: number[];
  /** Lengths that someone may come back to. */
  branches: number[];
  /** The tokens that these replace. Nobody will come back to where the two differ. */
  superseded?: readonly number[];
  /** The last token's logits will be read, so it must be decoded now even if it is cached. */
  needsLogits: boolean;
}

/** Gets a prompt into the model with the least decoding: from memory, from disk, and only then by prefill. */
export class PromptCache {
  readonly sequence: Sequence;
  readonly #store: SnapshotStore;
  readonly #lanes: Lanes;
  readonly #prefiller: Prefiller;

  constructor(placed: Placed, options: EngineOptions, warn: (text: string) => void, vision: Vision) {
    const { model, stateKey: key, spareBytes, whollyOnGpu } = placed;
    const folder = join(options.home, "kv");
    this.sequence = new Sequence(model, spareBytes, vision);
    this.#store = new SnapshotStore(model, this.sequence, { ...options.cache, folder, key, warn });
    this.#lanes = new Lanes(this.sequence, this.#store, options.cache.leastTokensToKeep);
    this.#prefiller = new Prefiller(this.sequence, options.batch, whollyOnGpu);
  }

  /** `complete` is false if the job was cancelled first. */
  load(plan: PromptPlan, job: Job): { reused: number; complete: boolean } {
    const { tokens, sharedLengths, branches } = plan;
    this.#lanes.giveUp(plan.superseded ?? [], tokens);
    this.#lanes.switchTo(plan.needsLogits ? tokens.slice(0, -1) : tokens);
    const reused = this.sequence.tokens.length;
    const reached = () => {
      const shared = sharedLengths.includes(this.sequence.tokens.length);
      if (shared || branches.includes(this.sequence.tokens.length)) {
        this.sequence.checkpoint();
      }
      if (shared) {
        this.#store.capture("prefix");
      }
    };
    reached();
    const marks = [...sharedLengths, ...branches];
    return { reused, complete: this.#prefiller.run(tokens, marks, reached, job) };
  }

  /** Says that a later prompt will continue the sequence as it now is. */
  keep(): void {
    this.#lanes.keep();
  }

  settle(): void {
    this.#store.settle();
  }

  save(): void {
    this.#lanes.save();
    this.#store.settle();
  }

  free(): void {
    this.#store.free();
    this.sequence.free();
  }
}
