import { Mapping, copySpan } from "../native/mapping.ts";
import type { Model, ModelFacts, Rows, Span } from "../native/model.ts";
import { isCell, outsideRun, positionAfter } from "../vision/cells.ts";
import type { Vision } from "../vision/vision.ts";

/** The part of a state that truncating cannot bring back, as it was at `position`. */
export interface Checkpoint<Memory extends Span = Mapping> {
  position: number;
  memory: Memory;
}

/** What a sequence adds to a batch. */
export interface Part {
  sequence: Sequence;
  tokens: number[];
  /** How many of the last tokens get logits. */
  outputs: number;
}

/** What the sequences of one model have in common. */
interface Group {
  model: Model;
  vision: Pick<Vision, "decode">;
  /** Memory that all their checkpoints may take. */
  checkpointBytes: number;
  sequences: Sequence[];
  /** Kept between batches, because mapping fresh memory costs more than filling it. */
  undo?: Mapping;
}

const MOST_CHECKPOINTS = 12;

export function cutsAnywhere({ recurrent, slidingWindow }: ModelFacts): boolean {
  return !recurrent && slidingWindow === 0;
}

export function openSequences(model: Model, checkpointBytes: number, vision: Group["vision"]): Sequence[] {
  const group: Group = { model, vision, checkpointBytes, sequences: [] };
  group.sequences = Array.from({ length: model.facts.sequences }, (_, id) => new Sequence(group, id));
  return group.sequences;
}

/** How much of the window they take together. An opening that they share counts once. */
export function cellsOf(sequences: readonly Sequence[]): number {
  return sequences.reduce(
    (sum, sequence, index) => sum + sequence.tokens.length - sequence.sharedWith(sequences.slice(0, index)),
    0,
  );
}

/**
 * The tokens that one of the model's sequences holds, and exact ways back to fewer of them.
 *
 * Full attention can be cut anywhere. A sliding window can be cut only while it still holds the window
 * before the cut: llama.cpp accepts a deeper cut and then gives wrong logits. A recurrent state cannot be
 * cut at all. Those two go back through checkpoints.
 */
export class Sequence {
  readonly id: number;
  /** It is decoding for a seeded request: alone in the window, and in batches that depend on nothing but the request. */
  isSeeded = false;
  readonly #group: Group;
  readonly #model: Model;
  /** How many of the first tokens lie in the same cells as another sequence's. */
  readonly #shared = new Map<Sequence, number>();
  #tokens: number[] = [];
  #checkpoints: Checkpoint[] = [];
  #repeatable = 0;
  #undoPosition: number | undefined;
  #batchStart = 0;

  constructor(group: Group, id: number) {
    this.id = id;
    this.#group = group;
    this.#model = group.model;
  }

