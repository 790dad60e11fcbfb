import { readSync, statSync } from "node:fs";
import { UsageError, orUndefined } from "../core/failure.ts";
import { belongsTo } from "../core/worktree.ts";
import { withFile } from "../platform/paths.ts";
import { logPath, storedIds } from "./format.ts";
import { Log } from "./log.ts";
import { entriesBackward, readHeader } from "./parse.ts";
import { parseEntry, parseHeader } from "./records.ts";

export interface SessionSummary {
  id: string;
  updated: Date;
  /** The first prompt, or nothing if there is none near the start of the log. */
  title: string;
  forkedFrom?: string;
}

/** Room for a header with the longest path. */
const HEADER_BYTES = 8192;
/** Only the start of a log is read, so listing takes no longer as sessions grow. */
const TITLE_SEARCH_BYTES = [HEADER_BYTES * 4, 1 << 20];

/** Clocks that are being adjusted, and those of file servers, differ by this much. */
const CLOCK_SLACK_MS = 300_000;

/** A project's sessions, the most recently used first. Each is read only when it is reached. */
export function* listSessions(home: string, project: string): Generator<SessionSummary> {
  const files = storedIds(home)
    .map((id) => ({ id, modified: statSync(logPath(home, id), { throwIfNoEntry: false })?.mtimeMs ?? 0 }))
    .sort((left, right) => right.modified - left.modified);
  const waiting: SessionSummary[] = [];
  for (const { id, modified } of files) {
    // No log was used after it was modified, so none from here on comes before these.
    yield* waiting.splice(0, waiting.findLastIndex(({ updated }) => updated.getTime() >= modified) + 1);
    const path = logPath(home, id);
    const header = parseHeader(firstLines(path, HEADER_BYTES)[0] ?? "");
    if (header !== undefined && belongsTo(project, header.project)) {
      const updated = new Date(lastUse(path, modified));
      waiting.push({ id, updated, title: findTitle(path), forkedFrom: header.forkedFrom });
      waiting.sort((left, right) => right.updated.getTime() - left.updated.getTime());
    }
  }
  yield* waiting;
}

/**
 * A copy or a restore changes a file's date, so the last entry's own counts if it is earlier.
 * A time that is still to come was given by a wrong clock, and says nothing.
 */
function lastUse(path: string, modified: number): number {
  using log = new Log(path);
  const latest = Date.now() + CLOCK_SLACK_MS;
  const written = orUndefined(() => {
    const [last] = entriesBackward(log.load());
    // A fork begins with the entries of its origin, as old as they are.
    return Math.max(Date.parse(last?.time ?? ""), Date.parse(readHeader(log)?.created ?? ""));
  });
  const time = Math.min(modified, written || Infinity);
  return time <= latest ? time : 0;
}

/** The project that a session began in. */
export function projectOf(home: string, id: string): string | undefined {
  return parseHeader(firstLines(logPath(home, id), HEADER_BYTES)[0] ?? "")?.project;
}

/** The id of the one session, in any project, that starts with `typed`. */
export function findSession(home: string, typed: string): string {
  const opening = typed.trim().toLowerCase();
  const matches = opening === "" ? [] : storedIds(home).filter((id) => id.startsWith(opening));
  const [id] = matches;
  if (id === undefined) {
    throw new UsageError(`There is no session "${typed}". "plank sessions" lists them.`);
  }
  if (matches.length > 1) {
    const examples = matches.slice(0, 5).join(", ");
    throw new UsageError(
      `${matches.length} sessions start with "${typed}" (${examples}). Give more of the id.`,
    );
  }
  return id;
}

function findTitle(path: string): string {
  for (const bytes of TITLE_SEARCH_BYTES) {
    const line = firstLines(path, bytes).find((candidate) => candidate.includes('"type":"user"'));
    const entry = parseEntry(line ?? "");
    if (entry?.type === "message") {
      return entry.message.text;
    }
  }
  return "";
}

function firstLines(path: string, bytes: number): string[] {
  const buffer = Buffer.allocUnsafe(bytes);
  // One unreadable file must not hide the others.
  const length = orUndefined(() => withFile(path, "r", (descriptor) => readSync(descriptor, buffer)));
  return length === undefined ? [] : buffer.toString("utf8", 0, length).split("\n");
}
