import type { PromptCache, PromptPlan } from "../cache/prompt-cache.ts";
import { commonLength } from "../chat/framer.ts";
import type { Client } from "../protocol.ts";
import { outsideRun } from "../vision/cells.ts";
import type { Batcher, Share } from "./batcher.ts";
import { LONGEST_DRAFT } from "./speculator.ts";
import type { Running, Task } from "./task.ts";

interface Answer<Result> {
  resolve(result: Result): void;
  reject(error: unknown): void;
}

interface Entry {
  task: Task;
  answer: Answer<unknown>;
  running?: Running;
  /** From when it first got a slot. */
  reused?: number;
  /** The rounds that it has spent making way for a person's turn. */
  waited: number;
}

/** Background work that has made way for this many rounds runs beside the others, or it might never run. */
const MOST_ROUNDS_WAITED = 2048;
/** A request waits for another to read what they have in common, if that spares it this many tokens. */
const LEAST_TOKENS_TO_SHARE = 32;

/**
 * Decides which requests run. They start in the order that they came, as slots and the window allow. One that has to
 * make way gives up its slot as a finished one does, and later starts again with its reply so far as part of its prompt.
 */
export class Scheduler {
  readonly #cache: PromptCache;
  readonly #batcher: Batcher;
  #entries: Entry[] = [];
  /** Something has happened that may let a waiting request start. */
  #hasChanged = false;
  #hasAnswered = false;

  constructor(cache: PromptCache, batcher: Batcher) {
    this.#cache = cache;
    this.#batcher = batcher;
  }

  get isIdle(): boolean {
    return this.#entries.length === 0;
  }

  submit<Result>(task: Task<Result>, answer: Answer<Result>): void {
    this.#entries.push({ task, answer, waited: 0 });
    this.#hasChanged = true;
  }

  /** Moves every running request on by one batch. True if a request was answered since the last round. */
  round(): boolean {
    this.#interrupt(this.#entries.filter(({ task }) => task.job.isCancelled()));
    this.#admit();
    this.#decode();
    const hasAnswered = this.#hasAnswered;
    this.#hasAnswered = false;
    return hasAnswered;
  }

  /** Ends a client's requests, or everyone's, as if they had been cancelled. */
  cancel(client?: Client): void {
    this.#interrupt(this.#entries.filter(({ task }) => (client ?? task.plan.client) === task.plan.client));
  }

  #interrupt(entries: Entry[]): void {
    entries.forEach((entry) => this.#guard([entry], () => this.#finish(entry)));
  }

