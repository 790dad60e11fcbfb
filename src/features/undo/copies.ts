import { existsSync, readFileSync, readdirSync, rmSync, statSync, utimesSync } from "node:fs";
import { join } from "node:path";
import { Failure, describeError } from "../../core/failure.ts";
import { writeAtomically } from "../../platform/atomic.ts";
import { type Entry, hashOf } from "../../platform/files/entry.ts";

const KEPT_DAYS = 30;
/** Another program shares the home folder, so only names of our own making are ever removed. */
const OUR_NAMES = /^(?:[0-9a-f]{64}(?:\.\d+\.partial)?|temporary-[0-9a-f-]{36})$/;
const WHOLE_COPY = /^[0-9a-f]{64}$/;
/** Leaves some room, so that a full folder is not read through at every turn. */
const SHARE_AFTER_PRUNING = 0.8;

/** An entry as the session log stores it. */
export interface Version {
  kind: Entry["kind"];
  hash: string;
  mode?: number;
}

/** Contents of files by hash. Nothing is replaced, so sessions and their forks share them safely. */
export class Copies {
  readonly #root: string;
  readonly #folder: string;
  readonly #mostBytes: number;
  /** As last counted, with what this plank has added since. */
  #bytes: number | undefined;

  /** `temporary` copies last only until `close`. */
  constructor(home: string, temporary: boolean, mostBytes: number) {
    this.#mostBytes = mostBytes;
    this.#root = join(home, "undo");
    this.#folder = temporary ? join(this.#root, `temporary-${crypto.randomUUID()}`) : this.#root;
  }

  keep({ kind, bytes, mode }: Entry): Version {
    const version = { kind, hash: hashOf(bytes), mode };
    const path = this.pathOf(version);
    try {
      if (statSync(path, { throwIfNoEntry: false })?.size === bytes.length) {
        utimesSync(path, new Date(), new Date());
      } else {
        writeAtomically(path, bytes);
        this.#bytes = (this.#bytes ?? 0) + bytes.length;
      }
    } catch (error) {
      throw new Failure(`cannot keep an undo copy, so nothing was changed: ${describeError(error)}`);
    }
    return version;
  }

  /** `shown` names the file in the error for a copy that is gone or damaged. */
  fetch(version: Version, shown: string): Entry {
    const path = this.pathOf(version);
    const bytes = existsSync(path) ? readFileSync(path) : undefined;
    if (bytes === undefined || hashOf(bytes) !== version.hash) {
      throw new Failure(`The saved copy of ${shown} is missing or damaged.`);
    }
    return { kind: version.kind, bytes, mode: version.mode };
  }

  pathOf({ hash }: Version): string {
    return join(this.#folder, hash);
  }

  close(): void {
    if (this.#folder !== this.#root) {
      rmSync(this.#folder, { recursive: true, force: true });
    }
  }

  /** Called between turns only, so that the latest turn can be undone however much it changed. */
  makeRoom(): void {
    if (this.#bytes !== undefined && this.#bytes <= this.#mostBytes) {
      return;
    }
    try {
      for (const folder of new Set([this.#root, this.#folder])) {
        this.#bytes = prune(folder, this.#mostBytes);
      }
    } catch {
      // If the folder cannot be written either, `keep` says so.
    }
  }
}

/** Removes what is too old, and the least recently used if the rest is too large. Returns the size of what stays. */
function prune(folder: string, mostBytes: number): number {
  const copies = (existsSync(folder) ? readdirSync(folder) : [])
    .filter((name) => OUR_NAMES.test(name))
    .flatMap((name) => {
      const stats = statSync(join(folder, name), { throwIfNoEntry: false });
      return stats === undefined ? [] : [{ name, stats }];
    })
    .sort((left, right) => left.stats.mtimeMs - right.stats.mtimeMs);
  const oldest = Date.now() - KEPT_DAYS * 24 * 3600 * 1000;
  let bytes = copies.reduce((sum, { stats }) => sum + stats.size, 0);
  const target = bytes > mostBytes ? mostBytes * SHARE_AFTER_PRUNING : mostBytes;
  for (const { name, stats } of copies) {
    // A folder or a partial file may be in use by another plank, so only age removes it.
    if (stats.mtimeMs < oldest || (bytes > target && WHOLE_COPY.test(name))) {
      rmSync(join(folder, name), { recursive: true, force: true });
      bytes -= stats.size;
    }
  }
  return bytes;
}
