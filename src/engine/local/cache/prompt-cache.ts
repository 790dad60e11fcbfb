import { join } from "node:path";
import type { Message } from "../../../core/conversation.ts";
import type { Placed } from "../fit/load.ts";
import type { Client, EngineOptions } from "../protocol.ts";
import type { Vision } from "../vision/vision.ts";
import { type Sequence, cellsOf, openSequences } from "./sequence.ts";
import { type Owner, Slot, usableLength } from "./slot.ts";
import { type Snapshot, SnapshotStore } from "./store.ts";

export interface PromptPlan extends Owner {
  tokens: readonly number[];
  /** Lengths at which the prompt is still shared with other sessions. */
  sharedLengths: number[];
  /** Lengths that someone may come back to. */
  branches: number[];
  /** Where the last reply ended. If another lane has come this far, it will come back here. */
  offset?: number;
  /** The tokens that these replace. Nobody will come back to where the two differ. */
  superseded?: readonly number[];
  /** The last token's logits will be read, so it must be decoded now even if it is cached. */
  needsLogits: boolean;
  /** It has a seed, so it gets the window to itself, and reuses only what was computed that way. */
  mustRepeat: boolean;
}

/** A place that an opening of the prompt can be had from without decoding. */
interface Origin {
  /** The tokens that it gives, less the cost of getting them. */
  worth: number;
  /** The cells that the request would then need beside those of the busy slots. */
  cells: number;
  lane?: string;
  /** False if it turned out to be of no use. */
  take(): boolean;
}

/** Loading a token's state is at least this many times faster than computing it. */
const LOAD_ADVANTAGE = 100;

/** Each costs a checkpoint when a whole session is read at once, and few of those would be kept. */
const MOST_TURN_STARTS = 8;

/** Each reply gets this share of the window to start in, or it would soon have to make way again. */
const REPLY_SHARE = 1 / 32;

/** Attention passes over every cell up to the last in use. Up to this many of other conversations' cost too little to move. */
const MOST_FOREIGN_CELLS = 2048;

/**
 * Shares the window between requests. Each gets a slot that holds the deepest state that prefixes it, from the slot
 * itself, from another or from disk. What it displaces is set aside first, so any of them can have the whole window.
 */
export class PromptCache {
  readonly slots: Slot[];
  readonly #store: SnapshotStore;
  readonly #capacity: number;
  #uses = 0;
  /** The most cells of others that a sequence has grown beside. They leave gaps when they go. */
  #foreignCells = 0;

