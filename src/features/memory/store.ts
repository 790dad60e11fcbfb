import { appendFileSync, existsSync } from "node:fs";
import { join } from "node:path";
import { z } from "zod";
import { Failure, describeError } from "../../core/failure.ts";
import { parseJsonObject } from "../../core/json.ts";
import { formatBytes } from "../../core/text.ts";
import { type FileChange, applyChanges } from "../../platform/files/change.ts";
import { decodeTypedText } from "../../platform/files/codec.ts";
import { explainFileError } from "../../platform/files/entry.ts";
import { type Splice, TextFile, applySplices } from "../../platform/files/text-file.ts";
import { waitForLock } from "../../platform/lock.ts";
import { OWN_HEADING } from "./blocks.ts";
import { type Entry, type Fact, type Scope, describeFact, idOf, parseEntries } from "./entries.ts";
import {
  type Counters,
  MOST_FILE_BYTES,
  type MemoryFile,
  type OpenFile,
  openFile,
  readCounters,
  writeCounters,
} from "./files.ts";

/** With only `fact` it adds, with only `id` it deletes, and with both it updates. */
export interface Edit {
  id?: string;
  fact?: Fact;
}

type Change = Pick<LogRecord, "action" | "id" | "before" | "after">;

interface Plan {
  write: FileChange;
  /** Empty when no entry changes. */
  changes: Change[];
}

const LOCK_WAIT_MS = 10_000;

/** The memory files. Every write reads the file afresh under a lock, changes only its own lines, and is logged. */
export class MemoryStore {
  readonly home: string;
  readonly files: [MemoryFile, ...MemoryFile[]];

  constructor(home: string, files: [MemoryFile, ...MemoryFile[]]) {
    this.home = home;
    this.files = files;
  }

  file(scope: Scope): MemoryFile {
    return this.files.find((file) => file.scope === scope) ?? this.files[0];
  }

  /** Each fact once under each heading, the user's first. A file that cannot be read adds a problem instead. */
  load(): { entries: Entry[]; counters: Counters; problems: string[] } {
    const entries = new Map<string, Entry>();
    const problems: string[] = [];
    for (const file of this.files) {
      try {
        for (const entry of openFile(file).entries) {
          const key = `${entry.id} ${Bun.hash(entry.context)}`;
          entries.set(key, entries.get(key)?.pinned ? { ...entry, pinned: true } : entry);
        }
      } catch (error) {
        problems.push(describeError(error));
      }
    }
    const counters = new Map(entries.size === 0 ? [] : this.files.flatMap((file) => [...readCounters(file)]));
    return { entries: [...entries.values()], counters, problems };
  }

  /** Edits that have nothing left to do, such as adding a fact that is there, are left out. */
  async plan(file: MemoryFile, edits: Edit[]): Promise<Plan> {
    const open = openFile(file);
    const text = await decode(open);
    const { splices, changes } = spliceEntries(text.text, open.entries, edits, file.scope);
    return { write: writing(file, open, text.splice(splices)), changes };
  }

  edit(file: MemoryFile, by: Author, edits: Edit[]): Promise<Change[]> {
    return this.#locked(async () => {
      const plan = await this.plan(file, edits);
      if (plan.changes.length > 0) {
        this.#commit(plan, by);
        carryCounters(file, edits);
      }
      return plan.changes;
    });
  }

  async text(file: MemoryFile): Promise<string> {
    return (await decode(openFile(file))).text;
  }

  /** Replaces the text with what `revise` makes of it. Lines that stay the same keep their bytes. */
  rewrite(file: MemoryFile, revise: (current: string) => string): Promise<Change[]> {
    return this.#locked(async () => {
      const open = openFile(file);
      const current = await decode(open);
      const bytes = current.splice([{ start: 0, end: current.text.length, text: revise(current.text) }]);
      const changes = differences(open.entries, parseEntries(decodeTypedText(bytes), file.scope));
      this.#commit({ write: writing(file, open, bytes), changes }, "user");
      return changes;
    });
  }

  markUsed(file: MemoryFile, ids: string[]): Promise<void> {
    return this.#locked(async () => {
      const present = new Set(openFile(file).entries.map(({ id }) => id));
      const counters = new Map([...readCounters(file)].filter(([id]) => present.has(id)));
      for (const id of present.intersection(new Set(ids))) {
        counters.set(id, { uses: (counters.get(id)?.uses ?? 0) + 1, lastUsed: new Date().toISOString() });
      }
      writeCounters(file, counters);
    });
  }

  #commit({ write, changes }: Plan, by: Author): void {
    const time = new Date().toISOString();
    // A log that cannot be written stops the change, which could not be undone without it.
    appendToLog(this.home, []);
    applyChanges([write], "/");
    appendToLog(
      this.home,
      changes.map((change) => ({ time, by, path: write.path, ...change })),
    );
  }

  async #locked<Result>(work: () => Promise<Result>): Promise<Result> {
    const deadline = AbortSignal.timeout(LOCK_WAIT_MS);
    const lock = await waitForLock(join(this.home, "memory.lock"), deadline).catch((error: unknown) => {
      throw deadline.aborted
        ? new Failure("Another plank is still writing to memory, so nothing was changed. Try again.")
        : error;
    });
    return work().finally(() => lock.release());
  }
}