  #running(): Running[] {
    return this.#entries.flatMap(({ running }) => running ?? []);
  }

  /** Background work makes way while there is any other. */
  #eligible(): Entry[] {
    const urgent = this.#entries.filter(
      ({ task, waited }) => !task.isBackground || waited >= MOST_ROUNDS_WAITED,
    );
    const isPersonWaiting = urgent.some(({ task }) => !task.isBackground);
    for (const entry of isPersonWaiting ? this.#entries.filter((each) => !urgent.includes(each)) : []) {
      this.#suspend(entry);
      entry.waited += 1;
      this.#hasChanged ||= entry.waited === MOST_ROUNDS_WAITED;
    }
    return isPersonWaiting ? urgent : this.#entries;
  }

  #admit(): void {
    const waiting = this.#eligible().filter(({ running }) => running === undefined);
    if (!this.#hasChanged) {
      return;
    }
    this.#hasChanged = false;
    for (const entry of waiting) {
      const running = this.#running();
      if (running.length > 0 && [entry, ...running].some(({ task }) => task.plan.mustRepeat)) {
        return;
      }
      const plan = planOf(entry.task);
      let isFull = false;
      if (!running.some((other) => readsAhead(other, plan))) {
        this.#guard([entry], () => (isFull = !this.#start(entry, plan)));
      }
      if (isFull) {
        return;
      }
    }
  }

  #start(entry: Entry, plan: PromptPlan): boolean {
    const slot = this.#cache.open(plan, this.#entries.length === 1);
    if (slot === undefined) {
      return false;
    }
    entry.running = { task: entry.task, slot, toRead: slot.unread };
    entry.reused ??= slot.sequence.tokens.length;
    slot.reached();
    if (slot.unread === 0) {
      this.#finish(entry);
    }
    return true;
  }

  #suspend(entry: Entry): void {
    if (entry.running === undefined) {
      return;
    }
    // A reply that has stopped has nothing to come back for.
    if (entry.task.decoder?.stop !== undefined) {
      this.#interrupt([entry]);
      return;
    }
    entry.running.slot.end("yes");
    entry.running = undefined;
    this.#hasChanged = true;
  }

  #decode(): void {
    const entries = this.#entries.filter(({ running }) => running !== undefined);
    const all = this.#running();
    const reads = this.#batcher.reads(all);
    const newest = entries.at(-1);
    if (newest === undefined) {
      return;
    }
    if (!this.#cache.makeRoom(cellsFor(all, reads)) && entries.length > 1) {
      this.#suspend(entries.findLast(({ task }) => task.isBackground) ?? newest);
      this.#decode();
      return;
    }
    this.#guard(entries, () => this.#batcher.batches(all, reads).forEach((batch) => this.#run(batch)));
  }

  #run(batch: Share[]): void {
    const entryOf = ({ running }: Share) => this.#entries.filter((entry) => entry.running === running);
    this.#guard(batch.flatMap(entryOf), () => {
      let rows = 0;
      for (const share of this.#batcher.decode(batch) ? batch : []) {
        rows += share.part.tokens.length;
        const lastRow = rows - 1;
        entryOf(share).forEach((entry) => this.#guard([entry], () => this.#advance(entry, share, lastRow)));
      }
    });
  }

  #advance(entry: Entry, { running: { slot }, step }: Share, lastRow: number): void {
    const { decoder } = entry.task;
    if (step === undefined) {
      slot.reached();
      this.#hasChanged = true;
      if (slot.unread > 0) {
        return;
      }
      decoder?.sample(lastRow);
    } else {
      decoder?.take(step, lastRow);
    }
    if (decoder?.goBack(slot.sequence)) {
      this.#suspend(entry);
    } else if (decoder?.isOver(slot.sequence) ?? true) {
      this.#finish(entry, lastRow);
    }
  }

  #finish(entry: Entry, row?: number): void {
    const { task, running, reused = 0 } = entry;
    const { result, keeping } = task.finish({ reused, held: running?.slot.sequence.tokens ?? [], row });
    running?.slot.end(keeping);
    this.#remove(entry);
    entry.answer.resolve(result);
  }

  /** A failure ends only the requests that it concerns. */
  #guard(entries: Entry[], work: () => void): void {
    try {
      work();
    } catch (error) {
      for (const entry of entries.filter((each) => this.#entries.includes(each))) {
        entry.running?.slot.end("no");
        this.#remove(entry);
        entry.answer.reject(error);
      }
    }
  }

  #remove(entry: Entry): void {
    entry.task.release?.();
    this.#entries = this.#entries.filter((each) => each !== entry);
    this.#hasChanged = true;
    this.#hasAnswered = true;
  }
}

function planOf({ plan, decoder }: Task): PromptPlan {
  return decoder?.sampled.length ? { ...plan, tokens: [...plan.tokens, ...decoder.sampled] } : plan;
}

/** Whether `other` is about to read much of the same prompt. If so, it is made to keep the state where the two part. */
function readsAhead({ slot, toRead }: Running, { tokens, needsLogits }: PromptPlan): boolean {
  const most = tokens.length - Number(needsLogits);
  const common = outsideRun(tokens, Math.min(most, commonLength(slot.prompt, tokens)));
  const isAhead =
    common > slot.sequence.tokens.length && common - (slot.prompt.length - toRead) >= LEAST_TOKENS_TO_SHARE;
  if (isAhead) {
    slot.mark(common);
  }
  return isAhead;
}

function cellsFor(all: Running[], reads: Share[]): number {
  const steps = all.map(({ task, slot }) =>
    slot.unread > 0 ? 0 : (task.decoder?.mostCells(slot.sequence, LONGEST_DRAFT) ?? 0),
  );
  return [...steps, ...reads.map(({ part }) => part.tokens.length)].reduce((sum, cells) => sum + cells, 0);
}