  constructor(placed: Placed, options: EngineOptions, warn: (text: string) => void, vision: Vision) {
    const { model, stateKey: key, spareBytes } = placed;
    const folder = join(options.home, "kv");
    this.#store = new SnapshotStore(model, { ...options.cache, folder, key, warn });
    this.#capacity = model.facts.capacity;
    this.slots = openSequences(model, spareBytes, vision).map(
      (sequence) => new Slot(sequence, model, this.#store, options.cache),
    );
  }

  /** Undefined if the request has to wait for a slot or for room. `isAlone` says that no other request wants either. */
  open(plan: PromptPlan, isAlone: boolean): Slot | undefined {
    const tokens = plan.needsLogits ? plan.tokens.slice(0, -1) : plan.tokens;
    const slot = this.#choose(plan, tokens);
    if (slot === undefined) {
      return undefined;
    }
    if (plan.mustRepeat || (isAlone && this.#isCrowded(slot))) {
      this.#clearAround(slot, plan.mustRepeat);
    }
    const origins = this.#origins(slot, plan, tokens);
    if (!this.#admits(origins[0]?.cells ?? 0)) {
      return undefined;
    }
    slot.setAsideFor(tokens, plan);
    const origin = origins.find((each) => each.take());
    slot.sequence.rewind(slot.common(tokens, plan));
    slot.begin(plan, origin?.lane ?? slot.lane, ++this.#uses);
    return slot;
  }

  /** Empties idle slots, least recently used first, until `cells` more would fit. False if that is not enough. */
  makeRoom(cells: number, spared?: Slot): boolean {
    const others = this.slots.filter((slot) => slot !== spared);
    let taken = cellsOf(sequencesOf(others));
    const fits = () => taken + cells <= this.#capacity;
    for (const slot of fits() ? [] : others.filter(({ isBusy }) => !isBusy).sort(byAge)) {
      if (!fits()) {
        slot.evict();
        taken = cellsOf(sequencesOf(others));
      }
    }
    const lengths = sequencesOf(this.#busy()).map(({ tokens }) => tokens.length);
    this.#foreignCells = Math.max(this.#foreignCells, taken - Math.min(...lengths));
    return fits();
  }

  /** The client has gone, and all its requests have ended. */
  leave(client: Client): void {
    this.slots.forEach((slot) => slot.disown(client));
    this.#store.forget(client);
  }

  settle(): void {
    this.#store.settle();
  }

  save(): void {
    this.slots.forEach((slot) => slot.save());
    this.#store.settle();
  }

  free(): void {
    this.#store.free();
    this.slots.forEach(({ sequence }) => sequence.free());
  }

  #busy(): Slot[] {
    return this.slots.filter(({ isBusy }) => isBusy);
  }

  /** Of the slots that nobody else would miss, the one that holds the most of `tokens`. Failing that, the oldest. */
  #choose(plan: PromptPlan, tokens: readonly number[]): Slot | undefined {
    const idle = this.slots.filter(({ isBusy }) => !isBusy);
    idle.forEach((slot) => slot.giveUp(plan.superseded ?? [], plan.tokens));
    const reach = (slot: Slot) => slot.reach(tokens, plan);
    const free = idle.filter((slot) => slot.isFreeFor(plan, tokens));
    return free.sort((left, right) => reach(right) - reach(left))[0] ?? idle.sort(byAge)[0];
  }

  #isCrowded({ sequence }: Slot): boolean {
    const foreign = cellsOf(sequencesOf(this.slots)) - sequence.tokens.length;
    // Without the disk, only a few tips can be set aside.
    return (
      Math.max(foreign, this.#foreignCells) > MOST_FOREIGN_CELLS &&
      this.slots.every(({ usesDisk }) => usesDisk)
    );
  }

  /** A state that is saved and loaded again has no gaps. A seeded one never had any. */
  #clearAround(kept: Slot, mustRepeat: boolean): void {
    const { repeatable, tokens } = kept.sequence;
    const hasGaps = !mustRepeat && repeatable < tokens.length && this.#foreignCells > MOST_FOREIGN_CELLS;
    this.slots.filter((slot) => slot !== kept || hasGaps).forEach((slot) => slot.evict());
    this.#foreignCells = 0;
  }

  /** Best first, and ending with what the slot holds already. */
  #origins(slot: Slot, plan: PromptPlan, tokens: readonly number[]): Origin[] {
    const busy = sequencesOf(this.#busy());
    const held = (holder: Slot, reach: number) => ({
      worth: reach,
      cells: plan.tokens.length - Math.min(reach, holder.sequence.sharedWith(busy)),
      lane: holder.lane,
    });
    const own = { ...held(slot, slot.reach(tokens, plan)), take: () => true };
    const copies = this.slots.flatMap((source) => {
      const reach = source.sequence.reachForCopy(source.common(tokens, plan));
      return source === slot ? [] : [{ ...held(source, reach), take: () => slot.copy(source, tokens, plan) }];
    });
    const usable = ({ tokens: kept, header: { repeatable } }: Snapshot) =>
      usableLength({ tokens: kept, repeatable }, tokens, plan);
    const saved = this.#store.list().map((snapshot) => ({
      worth: this.#store.reach(snapshot, tokens, usable(snapshot)) - snapshot.tokens.length / LOAD_ADVANTAGE,
      cells: Math.max(plan.tokens.length, snapshot.tokens.length),
      take: () => this.makeRoom(snapshot.tokens.length, slot) && slot.load(snapshot),
    }));
    const better = [...copies, ...saved].filter(({ worth }) => worth > own.worth);
    return [...better.sort((left, right) => right.worth - left.worth), own];
  }

  #admits(cells: number): boolean {
    const busy = this.#busy();
    const unread = busy.reduce((sum, slot) => sum + slot.unread, 0);
    const replies = (busy.length + 1) * this.#capacity * REPLY_SHARE;
    return busy.length === 0 || cellsOf(sequencesOf(busy)) + unread + cells + replies <= this.#capacity;
  }
}

function sequencesOf(slots: Slot[]): Sequence[] {
  return slots.map(({ sequence }) => sequence);
}

function byAge(left: Slot, right: Slot): number {
  return left.lastUse - right.lastUse;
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
