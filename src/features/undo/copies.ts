import { appendFileSync, existsSync, mkdirSync, readFileSync, renameSync } from "node:fs";
import { rmSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { Failure, describeError, orUndefined } from "../../core/failure.ts";
import { evict, markUsed } from "../../platform/disk-cache.ts";
import { hashOf } from "../../platform/files/entry.ts";
import { tryLock, waitForLock } from "../../platform/lock.ts";
import { textOrEmpty, writeAtomically } from "../../platform/paths.ts";

const DAY_MS = 24 * 60 * 60 * 1000;
export const KEPT_MS = 30 * DAY_MS;
const OUR_NAMES = /^(?:(?:tree-)?[0-9a-f]{64}(?:\.\d+\.partial)?|temporary-[0-9a-f-]{36})$/;
const WHOLE_COPY = /^[0-9a-f]{64}$/;
/** Leaves some room, so that a full folder is not read through at every turn. */
const SHARE_AFTER_PRUNING = 0.8;

/**
 * Contents of files by hash. Nothing is replaced, so sessions and their forks share them safely.
 * The file `ledger` spares reading through them: it has the time of the last pruning, and then sizes to add up.
 */
export class Copies {
  readonly folder: string;
  /** Why a copy could not be written, if one could not. */
  problem: string | undefined;
  readonly #root: string;
  readonly #mostBytes: number;
  #uncounted = 0;

  /** `temporary` copies last only until `close`. */
  constructor(home: string, temporary: boolean, mostBytes: number) {
    this.#root = join(home, "undo");
    this.#mostBytes = mostBytes;
    this.folder = temporary ? join(this.#root, `temporary-${crypto.randomUUID()}`) : this.#root;
  }

  /** The hash comes back even with no copy, since it still tells what has changed. */
  keep(bytes: Uint8Array): { hash: string; kept: boolean } {
    const hash = hashOf(bytes);
    const path = this.pathOf(hash);
    try {
      if (statSync(path, { throwIfNoEntry: false })?.size === bytes.length) {
        markUsed(path);
      } else {
        this.#write(path, bytes);
      }
      return { hash, kept: true };
    } catch (error) {
      this.problem = describeError(error);
      return { hash, kept: false };
    }
  }

  /** Undefined for a copy that is gone or damaged. */
  read(hash: string): Buffer | undefined {
    const bytes = orUndefined(() => readFileSync(this.pathOf(hash)));
    return bytes !== undefined && hashOf(bytes) === hash ? bytes : undefined;
  }

  /** `shown` names the file in the error for a copy that is gone or damaged. */
  fetch(hash: string, shown: string): Buffer {
    const bytes = this.read(hash);
    if (bytes === undefined) {
      throw new Failure(`The saved copy of ${shown} is missing or damaged.`);
    }
    return bytes;
  }

  pathOf(hash: string): string {
    return join(this.folder, hash);
  }

  /** A copy may be as old as the first snapshot, and must last as long as the step that now names it. */
  renew(hash: string): void {
    orUndefined(() => markUsed(this.pathOf(hash)));
  }

  /** It changes whenever copies may have been removed. */
  generation(): string {
    return this.#ledger()[0] ?? "";
  }

  /** Writes down what has been added, for every plank that shares the folder. */
  count(): void {
    if (this.#uncounted > 0 && existsSync(this.#ledgerPath)) {
      orUndefined(() => appendFileSync(this.#ledgerPath, `\n${this.#uncounted}`));
    }
    this.#uncounted = 0;
  }

  /** Waits for a pruning that another plank has begun. */
  async awaitPruning(): Promise<void> {
    (await waitForLock(this.#lockPath).catch(() => undefined))?.release();
  }

  /** Called between turns only, so that the latest turn can be undone however much it changed. */
  makeRoom(needed: () => Set<string>): void {
    const [pruned = "", ...sizes] = this.#ledger();
    const bytes = sizes.reduce((sum, size) => sum + Number(size), 0);
    if (bytes <= this.#mostBytes && Math.abs(Date.now() - Number.parseInt(pruned, 10)) < DAY_MS) {
      return;
    }
    try {
      mkdirSync(this.folder, { recursive: true, mode: 0o700 });
      using lock = tryLock(this.#lockPath);
      if (lock !== undefined) {
        this.#prune(needed());
      }
    } catch {
      // If the folder cannot be written either, `keep` says so.
    }
  }

  close(): void {
    if (this.folder !== this.#root) {
      rmSync(this.folder, { recursive: true, force: true });
    }
  }

  get #ledgerPath(): string {
    return join(this.folder, "ledger");
  }

  get #lockPath(): string {
    return join(this.folder, "lock");
  }

  #ledger(): string[] {
    return textOrEmpty(this.#ledgerPath).split("\n");
  }

  /** With no wait for the disk, which would take minutes for a first snapshot. */
  #write(path: string, bytes: Uint8Array): void {
    const scratch = `${path}.${process.pid}.partial`;
    try {
      if (this.#uncounted === 0) {
        mkdirSync(this.folder, { recursive: true, mode: 0o700 });
      }
      writeFileSync(scratch, bytes, { mode: 0o600 });
      renameSync(scratch, path);
      this.#uncounted += bytes.length;
    } catch (error) {
      rmSync(scratch, { force: true });
      throw error;
    }
  }

  #prune(needed: Set<string>): void {
    // First, so that no snapshot goes on trusting its copies if this is cut short.
    rmSync(this.#ledgerPath, { force: true });
    if (this.folder !== this.#root) {
      evict(this.#root, { ours: /^temporary-[0-9a-f-]{36}$/, isStale: ({ unusedMs }) => unusedMs > KEPT_MS });
    }
    const bytes = evict(this.folder, {
      ours: OUR_NAMES,
      isStale: ({ name, unusedMs }) => unusedMs > KEPT_MS && !needed.has(name),
      // A folder or a partial file may belong to another plank, so only age removes it.
      isInUse: ({ name }) => needed.has(name) || !WHOLE_COPY.test(name),
      mostBytes: this.#mostBytes,
      shareKept: SHARE_AFTER_PRUNING,
    });
    writeAtomically(this.#ledgerPath, `${Date.now()} ${crypto.randomUUID()}\n${bytes}`);
  }
}
