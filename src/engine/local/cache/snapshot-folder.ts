import { type Stats, readdirSync, rmSync, statSync } from "node:fs";
import { join } from "node:path";
import { hasEnded } from "../../../platform/liveness.ts";

/** Another program shares plank's home, so only files with our own form of name are ever touched. */
const OURS = /^[0-9a-f]{16}-[0-9a-f]{16}\.plankkv(?:\.(\d+)\.partial)?$/;
/** No write takes this long, so an older partial file was left by a crash, whoever has its process id now. */
const ABANDONED_MS = 60 * 60 * 1000;

export interface FolderLimits {
  mostBytes: number;
  mostAgeMs: number;
}

export function snapshotName(key: string, tokens: Int32Array): string {
  return `${key}-${Bun.hash(tokens).toString(16).padStart(16, "0")}.plankkv`;
}

export function listSnapshots(folder: string, key: string): string[] {
  return ourFiles(folder).filter((name) => name.startsWith(key) && name.endsWith(".plankkv"));
}

/** Removes what is too old, and then the least recently used until `incoming` more bytes would fit. */
export function evict(folder: string, limits: FolderLimits, incoming: number): void {
  const files = ourFiles(folder)
    .map((name) => ({ name, stats: statSync(join(folder, name), { throwIfNoEntry: false }) }))
    .filter((file): file is { name: string; stats: Stats } => file.stats !== undefined)
    .sort((left, right) => right.stats.mtimeMs - left.stats.mtimeMs);
  const { partial = [], whole = [] } = Object.groupBy(files, ({ name }) =>
    writerOf(name) === undefined ? "whole" : "partial",
  );
  let kept = incoming;
  // A file that is still being written has to stay, so it takes its room first.
  for (const { name, stats } of [...partial, ...whole]) {
    const writer = writerOf(name);
    const age = Date.now() - stats.mtimeMs;
    const unwanted =
      writer === undefined
        ? age > limits.mostAgeMs || kept + stats.size > limits.mostBytes
        : age > ABANDONED_MS || hasEnded(writer);
    if (unwanted) {
      rmSync(join(folder, name), { force: true });
    } else {
      kept += stats.size;
    }
  }
}

function writerOf(name: string): number | undefined {
  const pid = OURS.exec(name)?.[1];
  return pid === undefined ? undefined : Number(pid);
}

function ourFiles(folder: string): string[] {
  try {
    return readdirSync(folder, { withFileTypes: true })
      .filter((entry) => entry.isFile() && OURS.test(entry.name))
      .map((entry) => entry.name);
  } catch {
    return [];
  }
}
