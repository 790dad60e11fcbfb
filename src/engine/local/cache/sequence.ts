import { Mapping, copySpan } from "../native/mapping.ts";
import type { Model, Span } from "../native/model.ts";
import { isCell, outsideRun, positionAfter } from "../vision/cells.ts";
import type { Vision } from "../vision/vision.ts";

/** The part of a state that truncating cannot bring back, as it was at `position`. */
export interface Checkpoint<Memory extends Span = Mapping> {
  position: number;
  memory: Memory;
}

const MOST_CHECKPOINTS = 12;

/**
 * The tokens that the model holds, and exact ways back to fewer of them.
 *
 * Full attention can be cut anywhere. A sliding window can be cut only while it still holds the window
 * before the cut: llama.cpp accepts a deeper cut and then gives wrong logits. A recurrent state cannot be
 * cut at all. Those two go back through checkpoints.
 */
export class Sequence {
  readonly #model: Model;
  readonly #checkpointBytes: number;
  readonly #vision: Pick<Vision, "decode"> | undefined;
  #tokens: number[] = [];
  #checkpoints: Checkpoint[] = [];
  /** Kept between batches, because mapping fresh memory costs more than filling it. */
  #undo: Mapping | undefined;
  #undoPosition: number | undefined;
  #batchStart = 0;

  constructor(model: Model, checkpointBytes: number, vision?: Pick<Vision, "decode">) {
    this.#vision = vision;
    this.#model = model;
    this.#checkpointBytes = checkpointBytes;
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

  get cutsAnywhere(): boolean {
    return !this.#model.facts.recurrent && this.#model.facts.slidingWindow === 0;
  }

  /** The greatest length, up to `length`, that `rewind` can reach. */
  reach(length: number): number {
    const whole = outsideRun(this.#tokens, length);
    if (this.#canTruncate(whole)) {
      return whole;
    }
    return this.#checkpoints.findLast(({ position }) => position <= length)?.position ?? 0;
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

  /** Decodes a batch whose last `guesses` tokens may have to be taken back, with logits from the one before. */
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
    const memory = new Mapping(this.#model.library, this.#model.stateSize(true));
    this.#checkpoints.push({ position, memory });
    this.#model.saveState(memory, true);
    this.#thin();
  }

  /** Replaces everything with a saved state. If that fails, the sequence is left empty. */
  adopt(tokens: number[], state: Span, checkpoints: Checkpoint<Span>[]): void {
    this.clear();
    try {
      this.#model.restoreState(state, false);
    } catch (error) {
      this.clear();
      throw error;
    }
    this.#tokens = tokens;
    for (const { position, memory: source } of checkpoints) {
      const memory = new Mapping(this.#model.library, source.size);
      copySpan(source, memory);
      this.#checkpoints.push({ position, memory });
    }
  }

  clear(): void {
    this.#model.truncate(0);
    this.#forgetAfter(0);
  }

  free(): void {
    this.#forgetAfter(0);
    this.#undo?.release();
    this.#undo = undefined;
  }

  #decode(tokens: number[], outputs: number, cancel: Int32Array | undefined): boolean {
    const { position } = this;
    this.#batchStart = this.#tokens.length;
    this.#tokens.push(...tokens);
    try {
      return this.#vision !== undefined && isCell(tokens[0])
        ? this.#vision.decode(tokens, position, cancel)
        : this.#model.decode(tokens, position, outputs, cancel);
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
    return !recurrent && this.#model.earliestPosition() <= Math.max(0, position - slidingWindow + 1);
  }

  #cut(length: number, partialState: Span | undefined): void {
    if (length === this.#tokens.length) {
      return;
    }
    if (partialState !== undefined && length > 0) {
      this.#model.restoreState(partialState, true);
    }
    this.#model.truncate(positionAfter(this.#tokens, length));
    this.#forgetAfter(length);
  }

  #forgetAfter(length: number): void {
    this.#tokens.length = length;
    for (const { memory } of this.#checkpoints.filter(({ position }) => position > length)) {
      memory.release();
    }
    this.#checkpoints = this.#checkpoints.filter(({ position }) => position <= length);
  }

  /** A sliding window needs none: it keeps a whole batch beyond its window. */
  #prepareUndo(needed: boolean): void {
    this.#undoPosition = undefined;
    if (!needed || !this.#model.facts.recurrent || this.#tokens.length === 0) {
      return;
    }
    const size = this.#model.stateSize(true);
    if (this.#undo?.size !== size) {
      this.#undo?.release();
      this.#undo = new Mapping(this.#model.library, size);
    }
    this.#model.saveState(this.#undo, true);
    this.#undoPosition = this.#tokens.length;
  }

  #undoMemory(): Span | undefined {
    return this.#undoPosition === this.#batchStart ? this.#undo : undefined;
  }

  /** Drops the checkpoint whose loss would cost the shortest prefill. The newest always stays. */
  #thin(): void {
    const bytes = () => this.#checkpoints.reduce((sum, { memory }) => sum + memory.size, 0);
    while (
      this.#checkpoints.length > MOST_CHECKPOINTS ||
      (this.#checkpoints.length > 1 && bytes() > this.#checkpointBytes)
    ) {
      const older = this.#checkpoints.slice(0, -1);
      const gaps = older.map(({ position }, index) => position - (older[index - 1]?.position ?? 0));
      const [dropped] = this.#checkpoints.splice(gaps.indexOf(Math.min(...gaps)), 1);
      dropped?.memory.release();
    }
  }
}
