// How much memory the machine has, and how much of it other programs leave.
import { totalmem } from "node:os";
import { orUndefined } from "../../../core/failure.ts";
import { textOrEmpty } from "../../../platform/paths.ts";
import type { Machine } from "./plan.ts";

export type HostMemory = Pick<Machine, "totalBytes" | "availableBytes" | "compresses">;

/** What is left of a program's memory once macOS has compressed it. Real machines show a half or less. */
const COMPRESSED_SHARE = 0.5;

/** The machine's memory, or a container's share of it. */
export function totalMemory(): number {
  return Math.min(totalmem(), numberIn(textOrEmpty("/sys/fs/cgroup/memory.max"), /^(\d+)/) ?? Infinity);
}

export function hostMemory(): HostMemory {
  const totalBytes = totalMemory();
  if (process.platform === "darwin") {
    return macMemory(
      totalBytes,
      orUndefined(() => Bun.spawnSync(["/usr/bin/vm_stat"]).stdout.toString()) ?? "",
    );
  }
  const kibibytes = numberIn(textOrEmpty("/proc/meminfo"), /^MemAvailable:\s*(\d+)/m) ?? Infinity;
  return { totalBytes, availableBytes: kibibytes * 1024 };
}

/**
 * `statistics` is what `vm_stat` prints of `host_statistics64`. Free pages say nothing, since macOS fills them with
 * files. What it cannot give a model is the wired pages, the compressor's, and programs' own once compressed.
 */
export function macMemory(totalBytes: number, statistics: string): HostMemory {
  const pageBytes = numberIn(statistics, /page size of (\d+) bytes/) ?? 0;
  const pages = (label: string) => numberIn(statistics, new RegExp(`^${label}:\\s*(\\d+)`, "m")) ?? 0;
  const programs = Math.max(0, pages("Anonymous pages") - pages("Pages purgeable"));
  const taken =
    pages("Pages wired down") + pages("Pages occupied by compressor") + programs * COMPRESSED_SHARE;
  return { totalBytes, availableBytes: Math.max(0, totalBytes - taken * pageBytes), compresses: true };
}

function numberIn(text: string, pattern: RegExp): number | undefined {
  const digits = pattern.exec(text)?.[1];
  return digits === undefined ? undefined : Number(digits);
}
