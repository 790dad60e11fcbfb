import { MAIN_LANE } from "../../../core/engine.ts";
import { commonLength } from "../chat/framer.ts";
import type { Model } from "../native/model.ts";
import type { Client, EngineOptions } from "../protocol.ts";
import type { PromptPlan } from "./prompt-cache.ts";
import type { Sequence } from "./sequence.ts";
import type { Snapshot, SnapshotStore } from "./store.ts";

export interface Owner {
  client: Client;
  lane: string;
}

/** What is to become of a request's state: `once` is a lone question and its answer, which few come back to. */
export type Keeping = "no" | "once" | "yes";

/** A lone question and answer of fewer tokens than this are not worth a file of more bytes than that. */
const SHORT_EXCHANGE_TOKENS = 512;
const LARGE_STATE_BYTES = 64e6;

/**
 * How much of a state a request for `tokens` may use. A seeded one goes on from its end, or goes back to where its
 * reading would have paused anyway, so that the rest falls into the same batches whatever was cached.
 */
export function usableLength(
  state: { tokens: ArrayLike<number>; repeatable: number },
  tokens: readonly number[],
  { mustRepeat, sharedLengths, branches, offset = 0 }: PromptPlan,
): number {
  const common = Math.min(commonLength(state.tokens, tokens), mustRepeat ? state.repeatable : Infinity);
  if (!mustRepeat || common === state.tokens.length) {
    return common;
  }
  return Math.max(0, ...[...sharedLengths, ...branches, offset].filter((pause) => pause <= common));
}

/** A sequence, with the request that uses it or the conversation that will come back to it. */
export class Slot {
  readonly sequence: Sequence;
  lane = MAIN_LANE;
  lastUse = 0;
  readonly #model: Model;
  readonly #store: SnapshotStore;
  readonly #options: EngineOptions["cache"];
  #client: Client | undefined;
  #hasLeft = false;
  /** That of the request in progress. */
  #plan: PromptPlan | undefined;
  #marks: number[] = [];
  #prefixLength = 0;
  /** How many of the tokens someone will come back to. Those beyond are a finished side generation's. */
  #wanted = 0;
  #isWantedOnce = false;

  constructor(sequence: Sequence, model: Model, store: SnapshotStore, options: EngineOptions["cache"]) {
    this.sequence = sequence;
    this.#model = model;
    this.#store = store;
    this.#options = options;
  }

  get isBusy(): boolean {
    return this.#plan !== undefined;
  }

  /** The prompt of the request in progress. */
  get prompt(): readonly number[] {
    return this.#plan?.tokens ?? [];
  }

  /** How much of that is still to be read. */
  get unread(): number {
    return Math.max(0, this.prompt.length - this.sequence.tokens.length);
  }

