import { type Pointer, toArrayBuffer } from "bun:ffi";
import { type Library, asRequest } from "./library.ts";

export interface LoadOptions {
  path: string;
  /** The GPUs to use, by name. */
  devices: string[];
  gpuLayers?: number;
  /** Lets llama.cpp keep layers on the CPU until each GPU has this many bytes to spare. */
  fitMargin?: number;
  cpuMoe?: boolean;
  /** Read the weights into memory, instead of mapping their file. */
  readsFile?: boolean;
  window: number;
  batch: number;
  /** How many sequences share the window. */
  sequences?: number;
  /** The most tokens of one batch whose logits are read. */
  mostOutputs: number;
  threads: number;
  flashAttention?: "auto" | "on" | "off";
  kvType?: "f16" | "q8_0";
  /** Draft with the model's multi-token prediction head, if it has one. */
  mtp?: boolean;
  draftPath?: string;
  modelDraftLength?: number;
}

export interface SpecialToken {
  id: number;
  text: string;
  /** Unlike a control token, the tokenizer matches it in plain text too. */
  userDefined: boolean;
  /** It ends a generation. */
  ends: boolean;
  stripsBefore: boolean;
  stripsAfter: boolean;
}

export interface ModelFacts {
  vocabularySize: number;
  parameters: number;
  specialTokens: SpecialToken[];
  /** What every prompt starts with. */
  openingTokens: number[];
  /** The file's `general.*` and `*.rope.scaling.*` keys. */
  metadata: Record<string, string>;
  /** The most tokens that it can hold: the window, rounded up. */
  capacity: number;
  sequences: number;
  slidingWindow: number;
  /** Some layer folds the past into a state that cannot be cut back. */
  recurrent: boolean;
  /** How many of the last batch's tokens such a state can forget all the same. */
  recurrentSnapshots: number;
  /** It has an MTP head or a draft model. */
  drafts: boolean;
}

/** A stretch of native memory. */
export interface Span {
  address: Pointer;
  size: number;
}

/** One sequence's share of a batch. */
export interface Rows {
  sequence: number;
  tokens: number[];
  position: number;
  /** How many of the last tokens get logits. */
  outputs: number;
}

const ABORTED = 2;
/** More than a draft can hold. */
const MOST_FORCED_BYTES = 512;

/** A loaded model and its sequences. It knows no policy, and not even which tokens they hold. */
export class Model {
  readonly library: Library;
  readonly handle: Pointer;
  readonly facts: ModelFacts;
  readonly #piece = Buffer.alloc(4096);

  constructor(library: Library, options: LoadOptions) {
    this.library = library;
    this.handle = library.pointer(library.calls.plank_load(asRequest(options)));
    this.facts = library.json(library.calls.plank_describe(this.handle, asRequest({})));
  }

  free(): void {
    this.library.calls.plank_free(this.handle);
  }

  /** Control tokens are never matched, but user-defined ones are. */
  tokenize(text: string): number[] {
    if (text === "") {
      return [];
    }
    const bytes = Buffer.from(text);
    // A SentencePiece vocabulary adds a space of its own, and may spell it as three bytes.
    const tokens = new Int32Array(bytes.length * 3 + 8);
    const count = this.library.calls.plank_tokenize(this.handle, bytes, bytes.length, tokens, tokens.length);
    return [...tokens.subarray(0, this.library.count(count))];
  }

  /** The bytes of a token, valid until the next call. */
  piece(token: number): Uint8Array {
    const length = this.library.calls.plank_piece(this.handle, token, this.#piece, this.#piece.length);
    return this.#piece.subarray(0, this.library.count(length));
  }

  /** Returns false if `cancel` was raised first, which leaves the state to be rolled back. */
  decodeBatch(parts: Rows[], cancel?: Int32Array): boolean {
    const column = (cell: (part: Rows, index: number) => number) =>
      parts.flatMap((part) => part.tokens.map((_, index) => cell(part, index)));
    const all = Int32Array.from(parts.flatMap(({ tokens }) => tokens));
    const status = this.library.calls.plank_decode(
      this.handle,
      all.length,
      all,
      Int32Array.from(column(({ position }, index) => position + index)),
      Int32Array.from(column(({ sequence }) => sequence)),
      Int8Array.from(column(({ tokens, outputs }, index) => Number(index >= tokens.length - outputs))),
      cancel ?? null,
    );
    return this.library.count(status) !== ABORTED;
  }

  /** For a caller that has one sequence. */
  decode(tokens: number[], position: number, outputs: number): boolean {
    return this.decodeBatch([{ sequence: 0, tokens, position, outputs }]);
  }

  /** A copy of the logits for a row of the last batch, by default its last. */
  lastLogits(row = -1): Float32Array {
    return this.logits(row).slice();
  }

  /** The logits themselves, until the next batch. `sample` sees what is written to them. */
  logits(row: number): Float32Array {
    const address = this.library.pointer(this.library.calls.plank_logits(this.handle, row));
    return new Float32Array(toArrayBuffer(address, 0, this.facts.vocabularySize * 4));
  }

  sample(sampler: number, row: number, forced = -1): number {
    return this.library.count(this.library.calls.plank_sample(this.handle, sampler, row, forced));
  }

  /** What the sampler's grammar leaves no choice about next. */
  forcedText(sampler: number): string {
    const length = this.library.calls.plank_forced_text(this.handle, sampler, this.#piece, MOST_FORCED_BYTES);
    return this.#piece.toString("latin1", 0, this.library.count(length));
  }

  dropSampler(sampler: number): void {
    this.library.calls.plank_drop_sampler(this.handle, sampler);
  }

  earliestPosition(sequence = 0): number {
    return this.library.calls.plank_earliest_position(this.handle, sequence);
  }

  truncate(length: number, sequence = 0): void {
    this.library.count(this.library.calls.plank_truncate(this.handle, sequence, length));
  }

  /** Makes the empty sequence `to` hold what `from` does, in the same cells. */
  share(from: number, to: number): void {
    this.library.count(this.library.calls.plank_share(this.handle, from, to));
  }

  stateSize(partial: boolean, sequence = 0): number {
    return this.library.count(this.library.calls.plank_state_size(this.handle, sequence, partial));
  }

  saveState({ address, size }: Span, partial: boolean, sequence = 0): void {
    this.library.count(this.library.calls.plank_save_state(this.handle, sequence, address, size, partial));
  }

  restoreState({ address, size }: Span, partial: boolean, sequence = 0): void {
    this.library.count(this.library.calls.plank_restore_state(this.handle, sequence, address, size, partial));
  }

  draft(sequence: number, last: number, position: number, most: number): number[] {
    const draft = new Int32Array(most);
    const count = this.library.calls.plank_draft(this.handle, sequence, last, position, draft, most);
    return [...draft.subarray(0, this.library.count(count))];
  }

  acceptDraft(sequence: number, count: number): void {
    this.library.count(this.library.calls.plank_accept_draft(this.handle, sequence, count));
  }
}
