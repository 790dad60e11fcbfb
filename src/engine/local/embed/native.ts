// What the embedding model does in the engine's Worker.
import { availableParallelism } from "node:os";
import type { Pointer } from "bun:ffi";
import { unitVector } from "../../../core/embedder.ts";
import { Failure } from "../../../core/failure.ts";
import { type Library, asRequest } from "../native/library.ts";
import type { EmbedderOptions, Job } from "../protocol.ts";

/** Attention spans the whole batch, so on a CPU only short texts gain by sharing one. */
const SHARED_BATCH_TOKENS = 128;
const MOST_TEXTS = 32;
/** Spares the tokenizer a huge text. Only one that is nearly all spaces loses anything by it. */
const MOST_CHARACTERS_A_TOKEN = 32;

/** A loaded embedding model. Nothing is freed: its process ends with it. */
export class EmbeddingModel {
  readonly #library: Library;
  readonly #handle: Pointer;
  readonly #window: number;
  readonly #length: number;

  constructor(library: Library, { path, window, threads }: EmbedderOptions) {
    const cores = Math.max(1, Math.min(library.hardware.cores, availableParallelism()));
    const request = asRequest({ path, window, threads: threads ?? cores, mostTexts: MOST_TEXTS });
    this.#library = library;
    this.#window = window;
    this.#handle = library.pointer(library.calls.plank_load_embedder(request));
    this.#length = library.calls.plank_embedding_length(this.#handle);
  }

  /** Once cancelled, it gives nothing. */
  embed(texts: string[], job: Pick<Job, "cancel" | "isCancelled">): Float32Array[] {
    const vectors: Float32Array[] = [];
    for (const batch of this.#batches(texts)) {
      const pooled = this.#decode(batch, job.cancel);
      if (job.isCancelled()) {
        return [];
      }
      vectors.push(...pooled.map((vector) => unitVector(vector) ?? failAsDamaged()));
    }
    return vectors;
  }

  *#batches(texts: string[]): Generator<Int32Array[]> {
    const room = Math.min(SHARED_BATCH_TOKENS, this.#window);
    let batch: Int32Array[] = [];
    let used = 0;
    for (const text of texts) {
      const tokens = this.#tokenize(text);
      if (batch.length === MOST_TEXTS || (batch.length > 0 && used + tokens.length > room)) {
        yield batch;
        batch = [];
        used = 0;
      }
      batch.push(tokens);
      used += tokens.length;
    }
    if (batch.length > 0) {
      yield batch;
    }
  }

  #tokenize(text: string): Int32Array {
    // A model with no opening token would have nothing to pool for an empty text.
    const bytes = Buffer.from(text.slice(0, this.#window * MOST_CHARACTERS_A_TOKEN).toWellFormed() || " ");
    const tokens = new Int32Array(this.#window);
    const { calls } = this.#library;
    const count = calls.plank_embedding_tokens(this.#handle, bytes, bytes.length, tokens, tokens.length);
    return tokens.subarray(0, this.#library.count(count));
  }

  #decode(batch: Int32Array[], cancel: Int32Array): Float32Array[] {
    const tokens = Int32Array.from(batch.flatMap((text) => [...text]));
    const lengths = Int32Array.from(batch, (text) => text.length);
    const vectors = new Float32Array(batch.length * this.#length);
    const { calls } = this.#library;
    this.#library.count(calls.plank_embed(this.#handle, tokens, lengths, batch.length, vectors, cancel));
    return batch.map((_, index) => vectors.subarray(index * this.#length, (index + 1) * this.#length));
  }
}

function failAsDamaged(): never {
  throw new Failure("Its vectors are all zero, or are not numbers, so its weights may be damaged.");
}