  /** Decodes the parts in one batch, which cannot be cancelled or taken back. */
  static appendTogether(model: Model, parts: Part[]): void {
    const rows = parts.map(({ sequence, tokens, outputs }) => sequence.#extend(tokens, outputs));
    try {
      model.decodeBatch(rows);
    } catch (error) {
      parts.forEach(({ sequence }) => sequence.clear());
      throw error;
    }
  }

  get tokens(): readonly number[] {
    return this.#tokens;
  }

  /** Where the next token goes. An image can take fewer positions than tokens. */
  get position(): number {
    return positionAfter(this.#tokens, this.#tokens.length);
  }

  get checkpoints(): readonly Checkpoint[] {
    return this.#checkpoints;
  }

  /** How many tokens were computed for seeded requests. Company, or batches of other sizes, would change the rounding. */
  get repeatable(): number {
    return this.#repeatable;
  }

  get cutsAnywhere(): boolean {
    return cutsAnywhere(this.#model.facts);
  }

  /** The greatest length, up to `length`, that `rewind` can reach. */
  reach(length: number): number {
    const whole = outsideRun(this.#tokens, length);
    if (this.#canTruncate(whole)) {
      return whole;
    }
    return this.#checkpointAt(length)?.position ?? 0;
  }

  /** The greatest length, up to `length`, that another sequence can take from this one. */
  reachForCopy(length: number): number {
    if (this.cutsAnywhere || length === this.#tokens.length) {
      return outsideRun(this.#tokens, length);
    }
    return this.#checkpointAt(length)?.position ?? 0;
  }

  /** How many of its first tokens would still take cells if only `others` remained. */
  sharedWith(others: readonly Sequence[]): number {
    const shared = (other: Sequence) => (other === this ? this.#tokens.length : this.#shared.get(other));
    return Math.max(0, ...others.map((other) => shared(other) ?? 0));
  }

  /**
   * Replaces everything with the first `source.reachForCopy(length)` tokens of `source`, in the same cells.
   * A sliding window is copied instead, since llama.cpp never reuses a cell that two sequences hold. So is a
   * recurrent state, whose pending rollback would not follow it.
   */
  copy(source: Sequence, length: number): void {
    const reach = source.reachForCopy(length);
    this.clear();
    if (reach === source.#tokens.length) {
      source.checkpoint();
    }
    this.#model.share(source.id, this.id);
    this.#tokens = source.#tokens.slice(0, reach);
    this.#checkpoints = source.#checkpoints.filter(({ position }) => position <= reach);
    this.#repeatable = Math.min(reach, source.#repeatable);
    for (const other of this.#others()) {
      this.#share(other, Math.min(reach, source.sharedWith([other])));
    }
    const partialState = this.#checkpoints.at(-1)?.memory;
    if (partialState !== undefined) {
      this.#model.restoreState(partialState, true, this.id);
    }
    this.#model.truncate(this.position, this.id);
  }

  /** Goes back to `reach(length)` tokens. */
  rewind(length: number): void {
    const reach = this.reach(length);
    const checkpoint = this.#checkpoints.find(({ position }) => position === reach);
    this.#cut(reach, this.#canTruncate(reach) ? undefined : checkpoint?.memory);
  }

  /** Decodes a batch. If `cancel` is raised first, nothing changes and the result is false. */
  append(tokens: number[], outputs: number, cancel?: Int32Array): boolean {
    this.#prepareUndo(cancel !== undefined);
    if (this.#decode(tokens, outputs, cancel)) {
      return true;
    }
    this.#cut(this.#batchStart, this.#undoMemory());
    return false;
  }

  /**
   * Decodes a batch whose last `guesses` tokens may have to be taken back, with logits from the one before.
   * It holds no other sequence: llama.cpp would move this one's recurrent state without its earlier snapshots.
   */
  appendGuesses(tokens: number[], guesses: number): void {
    this.#prepareUndo(guesses > this.#model.facts.recurrentSnapshots);
    this.#decode(tokens, guesses + 1, undefined);
  }

  /** Takes back the end of the last batch, or the whole batch if a recurrent state leaves no choice. */
  retract(count: number): void {
    const { recurrent, recurrentSnapshots } = this.#model.facts;
    if (recurrent && count > recurrentSnapshots) {
      this.#cut(this.#batchStart, this.#undoMemory());
    } else {
      this.#cut(this.#tokens.length - count, undefined);
    }
  }

  /** Makes the present length one that `rewind` can come back to. */
  checkpoint(): void {
    const position = this.#tokens.length;
    if (this.cutsAnywhere || position === 0 || this.#checkpoints.at(-1)?.position === position) {
      return;
    }
    const memory = new Mapping(this.#model.library, this.#model.stateSize(true, this.id));
    this.#checkpoints.push({ position, memory });
    this.#model.saveState(memory, true, this.id);
    this.#thin();
  }

  /** Lays a sliding window out as loading it would. Where its cells lie changes the rounding. */
  repack(): void {
    if (this.#model.facts.slidingWindow > 0) {
      this.checkpoint();
      const newest = this.#checkpoints.at(-1);
      if (newest !== undefined) {
        this.#model.restoreState(newest.memory, true, this.id);
      }
    }
  }

  /** Replaces everything with a saved state. If that fails, the sequence is left empty. */
  adopt(tokens: number[], state: Span, checkpoints: Checkpoint<Span>[], repeatable = 0): void {
    this.clear();
    try {
      this.#model.restoreState(state, false, this.id);
    } catch (error) {
      this.clear();
      throw error;
    }
    this.#tokens = tokens;
    this.#repeatable = this.#isAlone() ? repeatable : 0;
    for (const { position, memory: source } of checkpoints) {
      const memory = new Mapping(this.#model.library, source.size);
      copySpan(source, memory);
      this.#checkpoints.push({ position, memory });
    }
  }

  clear(): void {
    this.#model.truncate(0, this.id);
    this.#forgetAfter(0);
  }

  free(): void {
    this.#forgetAfter(0);
    this.#group.undo?.release();
    this.#group.undo = undefined;
  }

  #others(): Sequence[] {
    return this.#group.sequences.filter((other) => other !== this);
  }

  #isAlone(): boolean {
    return this.#others().every((other) => other.#tokens.length === 0);
  }

  #share(other: Sequence, length: number): void {
    this.#shared.set(other, length);
    other.#shared.set(this, length);
  }

  #checkpointAt(length: number): Checkpoint | undefined {
    return this.#checkpoints.findLast(({ position }) => position <= length);
  }

  #extend(tokens: number[], outputs: number): Rows {
    const { position } = this;
    this.#batchStart = this.#tokens.length;
    this.#tokens.push(...tokens);
    return { sequence: this.id, tokens, position, outputs };
  }

  #decode(tokens: number[], outputs: number, cancel: Int32Array | undefined): boolean {
    const rows = this.#extend(tokens, outputs);
    if (this.#repeatable === this.#batchStart && this.isSeeded) {
      this.#repeatable = this.#tokens.length;
    }
    try {
      return isCell(tokens[0])
        ? this.#group.vision.decode(rows, cancel)
        : this.#model.decodeBatch([rows], cancel);
    } catch (error) {
      // A failed batch may have reached some layers and not others.
      this.clear();
      throw error;
    }
  }

  #canTruncate(length: number): boolean {
    const { recurrent, slidingWindow } = this.#model.facts;
    if (length === 0 || length === this.#tokens.length || this.cutsAnywhere) {
      return true;
    }
    const position = positionAfter(this.#tokens, length);
    return !recurrent && this.#model.earliestPosition(this.id) <= Math.max(0, position - slidingWindow + 1);
  }

  #cut(length: number, partialState: Span | undefined): void {
    if (length === this.#tokens.length) {
      return;
    }
    if (partialState !== undefined && length > 0) {
      this.#model.restoreState(partialState, true, this.id);
    }
    this.#model.truncate(positionAfter(this.#tokens, length), this.id);
    this.#forgetAfter(length);
  }

  #forgetAfter(length: number): void {
    this.#tokens.length = length;
    this.#repeatable = Math.min(this.#repeatable, length);
    for (const [other, shared] of this.#shared) {
      this.#share(other, Math.min(shared, length));
    }
    for (const checkpoint of this.#checkpoints.filter(({ position }) => position > length)) {
      this.#drop(checkpoint);
    }
  }

