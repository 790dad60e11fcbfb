import { evict, namesIn } from "../../../platform/disk-cache.ts";
import { hasEnded } from "../../../platform/liveness.ts";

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
