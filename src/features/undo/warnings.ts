// What the user should know about a snapshot: what it leaves unprotected, and a change that could outlast the sandbox.
import type { Host } from "../../agent/host.ts";
import { warnOnce } from "../../core/events.ts";
import { listSome } from "../../core/text.ts";
import { isWithin } from "../../core/within.ts";
import { shownPath } from "../../platform/files/change.ts";
import { findGitDirectories } from "../../platform/git-directories.ts";
import type { Copies } from "./copies.ts";
import type { Transition } from "./history.ts";
import type { Snapshot } from "./snapshot.ts";
import { hasCopy, isUsualOmission } from "./version.ts";
import { sensitivePaths } from "./walk.ts";

const MOST_NAMES = 5;

export class UndoWarnings {
  readonly #host: Host;
  readonly #warnOnce = warnOnce((text) => this.#host.warn(text));
  /** Each path is named as unprotected once in a run. */
  readonly #named = new Set<string>();

  constructor(host: Host) {
    this.#host = host;
  }

  sensitiveChanges(root: string, changes: Transition[]): void {
    const sensitive = changes.length > 0 ? sensitivePaths(root) : [];
    const names = changes
      .filter(({ before, after }) => hasCopy(before) || hasCopy(after))
      .filter(({ path }) => sensitive.some((each) => isWithin(each, path)))
      .map(({ path }) => this.#shown(path));
    if (names.length > 0) {
      this.#host.warn(
        `A command changed ${listSome(names, MOST_NAMES)}, which can make programs run outside the sandbox later. /diff shows the change, and /undo takes it back.`,
      );
    }
  }

  unwatched(root: string, problem: string): void {
    this.#warnOnce(
      `${root} ${problem}, so /undo may not cover what commands change there. It still covers the file tools.`,
    );
  }

  omissions({ root, tree }: Snapshot): void {
    const own = findGitDirectories(root)?.common;
    const names: string[] = [];
    tree.forEach(({ version: { why } }, path) => {
      if (why !== undefined && !isUsualOmission(why) && path !== own && !this.#named.has(path)) {
        this.#named.add(path);
        names.push(`${this.#shown(path)} (${why})`);
      }
    });
    if (names.length > 0) {
      this.#host.warn(`/undo cannot protect ${listSome(names.sort(), MOST_NAMES)}.`);
    }
  }

  unwrittenCopies({ problem, folder }: Copies): void {
    if (problem !== undefined && !this.#named.has(folder)) {
      this.#named.add(folder);
      this.#host.warn(`/undo cannot protect files for which no copy can be written to ${folder}: ${problem}`);
    }
  }

  #shown(path: string): string {
    return shownPath(this.#host.folder(), path);
  }
}
