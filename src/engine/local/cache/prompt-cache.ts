import { join } from "node:path";
import type { Message } from "../../../core/conversation.ts";
import { commonLength } from "../chat/framer.ts";
import { Prefiller } from "../decode/prefill.ts";
import type { Placed } from "../fit/load.ts";
import type { EngineOptions, Job } from "../protocol.ts";
import type { Vision } from "../vision/vision.ts";
import { Sequence } from "./sequence.ts";
import { type Snapshot, SnapshotStore } from "./store.ts";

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

/** Loading a token's state is at least this many times faster than computing it. */
const LOAD_ADVANTAGE = 100;

/** Each costs a checkpoint when a whole session is read at once, and few of those would be kept. */
const MOST_TURN_STARTS = 8;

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

/**
 * Shares the model's one sequence between lanes: the conversation, its forks and side generations.
 * Each starts from the deepest state that prefixes it, and what it displaces is set aside first.
 * One sequence means that a lane gets the whole window, however long the others are.
 */
class Lanes {
  readonly #sequence: Sequence;
  readonly #store: SnapshotStore;
  readonly #leastTokensToKeep: number;
  /** How many resident tokens someone will come back to. Those beyond are a finished side generation's. */
  #wanted = 0;

  constructor(sequence: Sequence, store: SnapshotStore, leastTokensToKeep: number) {
    this.#sequence = sequence;
    this.#store = store;
    this.#leastTokensToKeep = leastTokensToKeep;
  }

  /** Leaves the sequence holding as long an opening of `tokens` as can be had without decoding. */
  switchTo(tokens: readonly number[]): void {
    const resident = this.#residentReach(tokens);
    const better = this.#candidates(tokens, resident);
    const continues = commonLength(this.#sequence.tokens, tokens) >= this.#wanted;
    // What the two have in common is lost too, as far back as a model with checkpoints has to go.
    if (!continues && this.#wanted - resident >= this.#leastTokensToKeep) {
      this.save();
    }
    if (better.some((snapshot) => this.#store.load(snapshot))) {
      this.#wanted = 0;
    }
    this.#sequence.rewind(commonLength(this.#sequence.tokens, tokens));
    this.#wanted = Math.min(this.#wanted, this.#sequence.tokens.length);
  }

  /** If what is wanted is `superseded`, only the part that `tokens` shares still is, and the rest is not saved. */
  giveUp(superseded: readonly number[], tokens: readonly number[]): void {
    const resident = this.#sequence.tokens;
    if (commonLength(resident, superseded) >= this.#wanted) {
      this.#wanted = Math.min(this.#wanted, commonLength(resident, tokens));
    }
  }

  /** Says that a later prompt will continue what the sequence now holds. */
  keep(): void {
    this.#wanted = this.#sequence.tokens.length;
  }

  /** Sets aside what is wanted, unless a saved state already reaches it. */
  save(): void {
    const wanted = this.#sequence.tokens.slice(0, this.#wanted);
    if (
      wanted.length > 0 &&
      !this.#store.list().some((saved) => this.#store.reach(saved, wanted) === wanted.length)
    ) {
      this.#store.capture("tip");
    }
  }

  #residentReach(tokens: readonly number[]): number {
    return this.#sequence.reach(commonLength(this.#sequence.tokens, tokens));
  }

  /** The saved states that beat the resident one, best first. */
  #candidates(tokens: readonly number[], resident: number): Snapshot[] {
    return this.#store
      .list()
      .map((snapshot) => ({
        snapshot,
        worth: this.#store.reach(snapshot, tokens) - snapshot.tokens.length / LOAD_ADVANTAGE,
      }))
      .filter(({ worth }) => worth > resident)
      .sort((left, right) => right.worth - left.worth)
      .map(({ snapshot }) => snapshot);
  }
}

/**
 * The prompt's length before each of its latest turns, which is where `/rollback` and forks come back to.
 * The earlier ones count too, since an interrupt or a lost cache leaves them to be read by this request.
 * `offset` is the length at the end of the last reply.
 */
export function turnStarts(messages: readonly Message[], offset: number): number[] {
  const starts: number[] = [];
  let sinceReply = new Set<Message["type"]>();
  const reach = (length = 0) => {
    // A note can open a turn too, as when a job ends.
    if (length > 0 && (sinceReply.has("user") || !sinceReply.has("result"))) {
      starts.push(length);
    }
    sinceReply = new Set();
  };
  for (const message of messages) {
    if (message.type === "assistant") {
      reach(message.trace?.offset);
    } else {
      sinceReply.add(message.type);
    }
  }
  reach(offset);
  return starts.slice(-MOST_TURN_STARTS);
}
