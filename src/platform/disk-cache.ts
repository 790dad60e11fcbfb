// The one way that plank keeps a folder of its own files from growing without end.
import { type Stats, lstatSync, rmSync, utimesSync } from "node:fs";
import { join } from "node:path";
import { listFolder } from "./paths.ts";

export interface CacheEntry {
  name: string;
  path: string;
  stats: Stats;
  unusedMs: number;
}

interface EvictionPolicy {
  /** Another program shares plank's home, so only names of this form are ever touched. */
  ours: RegExp;
  /** Such an entry goes however much room there is. */
  isStale?(entry: CacheEntry): boolean;
  /** Such an entry never goes for lack of room, so it takes its room first. */
  isInUse?(entry: CacheEntry): boolean;
  mostBytes?: number;
  /** How much of `mostBytes` stays in use once it has been passed. */
  shareKept?: number;
  /** An older entry stays if it fits in the room that a larger one could not use. */
  fillsGaps?: boolean;
  remove?: (path: string) => void;
}

/** The time of modification stands for the last use, since many disks keep no time of access. */
export function markUsed(path: string): void {
  utimesSync(path, new Date(), new Date());
}

/** Removes what is stale, and then the least recently used until the rest fits. Returns the size of what stays. */
export function evict(folder: string, policy: EvictionPolicy): number {
  const { mostBytes = Infinity, shareKept = 1 } = policy;
  const entries = latestFirst(folder, policy.ours);
  const room = sizeOf(entries) > mostBytes ? mostBytes * shareKept : mostBytes;
  const groups = Object.groupBy(entries, (entry) =>
    policy.isStale?.(entry) ? "stale" : policy.isInUse?.(entry) ? "inUse" : "spare",
  );
  const { stale: unwanted = [], inUse = [], spare = [] } = groups;
  let kept = sizeOf(inUse);
  let isFull = false;
  for (const entry of spare) {
    isFull = (isFull && !policy.fillsGaps) || kept + entry.stats.size > room;
    if (isFull) {
      unwanted.push(entry);
    } else {
      kept += entry.stats.size;
    }
  }
  const remove = policy.remove ?? ((path) => rmSync(path, { recursive: true, force: true }));
  unwanted.forEach(({ path }) => remove(path));
  return kept;
}

/** A folder that cannot be read holds nothing. */
export function namesIn(folder: string, ours: RegExp): string[] {
  return listFolder(folder).filter((name) => ours.test(name));
}

function latestFirst(folder: string, ours: RegExp): CacheEntry[] {
  const entries = namesIn(folder, ours).flatMap((name) => {
    const path = join(folder, name);
    // Another plank may have removed it since.
    const stats = lstatSync(path, { throwIfNoEntry: false });
    return stats === undefined ? [] : [{ name, path, stats, unusedMs: Date.now() - stats.mtimeMs }];
  });
  return entries.sort((left, right) => right.stats.mtimeMs - left.stats.mtimeMs);
}

function sizeOf(entries: CacheEntry[]): number {
  return entries.reduce((sum, { stats }) => sum + stats.size, 0);
}
