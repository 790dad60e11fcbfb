// What each agent has read. It is kept in its conversation, so that it follows resume, fork and rollback. Paths are real.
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

/** Notes that the model has been shown this content. */
export function markSeen(reader: Conversation, path: string, bytes: Uint8Array): void {
  const hash = hashOf(bytes);
  if (reader.state(seenKey(reader, path)) !== hash) {
    reader.setState(seenKey(reader, path), hash);
  }
}

/** Whether the model has seen this content, some other content of the file, or none. */
export function seen(reader: Conversation, path: string, bytes: Uint8Array): "current" | "stale" | "never" {
  const hash = reader.state(seenKey(reader, path));
  if (typeof hash !== "string") {
    return "never";
  }
  return hash === hashOf(bytes) ? "current" : "stale";
}

/** An empty file has nothing to lose. */
export function requireCurrentRead(
  reader: Conversation,
  given: string,
  path: string,
  before: Entry | undefined,
): void {
  const read = before?.bytes.length ? seen(reader, path, before.bytes) : "current";
  if (read === "never") {
    throw new Failure(`${given} exists and you have not read it. Read it first, or use edit.`);
  }
  if (read === "stale") {
    throw new Failure(`${given} has changed since you read it. Read it again, then write.`);
  }
}
