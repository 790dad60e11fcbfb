import { totalmem } from "node:os";
import { textOrEmpty } from "../../../platform/paths.ts";

/** The machine's memory, or a container's share of it, and how much of that is not in use. */
export function hostMemory(): { totalBytes: number; availableBytes: number } {
  const totalBytes = Math.min(totalmem(), readNumber("/sys/fs/cgroup/memory.max", /^(\d+)/));
  // macOS has no such figure: it counts its file cache as used, and compresses the rest on demand.
  return { totalBytes, availableBytes: readNumber("/proc/meminfo", /^MemAvailable:\s*(\d+)/m) * 1024 };
}

function readNumber(path: string, pattern: RegExp): number {
  return Number(pattern.exec(textOrEmpty(path))?.[1] ?? Infinity);
}
