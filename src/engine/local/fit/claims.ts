// Planks that share a home tell each other how much memory they hold, in files that their engines keep locked.
import { mkdirSync, readFileSync, readdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { parseJsonObject } from "../../../core/json.ts";
import { type Lock, tryLock, waitForLockSync } from "../../../platform/lock.ts";
import type { Machine, Plan } from "./plan.ts";

/**
 * Plans beside the other holders and records the result, as one step that no other plank can come between.
 * The claim lasts until it is released or this process ends.
 */
export function claimMemory<Made extends Plan>(
  home: string,
  decide: (holders: Machine["holders"]) => Made,
): Made & Lock {
  const folder = join(home, "engines");
  mkdirSync(folder, { recursive: true, mode: 0o700 });
  const turn = waitForLockSync(join(folder, "planning.lock"));
  try {
    const plan = decide(listHolders(folder));
    return { ...plan, ...takeSlot(folder, plan.bytes) };
  } finally {
    turn.release();
  }
}

function listHolders(folder: string): Machine["holders"] {
  const slots = readdirSync(folder).filter((name) => /^slot-\d+\.lock$/.test(name));
  return slots.flatMap((name) => {
    const lock = tryLock(join(folder, name));
    lock?.release();
    const claim = lock ? undefined : parseJsonObject(readFileSync(join(folder, name), "utf8"));
    return claim ? [{ pid: Number(claim.pid), bytes: Number(claim.bytes) }] : [];
  });
}

/** Slots are used again, so their files never pile up. */
function takeSlot(folder: string, bytes: number): Lock {
  for (let slot = 0; ; slot++) {
    const path = join(folder, `slot-${slot}.lock`);
    const lock = tryLock(path);
    if (lock !== undefined) {
      record(path, bytes);
      return lock;
    }
  }
}

function record(path: string, bytes: number): void {
  try {
    // The user knows plank's process, not its engine's.
    writeFileSync(path, JSON.stringify({ pid: process.ppid, bytes }));
  } catch {
    // On a full disk the model still loads, unknown to other planks.
  }
}
