// An image stands in a token list as runs of negative ids, one id for each cell that it takes in the cache.
// The ids say where a run starts and how far it moves the position, so a saved state needs nothing else.
import { createHash } from "node:crypto";

const OPENS = 1;
const ADVANCES = 2;
const FLAG_BITS = 2;
const HASH_BITS = 28;

/** One stretch of embeddings. Under M-RoPE it moves the position by its longer side, not by its cells. */
export interface RunShape {
  cells: number;
  positions: number;
}

export function isCell(token: number | undefined): boolean {
  return token !== undefined && token < 0;
}

export function opensRun(token: number | undefined): boolean {
  return hasFlag(token, OPENS);
}

/** What every run of the image with this key starts with. It is known without loading the projector. */
export function openingCell(key: string): number {
  return cell(hashes(key, 1)[0] ?? 0, OPENS | ADVANCES);
}

export function runOfCells(key: string, index: number, { cells, positions }: RunShape): number[] {
  return hashes(`${key} ${index}`, cells).map((hash, at) =>
    at === 0 ? openingCell(key) : cell(hash, at < positions ? ADVANCES : 0),
  );
}

/** The position of the token that follows the first `length`. */
export function positionAfter(tokens: readonly number[], length: number): number {
  let position = 0;
  for (let index = 0; index < length; index++) {
    const token = tokens[index];
    position += !isCell(token) || hasFlag(token, ADVANCES) ? 1 : 0;
  }
  return position;
}

/** `length`, or the start of the run that a cut there would part. */
export function outsideRun(tokens: readonly number[], length: number): number {
  let cut = length;
  while (cut > 0 && continuesRun(tokens[cut])) {
    cut -= 1;
  }
  return cut;
}

/** A batch from `start` is one whole run, or else text up to `limit` or the next run. */
export function endOfBatch(tokens: readonly number[], start: number, limit: number): number {
  const isRun = isCell(tokens[start]);
  let end = start + 1;
  while (isRun ? continuesRun(tokens[end]) : end < limit && !isCell(tokens[end])) {
    end += 1;
  }
  return end;
}

function continuesRun(token: number | undefined): boolean {
  return isCell(token) && !opensRun(token);
}

function hasFlag(token: number | undefined, flag: number): boolean {
  return token !== undefined && token < 0 && (~token & flag) !== 0;
}

function cell(hash: number, flags: number): number {
  return ~((hash << FLAG_BITS) | flags);
}

function hashes(seed: string, count: number): number[] {
  const bytes = createHash("shake256", { outputLength: count * 4 })
    .update(seed)
    .digest();
  return Array.from({ length: count }, (_, index) => bytes.readUInt32LE(index * 4) % 2 ** HASH_BITS);
}