async function decode({ path, content }: OpenFile): Promise<TextFile> {
  const text = await TextFile.decode(content?.bytes ?? Buffer.alloc(0));
  if (text === undefined) {
    throw new Failure(`${path} is not a text file, so plank leaves it alone.`);
  }
  return text;
}

function writing({ scope }: MemoryFile, { path, content }: OpenFile, bytes: Buffer): FileChange {
  if (bytes.length > MOST_FILE_BYTES) {
    throw new Failure(
      `${path} would pass its limit of ${formatBytes(MOST_FILE_BYTES)}. Remove some entries.`,
    );
  }
  return {
    path,
    before: content,
    after: { kind: "file", bytes, mode: scope === "user" ? 0o600 : undefined },
  };
}

/** Entries are found by line, which is the same in every decoding of a file. */
function spliceEntries(text: string, entries: Entry[], edits: Edit[], scope: Scope) {
  const lineStarts = [0, ...text.matchAll(/[\r\n]/g).map(({ index }) => index + 1)];
  const held = new Set(entries.map(({ id }) => id));
  const splices: Splice[] = [];
  const changes: Change[] = [];
  /** The line for a fact that the file does not hold yet. */
  const lineFor = (fact: Fact | undefined, indent = "") => {
    const id = fact && idOf(scope, fact.text);
    return fact && id && !held.has(id) && held.add(id) ? `${indent}- ${describeFact(fact)}` : undefined;
  };
  for (const { id, start, end, source } of entries) {
    const edit = edits.find((candidate) => candidate.id === id);
    if (edit !== undefined && (edit.fact === undefined || idOf(scope, edit.fact.text) !== id)) {
      const after = lineFor(edit.fact, /^\s*/.exec(source)?.[0]);
      const range = { start: lineStarts[start] ?? 0, end: lineStarts[end] ?? text.length };
      splices.push({ ...range, text: after === undefined ? "" : `${after}\n` });
      changes.push({ action: after === undefined ? "delete" : "update", id, before: source, after });
    }
  }
  const isOpen = /[^\r\n]$/.test(text) && splices.at(-1)?.end !== text.length;
  let opening = (isOpen ? "\n" : "") + (endsInContext(text, splices) ? `\n${OWN_HEADING}\n\n` : "");
  for (const { id, fact } of edits) {
    const after = id === undefined ? lineFor(fact) : undefined;
    if (fact !== undefined && after !== undefined) {
      splices.push({ start: text.length, end: text.length, text: `${opening}${after}\n` });
      changes.push({ action: "add", id: idOf(scope, fact.text), after });
      opening = "";
    }
  }
  return { splices, changes };
}

/** Added under "Never do these", a fact would become a ban. */
function endsInContext(text: string, splices: Splice[]): boolean {
  const left = applySplices(text, splices);
  return Boolean(parseEntries(`${left.replaceAll("\r", "\n")}\n- new`, "user").at(-1)?.context);
}

function differences(before: Entry[], after: Entry[]): Change[] {
  const missing = (from: Entry[], among: Entry[]) => {
    const sources = new Set(among.map(({ source }) => source));
    return from.filter(({ source }) => !sources.has(source));
  };
  return [
    ...missing(before, after).map(({ id, source }): Change => ({ action: "delete", id, before: source })),
    ...missing(after, before).map(({ id, source }): Change => ({ action: "add", id, after: source })),
  ];
}

/** An updated entry has a new id, and is as useful as it was. */
function carryCounters(file: MemoryFile, edits: Edit[]): void {
  const counters = readCounters(file);
  for (const { id = "", fact } of edits) {
    const counter = counters.get(id);
    if (counter !== undefined && fact !== undefined) {
      writeCounters(file, counters.set(idOf(file.scope, fact.text), counter));
    }
  }
}

const record = z.object({
  time: z.string(),
  action: z.enum(["add", "update", "delete"]),
  by: z.enum(["user", "tool", "pass"]),
  path: z.string(),
  id: z.string(),
  /** The entry's lines as the file held them, and holds them now. */
  before: z.string().optional(),
  after: z.string().optional(),
});

export type LogRecord = z.infer<typeof record>;
type Author = LogRecord["by"];

/** A thousand changes or so. Older ones stay in the file. */
const READ_BYTES = 256_000;

export function logPath(home: string): string {
  return join(home, "memory-log.jsonl");
}

function appendToLog(home: string, records: LogRecord[]): void {
  const lines = records.map((change) => `${JSON.stringify(change)}\n`);
  try {
    appendFileSync(logPath(home), lines.join(""), { mode: 0o600 });
  } catch (error) {
    throw explainFileError(error, logPath(home));
  }
}

/** The latest records, oldest first. Lines of any other form are passed over. */
export async function readLog(home: string): Promise<LogRecord[]> {
  const file = Bun.file(logPath(home));
  const text = existsSync(logPath(home)) ? await file.slice(Math.max(0, file.size - READ_BYTES)).text() : "";
  // A crash can leave half a line in front of the next record.
  return text.split(/\n|(?=\{"time":)/).flatMap((line) => record.safeParse(parseJsonObject(line)).data ?? []);
}

export function describeChange({ before, after }: Pick<LogRecord, "before" | "after">): string {
  const shown = (verb: string, lines: string | undefined) =>
    lines === undefined ? [] : [`  ${verb.padEnd(8)}${lines.replaceAll("\n", `\n${" ".repeat(10)}`)}`];
  return [...shown("removed", before), ...shown("added", after)].join("\n");
}