  /** A copy of a sequence has the same checkpoints, so the last to drop one releases it. */
  #drop(checkpoint: Checkpoint): void {
    this.#checkpoints = this.#checkpoints.filter((each) => each !== checkpoint);
    if (!this.#others().some((other) => other.#checkpoints.includes(checkpoint))) {
      checkpoint.memory.release();
    }
  }

  /** A sliding window needs none: it keeps a whole batch beyond its window. */
  #prepareUndo(needed: boolean): void {
    this.#undoPosition = undefined;
    if (!needed || !this.#model.facts.recurrent || this.#tokens.length === 0) {
      return;
    }
    const group = this.#group;
    const size = this.#model.stateSize(true, this.id);
    if (group.undo?.size !== size) {
      group.undo?.release();
      group.undo = new Mapping(this.#model.library, size);
    }
    this.#model.saveState(group.undo, true, this.id);
    this.#undoPosition = this.#tokens.length;
  }

  #undoMemory(): Span | undefined {
    return this.#undoPosition === this.#batchStart ? this.#group.undo : undefined;
  }

  /** The sequence that has the most checkpoints gives one up. Each keeps its newest. */
  #thin(): void {
    const { sequences, checkpointBytes } = this.#group;
    for (;;) {
      const all = [...new Set(sequences.flatMap((sequence) => sequence.#checkpoints))];
      const bytes = all.reduce((sum, { memory }) => sum + memory.size, 0);
      const [richest = this] = sequences.toSorted((a, b) => b.#checkpoints.length - a.#checkpoints.length);
      if (richest.#checkpoints.length <= (bytes > checkpointBytes ? 1 : MOST_CHECKPOINTS)) {
        return;
      }
      richest.#dropCheapest();
    }
  }

  /** Drops the checkpoint whose loss would cost the shortest prefill. */
  #dropCheapest(): void {
    const older = this.#checkpoints.slice(0, -1);
    const gaps = older.map(({ position }, index) => position - (older[index - 1]?.position ?? 0));
    const cheapest = older[gaps.indexOf(Math.min(...gaps))];
    if (cheapest !== undefined) {
      this.#drop(cheapest);
    }
  }
}
