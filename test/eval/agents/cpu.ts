// A server or a resident engine outlives each run, so its CPU time is read from /proc. On a Mac it is not counted.
import { readFileSync, readdirSync, readlinkSync } from "node:fs";
import { orUndefined } from "../../../src/core/failure.ts";

const TICKS_PER_SECOND = 100;

export function cpuSecondsOf(pids: number[]): number {
  const ticks = pids.flatMap((pid) => {
    const stat = orUndefined(() => readFileSync(`/proc/${pid}/stat`, "utf8")) ?? "";
    // User and system time, of the process and of the children that it has waited for.
    return stat.slice(stat.lastIndexOf(")")).split(" ").slice(12, 16).map(Number);
  });
  return ticks.reduce((sum, count) => sum + count, 0) / TICKS_PER_SECOND;
}

export function processesRunning(program: string): number[] {
  const pids = (orUndefined(() => readdirSync("/proc")) ?? []).map(Number).filter(Number.isInteger);
  return pids.filter((pid) => orUndefined(() => readlinkSync(`/proc/${pid}/exe`)) === program);
}