  /** The next length at which reading the prompt must pause for `reached`. */
  get nextStop(): number {
    return Math.min(this.prompt.length, ...this.#marks.filter((mark) => mark > this.sequence.tokens.length));
  }

  get usesDisk(): boolean {
    return this.#wanted === 0 || (this.#client?.tipsOnDisk === true && this.#options.mostBytes > 0);
  }

  common(tokens: readonly number[], plan: PromptPlan): number {
    return usableLength(this.sequence, tokens, plan);
  }

  reach(tokens: readonly number[], plan: PromptPlan): number {
    return this.sequence.reach(this.common(tokens, plan));
  }

  /** Whether taking it would cost no other conversation its place. */
  isFreeFor({ client, lane }: Owner, tokens: readonly number[]): boolean {
    const continues = commonLength(this.sequence.tokens, tokens) >= this.#wanted;
    if (client === this.#client) {
      return continues || lane === this.lane;
    }
    return this.#wanted === 0 || (this.#hasLeft && (continues || !this.#isWorthSaving()));
  }

  /** If what is wanted is `superseded`, only the part that `tokens` shares still is, and the rest is not saved. */
  giveUp(superseded: readonly number[], tokens: readonly number[]): void {
    const resident = this.sequence.tokens;
    if (commonLength(resident, superseded) >= this.#wanted) {
      this.#wanted = Math.min(this.#wanted, commonLength(resident, tokens));
    }
  }

  /** Saves what going over to `tokens` would lose. */
  setAsideFor(tokens: readonly number[], plan: PromptPlan): void {
    const continues = this.common(tokens, plan) >= this.#wanted;
    // What the two have in common is lost too, as far back as a model with checkpoints has to go.
    if (!continues && this.#wanted - this.reach(tokens, plan) >= this.#options.leastTokensToKeep) {
      this.save();
    }
  }

  /** False if `source` has been emptied in the meantime. */
  copy(source: Slot, tokens: readonly number[], plan: PromptPlan): boolean {
    const reach = source.sequence.reachForCopy(source.common(tokens, plan));
    if (reach > 0) {
      this.#wanted = 0;
      this.sequence.copy(source.sequence, reach);
    }
    return reach > 0;
  }

  load(snapshot: Snapshot): boolean {
    const isLoaded = this.#store.load(snapshot, this.sequence);
    this.#wanted = isLoaded ? 0 : this.#wanted;
    return isLoaded;
  }

  /** `lastLane` is the one that made the state that it now holds. */
  begin(plan: PromptPlan, lastLane: string, use: number): void {
    const { client, lane, sharedLengths, branches, offset = 0 } = plan;
    this.#wanted = Math.min(this.#wanted, this.sequence.tokens.length);
    this.#marks = [...sharedLengths, ...branches, ...(lane === lastLane ? [] : [offset])];
    this.#prefixLength = Math.max(0, ...sharedLengths);
    this.#client = client;
    this.#hasLeft = false;
    this.lane = lane;
    this.lastUse = use;
    this.#plan = plan;
    this.sequence.isSeeded = plan.mustRepeat;
    this.#makeRepeatable();
  }

  /** Makes `length` one that another slot can copy, once it has been read. */
  mark(length: number): void {
    if (!this.sequence.cutsAnywhere && !this.#marks.includes(length)) {
      this.#marks.push(length);
    }
  }

  /** Keeps the present state, if the prompt has been read up to a mark. */
  reached(): void {
    const { length } = this.sequence.tokens;
    if (this.#marks.includes(length)) {
      this.sequence.checkpoint();
      this.#makeRepeatable();
    }
    if (this.#plan?.sharedLengths.includes(length)) {
      this.#store.capture(this.sequence, "prefix", this.#plan.client);
    }
  }

  end(keeping: Keeping): void {
    const { length } = this.sequence.tokens;
    this.#plan = undefined;
    this.#wanted = keeping === "no" ? Math.min(this.#wanted, length) : length;
    this.#isWantedOnce = keeping === "no" ? this.#isWantedOnce : keeping === "once";
  }

  /** What the client kept off the disk goes with it. */
  disown(client: Client): void {
    if (client !== this.#client) {
      return;
    }
    this.#hasLeft = true;
    if (!client.tipsOnDisk) {
      this.#wanted = 0;
      this.sequence.rewind(Math.min(this.#prefixLength, this.sequence.tokens.length));
    }
  }

  /** Sets aside what is wanted, unless a saved state already reaches it. */
  save(): void {
    if (this.#client !== undefined && this.#isWorthSaving()) {
      this.#store.capture(this.sequence, "tip", this.#client);
    }
  }

  evict(): void {
    this.save();
    this.#wanted = 0;
    this.sequence.clear();
  }

  /** Another run of a seeded request may load its state at this point, and must go on from the same layout. */
  #makeRepeatable(): void {
    if (this.sequence.isSeeded) {
      this.sequence.repack();
    }
  }

  #isWorthSaving(): boolean {
    const { tokens, repeatable, id } = this.sequence;
    const wanted = tokens.slice(0, this.#wanted);
    const reaches = this.#store
      .list()
      .map((saved) =>
        this.#store.reach(saved, wanted, repeatable >= wanted.length ? saved.header.repeatable : Infinity),
      );
    const unsaved = wanted.length - Math.max(0, ...reaches);
    if (unsaved === 0 || !this.#isWantedOnce || unsaved >= SHORT_EXCHANGE_TOKENS) {
      return unsaved > 0;
    }
    return this.#model.stateSize(false, id) <= (this.#options.largeStateBytes ?? LARGE_STATE_BYTES);
  }
}
