import { closeSync, constants, fstatSync, ftruncateSync, openSync, writeSync } from "node:fs";
import { constants as system } from "node:os";
import { type Pointer, dlopen, read } from "bun:ffi";
import { Failure, errorCode, orUndefined } from "../core/failure.ts";
import { textOrEmpty } from "./paths.ts";

export interface Lock extends Disposable {
  release(): void;
}

const { errno } = system;
const EXCLUSIVE_WITHOUT_WAITING = 2 | 4;
const FIRST_PAUSE_MS = 5;
const LONGEST_PAUSE_MS = 100;
/** A holder only writes a few files. */
const FOLDER_WAIT_MS = 10_000;
/** What a file system without locks answers. */
const UNSUPPORTED = [errno.EBADF, errno.EINVAL, errno.ENOLCK, errno.ENOSYS, errno.ENOTSUP, errno.EOPNOTSUPP];

let flock: ReturnType<typeof loadFlock> | undefined;

/**
 * Takes the lock at `path`, or returns undefined if another holder has it.
 * The kernel releases it when this process ends, however that happens, so it is never stale.
 * The file stays behind: removing it would let two processes lock two different files of one name.
 */
export function tryLock(path: string): Lock | undefined {
  flock ??= loadFlock();
  const descriptor = openSync(path, constants.O_RDWR | constants.O_CREAT, 0o600);
  if (flock(descriptor) !== undefined) {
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

/**
 * Runs `work` while no other plank does so for any of `folders`, so that it can read a file there and replace it.
 * The lock is on the folder itself: a file's own would not outlast the rename, and a lock file would litter a project.
 */
export function withFoldersLocked<Result>(folders: string[], work: () => Result): Result {
  using held = new DisposableStack();
  const byIdentity = new Map<string, [folder: string, descriptor: number]>();
  for (const folder of new Set(folders)) {
    const descriptor = orUndefined(() => openSync(folder, constants.O_RDONLY | constants.O_DIRECTORY));
    if (descriptor !== undefined) {
      const { dev, ino } = fstatSync(held.adopt(descriptor, closeSync), { bigint: true });
      byIdentity.set(`${dev} ${ino}`, [folder, descriptor]);
    }
  }
  // In one order for all, so that no two wait for each other.
  for (const [, entry] of [...byIdentity].sort(([left], [right]) => (left < right ? -1 : 1))) {
    lockFolder(...entry);
  }
  return work();
}

function lockFolder(folder: string, descriptor: number): void {
  flock ??= loadFlock();
  for (let waited = 0; waited < FOLDER_WAIT_MS; waited += FIRST_PAUSE_MS) {
    const problem = flock(descriptor);
    if (problem === undefined || UNSUPPORTED.includes(problem)) {
      return;
    }
    Bun.sleepSync(FIRST_PAUSE_MS);
  }
  throw new Failure(`another program keeps ${folder} locked, so nothing was changed. Try again later.`);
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

/** The function returns the system's error number, or undefined once it has the lock. */
function loadFlock(): (descriptor: number) => number | undefined {
  const [library, errnoAt] =
    process.platform === "darwin"
      ? ["/usr/lib/libSystem.B.dylib", "__error"]
      : ["libc.so.6", "__errno_location"];
  const { flock: lock } = dlopen(library, { flock: { args: ["i32", "i32"], returns: "i32" } }).symbols;
  const place = dlopen(library, { [errnoAt]: { args: [], returns: "ptr" } }).symbols[errnoAt]?.() as Pointer;
  return (descriptor) => (lock(descriptor, EXCLUSIVE_WITHOUT_WAITING) === 0 ? undefined : read.i32(place));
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
