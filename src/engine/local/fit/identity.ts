import { statSync } from "node:fs";
import type { ModelFacts } from "../native/model.ts";
import type { ModelFiles } from "../protocol.ts";

export function digest(...parts: unknown[]): string {
  return Bun.SHA256.hash(JSON.stringify(parts), "hex").slice(0, 16);
}

/**
 * Changes whenever the weights may have. Hashing gigabytes at every start would cost more than the cache
 * saves, and two fine-tunes can share a name, a size and all their metadata.
 */
export function modelIdentity({ files }: Pick<ModelFiles, "files">): string {
  const stamps = files.map((file) => statSync(file)).map(({ ino, size, mtimeMs }) => [ino, size, mtimeMs]);
  return digest(stamps);
}

/**
 * LongRoPE models, such as Phi's, rotate every key otherwise once the window passes their original one.
 * llama.cpp would load a state from the other side of that line without complaint.
 */
export function usesLongRope({ metadata, capacity }: ModelFacts): boolean {
  const scaling = `${metadata["general.architecture"]}.rope.scaling`;
  const original = Number(metadata[`${scaling}.original_context_length`]);
  return metadata[`${scaling}.type`] !== "yarn" && capacity > original;
}
