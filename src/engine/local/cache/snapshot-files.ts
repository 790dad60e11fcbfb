// A snapshot is: magic, checksum of all that follows, header size, JSON header, tokens, state, checkpoints.
import { fstatSync, readSync } from "node:fs";
import { isJsonObject, parseJsonObject } from "../../../core/json.ts";
import { evict, namesIn } from "../../../platform/disk-cache.ts";
import { hasEnded } from "../../../platform/lock.ts";
import { withFile } from "../../../platform/paths.ts";
import { bytesOf, checksum, subspan } from "../native/mapping.ts";
import type { Span } from "../native/model.ts";
import type { Checkpoint } from "./sequence.ts";

const MAGIC = "plankkv1";
const CHECKSUM_AT = 8;
const HEADER_SIZE_AT = 16;
const HEADER_AT = 20;
const MOST_HEADER_BYTES = 65_536;

export interface SnapshotHeader {
  /** The model, build and cache settings that the state belongs to. */
  key: string;
  /** A prefix is shared by many sessions. A tip is the end of one. */
  kind: "prefix" | "tip";
  tokenCount: number;
  /** How many of the tokens a seeded request may reuse. */
  repeatable: number;
  stateSize: number;
  checkpoints: { position: number; size: number }[];
}

/** What a snapshot holds, short of the state itself. */
export interface SnapshotIndex {
  header: SnapshotHeader;
  tokens: Int32Array;
  /** Where the state starts. */
  bodyAt: number;
}

const OURS = /^[0-9a-f]{16}-[0-9a-f]{16}\.plankkv(?:\.(\d+)\.partial)?$/;
/** No write takes this long, so an older partial file was left by a crash, whoever has its process id now. */
const ABANDONED_MS = 60 * 60 * 1000;

export interface FolderLimits {
  mostBytes: number;
  mostAgeMs: number;
}

export function describeSnapshot(header: SnapshotHeader, tokens: readonly number[]): SnapshotIndex {
  const bodyAt = HEADER_AT + Buffer.byteLength(JSON.stringify(header)) + tokens.length * 4;
  return { header, tokens: Int32Array.from(tokens), bodyAt };
}

export function snapshotSize({ header, bodyAt }: SnapshotIndex): number {
  return header.checkpoints.reduce((sum, { size }) => sum + size, bodyAt + header.stateSize);
}

export function sections(file: Span, { header, bodyAt }: SnapshotIndex) {
  let offset = bodyAt + header.stateSize;
  const checkpoints = header.checkpoints.map(({ position, size }): Checkpoint<Span> => {
    offset += size;
    return { position, memory: subspan(file, offset - size, size) };
  });
  return { state: subspan(file, bodyAt, header.stateSize), checkpoints };
}

/** Writes everything before the state, and then the checksum. The state must already be in place. */
export function seal(file: Span, index: SnapshotIndex): void {
  const front = frontOf(file, index);
  const headerSize = front.write(JSON.stringify(index.header), HEADER_AT);
  front.write(MAGIC, 0);
  front.writeUInt32LE(headerSize, HEADER_SIZE_AT);
  front.set(new Uint8Array(index.tokens.buffer), HEADER_AT + headerSize);
  front.writeBigUInt64LE(sumOf(file), CHECKSUM_AT);
}

/** llama.cpp loads a corrupt state without complaint, so this is the only guard. */
export function isIntact(file: Span, index: SnapshotIndex): boolean {
  return (
    file.size === snapshotSize(index) && frontOf(file, index).readBigUInt64LE(CHECKSUM_AT) === sumOf(file)
  );
}

function frontOf(file: Span, { bodyAt }: SnapshotIndex): Buffer {
  return Buffer.from(bytesOf(subspan(file, 0, bodyAt)).buffer);
}

function sumOf(file: Span): bigint {
  return checksum(subspan(file, HEADER_SIZE_AT, file.size - HEADER_SIZE_AT));
}

/** Reads the front of a snapshot file. Undefined if it is not one, or not as long as it says. */
export function readIndex(path: string): SnapshotIndex | undefined {
  return withFile(path, "r", (descriptor) => {
    const fixed = readAt(descriptor, 0, HEADER_AT);
    const headerSize = fixed.readUInt32LE(HEADER_SIZE_AT);
    if (fixed.toString("latin1", 0, MAGIC.length) !== MAGIC || headerSize > MOST_HEADER_BYTES) {
      return undefined;
    }
    const header = parseJsonObject(readAt(descriptor, HEADER_AT, headerSize).toString());
    if (!isHeader(header)) {
      return undefined;
    }
    const tokensAt = HEADER_AT + headerSize;
    const index = { header, tokens: new Int32Array(), bodyAt: tokensAt + header.tokenCount * 4 };
    if (snapshotSize(index) !== fstatSync(descriptor).size) {
      return undefined;
    }
    return { ...index, tokens: new Int32Array(readAt(descriptor, tokensAt, header.tokenCount * 4).buffer) };
  });
}

function readAt(descriptor: number, position: number, size: number): Buffer {
  const bytes = Buffer.from(new ArrayBuffer(size));
  readSync(descriptor, bytes, 0, size, position);
  return bytes;
}

function isHeader(value: unknown): value is SnapshotHeader {
  const isCount = (count: unknown) => Number.isSafeInteger(count) && Number(count) > 0;
  return (
    isJsonObject(value) &&
    isCount(value.tokenCount) &&
    Number.isSafeInteger(value.repeatable) &&
    isCount(value.stateSize) &&
    Array.isArray(value.checkpoints) &&
    value.checkpoints.every((item) => isJsonObject(item) && isCount(item.position) && isCount(item.size))
  );
}

export function snapshotName(key: string, tokens: Int32Array): string {
  return `${key}-${Bun.hash(tokens).toString(16).padStart(16, "0")}.plankkv`;
}

export function listSnapshots(folder: string, key: string): string[] {
  return namesIn(folder, OURS).filter((name) => name.startsWith(key) && name.endsWith(".plankkv"));
}

/** Removes what is too old, and then the least recently used until `incoming` more bytes would fit. */
export function makeRoom(folder: string, limits: FolderLimits, incoming: number): void {
  evict(folder, {
    ours: OURS,
    isStale({ name, stats, unusedMs }) {
      const writer = writerOf(name);
      const isOver =
        writer === undefined ? unusedMs > limits.mostAgeMs : unusedMs > ABANDONED_MS || hasEnded(writer);
      return isOver && stats.isFile();
    },
    isInUse: ({ name, stats }) => writerOf(name) !== undefined || !stats.isFile(),
    mostBytes: limits.mostBytes - incoming,
    fillsGaps: true,
  });
}

function writerOf(name: string): number | undefined {
  const pid = OURS.exec(name)?.[1];
  return pid === undefined ? undefined : Number(pid);
}
