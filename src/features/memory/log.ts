import { appendFileSync, existsSync } from "node:fs";
import { join } from "node:path";
import { z } from "zod";
import { parseJsonObject } from "../../core/json.ts";
import { explainFileError } from "../../platform/files/entry.ts";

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
export type Author = LogRecord["by"];

/** A thousand changes or so. Older ones stay in the file. */
const READ_BYTES = 256_000;

export function logPath(home: string): string {
  return join(home, "memory-log.jsonl");
}

export function appendToLog(home: string, records: LogRecord[]): void {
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
