import { statSync } from "node:fs";
import type { ModelFiles } from "../protocol.ts";

export function digest(...parts: unknown[]): string {
  return Bun.SHA256.hash(JSON.stringify(parts), "hex").slice(0, 16);
}

/**
 * Changes whenever the weights may have. Hashing gigabytes at every start would cost more than the cache
 * saves, and two fine-tunes can share a name, a size and all their metadata.
 */
export function modelIdentity({ files }: ModelFiles): string {
  const stamps = files.map((file) => statSync(file)).map(({ ino, size, mtimeMs }) => [ino, size, mtimeMs]);
  return digest(stamps);
}
