import { type Stats, lstatSync } from "node:fs";

/** A kernel stamps files by a clock that ticks every 10 ms at worst, and FAT by one that ticks every 2 s. */
const TICK_MS = { fine: 50, coarse: 2100 };

/** It changes when the file does. The time of change is the one that `cp -p` and `touch` cannot set back. */
export type Stamp = Pick<Stats, "ino" | "size" | "mtimeMs" | "ctimeMs">;

/** A second change within the same tick of the clock would leave the stamp as it is, so a young one is not trusted. */
export function lastingStamp({ ino, size, mtimeMs, ctimeMs }: Stamp, seenAt: number): Stamp | undefined {
  const tick = ctimeMs % 10 === 0 ? TICK_MS.coarse : TICK_MS.fine;
  return ctimeMs + tick < seenAt ? { ino, size, mtimeMs, ctimeMs } : undefined;
}

export function isAsStamped(stats: Stamp | undefined, stamp: Stamp | undefined): boolean {
  return (
    stamp !== undefined &&
    stats?.ctimeMs === stamp.ctimeMs &&
    stats.mtimeMs === stamp.mtimeMs &&
    stats.size === stamp.size &&
    stats.ino === stamp.ino
  );
}

const FIELDS = 4;
const QUIETLY = { throwIfNoEntry: false, bigint: false } as const;

/** The stamps of many paths, in a form that is cheap to pass between threads. Where there is none, it has NaN. */
export function readStamps(paths: string[]): Float64Array {
  const stamps = new Float64Array(paths.length * FIELDS).fill(NaN);
  paths.forEach((path, index) => {
    try {
      const stats = lstatSync(path, QUIETLY);
      stamps.set(stats ? [stats.ino, stats.size, stats.mtimeMs, stats.ctimeMs] : [], index * FIELDS);
    } catch {
      // Whoever looks closer finds the reason.
    }
  });
  return stamps;
}

export function hasStampAt(stamps: Float64Array, index: number, stamp: Stamp | undefined): boolean {
  const at = index * FIELDS;
  return (
    stamp !== undefined &&
    stamps[at] === stamp.ino &&
    stamps[at + 1] === stamp.size &&
    stamps[at + 2] === stamp.mtimeMs &&
    stamps[at + 3] === stamp.ctimeMs
  );
}
