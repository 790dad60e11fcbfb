import { existsSync, readFileSync, readdirSync, rmSync, statSync, utimesSync } from "node:fs";
import { join } from "node:path";
import { Failure, describeError } from "../../core/failure.ts";
import { writeAtomically } from "../../os/atomic.ts";
import { type Entry, hashOf } from "../../os/files/entry.ts";

const KEPT_DAYS = 30;
/** Another program shares the home folder, so only names of our own making are ever removed. */
const OUR_NAMES = /^(?:[0-9a-f]{64}(?:\.\d+\.partial)?|temporary-[0-9a-f-]{36})$/;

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
  #pruned = false;

  /** `temporary` copies last only until `close`. */
  constructor(home: string, temporary: boolean) {
    this.#root = join(home, "undo");
    this.#folder = temporary ? join(this.#root, `temporary-${crypto.randomUUID()}`) : this.#root;
  }

  keep({ kind, bytes, mode }: Entry): Version {
    const version = { kind, hash: hashOf(bytes), mode };
    const path = this.pathOf(version);
    try {
      this.#pruneOnce();
      if (statSync(path, { throwIfNoEntry: false })?.size === bytes.length) {
        utimesSync(path, new Date(), new Date());
      } else {
        writeAtomically(path, bytes);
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

  #pruneOnce(): void {
    if (this.#pruned || !existsSync(this.#root)) {
      return;
    }
    this.#pruned = true;
    const oldest = Date.now() - KEPT_DAYS * 24 * 3600 * 1000;
    for (const name of readdirSync(this.#root).filter((entry) => OUR_NAMES.test(entry))) {
      const path = join(this.#root, name);
      if ((statSync(path, { throwIfNoEntry: false })?.mtimeMs ?? Infinity) < oldest) {
        rmSync(path, { recursive: true, force: true });
      }
    }
  }
}
