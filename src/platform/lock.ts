import { closeSync, constants, ftruncateSync, openSync, writeSync } from "node:fs";
import { dlopen } from "bun:ffi";
import { errorCode } from "../core/failure.ts";
import { textOrEmpty } from "./paths.ts";

export interface Lock extends Disposable {
  release(): void;
}

const EXCLUSIVE_WITHOUT_WAITING = 2 | 4;
const FIRST_PAUSE_MS = 5;
const LONGEST_PAUSE_MS = 100;

let flock: ((descriptor: number, operation: number) => number) | undefined;

/**
 * Takes the lock at `path`, or returns undefined if another holder has it.
 * The kernel releases it when this process ends, however that happens, so it is never stale.
 * The file stays behind: removing it would let two processes lock two different files of one name.
 */
export function tryLock(path: string): Lock | undefined {
  flock ??= loadFlock();
  const descriptor = openSync(path, constants.O_RDWR | constants.O_CREAT, 0o600);
  if (flock(descriptor, EXCLUSIVE_WITHOUT_WAITING) !== 0) {
    closeSync(descriptor);
    return undefined;
  }
  recordHolder(descriptor);
  let held = true;
  const release = () => {
    if (held) {
      held = false;
      closeSync(descriptor);
    }
  };
  return { release, [Symbol.dispose]: release };
}

/** Waits for the lock at `path`, and rejects at the signal. `onBusy` is called each time another holder has it. */
export async function waitForLock(path: string, signal?: AbortSignal, onBusy?: () => void): Promise<Lock> {
  for (let pause = FIRST_PAUSE_MS; ; pause = Math.min(2 * pause, LONGEST_PAUSE_MS)) {
    const lock = tryLock(path);
    if (lock !== undefined) {
      return lock;
    }
    onBusy?.();
    await Bun.sleep(pause);
    signal?.throwIfAborted();
  }
}

/** For the engine's thread, which never yields. */
export function waitForLockSync(path: string): Lock {
  for (;;) {
    const lock = tryLock(path);
    if (lock !== undefined) {
      return lock;
    }
    Bun.sleepSync(FIRST_PAUSE_MS);
  }
}

/** The id of the process that last took the lock, for messages. */
export function lockHolder(path: string): number | undefined {
  return Number.parseInt(textOrEmpty(path), 10) || undefined;
}

function recordHolder(descriptor: number): void {
  try {
    ftruncateSync(descriptor);
    writeSync(descriptor, `${process.pid}\n`);
  } catch {
    // On a full disk the lock still holds; only the holder's name is lost.
  }
}

function loadFlock(): (descriptor: number, operation: number) => number {
  const library = process.platform === "darwin" ? "/usr/lib/libSystem.B.dylib" : "libc.so.6";
  return dlopen(library, { flock: { args: ["i32", "i32"], returns: "i32" } }).symbols.flock;
}

/** Whether no process has this id, so that files named after it can be cleared away. */
export function hasEnded(pid: number): boolean {
  try {
    // Signal 0 is never delivered: it only asks whether the process exists.
    return !process.kill(pid, 0);
  } catch (error) {
    return errorCode(error) === "ESRCH";
  }
}
