import { readSync } from "node:fs";
import { Failure, orUndefined } from "../../../core/failure.ts";
import { fileSize, withFile } from "../../../platform/paths.ts";
import { checkModel, makesEmbeddings, ownValue } from "../models/check.ts";
import { readGgufHeader } from "../models/gguf-header.ts";

/** llama.cpp sets aside logits for every token of a batch, which for a large vocabulary is 600 kB a token. */
const MOST_WINDOW = 2048;
const LEAST_WINDOW = 32;
const SAMPLES = 16;
const SAMPLE_BYTES = 16_384;

/** Refuses, from its header, a file that is not an embedding model. Returns the most tokens read of a text. */
export function checkEmbeddingModel(given: string): { path: string; window: number } {
  const header = readGgufHeader(given);
  const { path } = checkModel(given, header);
  if (!makesEmbeddings(header)) {
    throw new Failure(
      `${path} is not an embedding model: it names no mean, CLS or last-token pooling. ` +
        "A chat model or a reranker will not do for index.embeddingModel.",
    );
  }
  const trained = Number(ownValue(header, "context_length"));
  if (!(trained >= LEAST_WINDOW)) {
    throw new Failure(`${path} is damaged: its header gives no usable window. Download it again.`);
  }
  return { path, window: Math.min(trained, MOST_WINDOW) };
}

/**
 * Tells models apart by samples of their bytes. An index takes minutes to embed again, so moving or
 * touching the file must not count as a change. What cannot be read is reported when it is loaded.
 */
export function fingerprint(path: string): string | undefined {
  const size = fileSize(path);
  return size === undefined ? undefined : orUndefined(() => hashSamples(path, size));
}

function hashSamples(path: string, size: number): string {
  const samples = Buffer.alloc(SAMPLES * SAMPLE_BYTES);
  withFile(path, "r", (descriptor) => {
    for (let index = 0; index < SAMPLES; index++) {
      readSync(descriptor, samples, index * SAMPLE_BYTES, SAMPLE_BYTES, Math.floor((size * index) / SAMPLES));
    }
  });
  return `${size}-${Bun.SHA256.hash(samples, "hex").slice(0, 16)}`;
}
