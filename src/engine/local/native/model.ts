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

const ABORTED = 2;

/** A loaded model and its one sequence. It knows no policy, and not even which tokens it holds. */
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
  decode(tokens: number[], position: number, outputs: number, cancel?: Int32Array): boolean {
    const { plank_decode } = this.library.calls;
    const status = plank_decode(
      this.handle,
      Int32Array.from(tokens),
      tokens.length,
      position,
      outputs,
      cancel ?? null,
    );
    return this.library.count(status) !== ABORTED;
  }

  /** A copy of the logits for the last token decoded. */
  lastLogits(): Float32Array {
    const address = this.library.pointer(this.library.calls.plank_logits(this.handle, -1));
    return new Float32Array(toArrayBuffer(address, 0, this.facts.vocabularySize * 4)).slice();
  }

  sample(index: number, forced = -1): number {
    return this.library.count(this.library.calls.plank_sample(this.handle, index, forced));
  }

  earliestPosition(): number {
    return this.library.calls.plank_earliest_position(this.handle);
  }

  truncate(length: number): void {
    this.library.count(this.library.calls.plank_truncate(this.handle, length));
  }

  stateSize(partial: boolean): number {
    return this.library.count(this.library.calls.plank_state_size(this.handle, partial));
  }

  saveState({ address, size }: Span, partial: boolean): void {
    this.library.count(this.library.calls.plank_save_state(this.handle, address, size, partial));
  }

  restoreState({ address, size }: Span, partial: boolean): void {
    this.library.count(this.library.calls.plank_restore_state(this.handle, address, size, partial));
  }

  draft(last: number, position: number, most: number): number[] {
    const draft = new Int32Array(most);
    const count = this.library.calls.plank_draft(this.handle, last, position, draft, most);
    return [...draft.subarray(0, this.library.count(count))];
  }

  acceptDraft(count: number): void {
    this.library.count(this.library.calls.plank_accept_draft(this.handle, count));
  }
}
