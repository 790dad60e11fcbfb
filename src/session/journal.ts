import { closeSync, fdatasync, mkdirSync, openSync, writeSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import type { Emit } from "../core/events.ts";
import { Failure, describeError } from "../core/failure.ts";
import { type Lock, lockHolder, tryLock } from "../platform/lock.ts";
import type { Log } from "./log.ts";

/** The writing end of one log file. It never throws for a failed write, and never drops a byte. */
export class Journal {
  readonly #log: Log;
  readonly #emit: Emit;
  #lock: Lock | undefined;
  #descriptor: number | undefined;
  #failing = false;
  #unsynced = false;
  #syncing: Promise<void> = Promise.resolve();

  constructor(log: Log, emit: Emit) {
    this.#log = log;
    this.#emit = emit;
  }

  /** Whether the last attempt to write failed. */
  get failing(): boolean {
    return this.#failing;
  }

  /** Makes this process the only writer, or throws. */
  claim(): void {
    const id = basename(this.#log.path, ".jsonl");
    const path = join(dirname(this.#log.path), "locks", id);
    mkdirSync(dirname(path), { recursive: true, mode: 0o700 });
    this.#lock ??= tryLock(path);
    if (this.#lock === undefined) {
      const holder = lockHolder(path);
      throw new Failure(
        `Session ${id} is open in another plank${holder ? ` (PID ${holder})` : ""}. Close that one first.`,
      );
    }
  }

  /** Hands what the file lacks to the kernel, which is enough to outlive this process. */
  flush(): void {
    try {
      this.#catchUp();
    } catch (error) {
      this.#fail(error);
      return;
    }
    if (this.#failing) {
      this.#failing = false;
      this.#emit({ type: "notice", text: "The session is being saved again, with nothing lost." });
    }
  }

  /** Starts the wait for the disk itself, off the main thread. It is too slow to do for every entry. */
  sync(): void {
    if (this.#failing) {
      this.flush();
    }
    const descriptor = this.#descriptor;
    if (descriptor !== undefined && this.#unsynced) {
      this.#unsynced = false;
      this.#syncing = this.#syncing
        .then(() => syncData(descriptor))
        .catch((error: unknown) => this.#warn("The disk may not hold all of", error));
    }
  }

  async close(): Promise<void> {
    this.sync();
    await this.#syncing;
    if (this.#descriptor !== undefined) {
      closeSync(this.#descriptor);
      this.#descriptor = undefined;
    }
    this.#lock?.release();
    this.#lock = undefined;
  }

  /** A short write keeps the rest of its record, so catching up leaves no torn line behind. */
  #catchUp(): void {
    for (let next = this.#log.unwritten; next !== undefined; next = this.#log.unwritten) {
      const written = writeSync(this.#open(), next);
      this.#unsynced = true;
      this.#log.markWritten(written);
    }
  }

  #open(): number {
    if (this.#descriptor === undefined) {
      this.claim();
      this.#descriptor = openSync(this.#log.path, "a", 0o600);
    }
    return this.#descriptor;
  }

  #fail(error: unknown): void {
    if (!this.#failing) {
      this.#failing = true;
      this.#warn("Keeping the session in memory until it can be saved to", error);
    }
  }

  #warn(opening: string, error: unknown): void {
    this.#emit({
      type: "notice",
      level: "warning",
      text: `${opening} ${this.#log.path}: ${describeError(error)}`,
    });
  }
}

function syncData(descriptor: number): Promise<void> {
  return new Promise((resolve, reject) => {
    fdatasync(descriptor, (error) => (error ? reject(error) : resolve()));
  });
}
