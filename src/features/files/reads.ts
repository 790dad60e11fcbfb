// What each agent has read. It is kept in its conversation, so that it follows resume, fork and rollback. Paths are real.
import { z } from "zod";
import type { Conversation } from "../../core/conversation.ts";
import { Failure } from "../../core/failure.ts";
import { type Entry, hashOf } from "../../platform/files/entry.ts";

const ERA_KEY = "changes.era";

function eraOf(reader: Conversation): number {
  return Number(reader.state(ERA_KEY) ?? 0);
}

/** State cannot be listed, so reads are forgotten by moving on to other keys. */
function seenKey(reader: Conversation, path: string): string {
  return `changes.seen${eraOf(reader) || ""}.${path}`;
}

/** A file whose text has left the prompt must be read again before it is overwritten. */
export function forgetReadsExcept(reader: Conversation, paths: string[]): void {
  const kept = new Map(paths.map((path) => [path, reader.state(seenKey(reader, path))]));
  reader.setState(ERA_KEY, eraOf(reader) + 1);
  for (const [path, hash] of kept) {
    reader.setState(seenKey(reader, path), hash);
  }
}

/** The first and the last line, counted from 1. */
export type LineRange = [number, number];

const partlySeen = z.object({ hash: z.string(), unseen: z.array(z.tuple([z.number(), z.number()])) });

/** A file that was seen whole is stored as its hash alone. */
function lastSeen(reader: Conversation, path: string): z.output<typeof partlySeen> | undefined {
  const stored = reader.state(seenKey(reader, path));
  return typeof stored === "string" ? { hash: stored, unseen: [] } : partlySeen.safeParse(stored).data;
}

/** Notes that the model knows this content, but for the `unseen` lines. */
export function markSeen(reader: Conversation, path: string, bytes: Uint8Array, unseen: LineRange[]): void {
  const hash = hashOf(bytes);
  if (!Bun.deepEquals(lastSeen(reader, path), { hash, unseen })) {
    reader.setState(seenKey(reader, path), unseen.length === 0 ? hash : { hash, unseen });
  }
}

/** The lines of this content that the model has not been shown. Undefined if it has seen other content, or none. */
export function unseenLines(reader: Conversation, path: string, bytes: Uint8Array): LineRange[] | undefined {
  const last = lastSeen(reader, path);
  return last?.hash === hashOf(bytes) ? last.unseen : undefined;
}

export function withoutLines(ranges: LineRange[], [first, last]: LineRange): LineRange[] {
  return ranges
    .flatMap(([from, to]): LineRange[] => [
      [from, Math.min(to, first - 1)],
      [Math.max(from, last + 1), to],
    ])
    .filter(([from, to]) => from <= to);
}

/** Where the lines of `ranges` that a change keeps are afterwards. */
export function linesAfterChange(ranges: LineRange[], before: string, after: string): LineRange[] {
  const moved: LineRange[] = [];
  let [line, shift] = [1, 0];
  for (const { added, removed, count } of Bun.diff.lines(before, after)) {
    for (const [from, to] of added || removed ? [] : ranges) {
      moved.push([Math.max(from, line) + shift, Math.min(to, line + count - 1) + shift]);
    }
    line += added ? 0 : count;
    shift += added ? count : removed ? -count : 0;
  }
  return moved.filter(([from, to]) => from <= to);
}

/** An empty file has nothing to lose. */
export function requireCurrentRead(
  reader: Conversation,
  given: string,
  path: string,
  before: Entry | undefined,
): void {
  if (!before?.bytes.length || unseenLines(reader, path, before.bytes) !== undefined) {
    return;
  }
  throw new Failure(
    lastSeen(reader, path) === undefined
      ? `${given} exists and you have not read it. Read it first, or use edit.`
      : `${given} has changed since you read it. Read it again, then write.`,
  );
}
