// Puts files back as they were before some changes, without overwriting what anyone else did.
import { type Stats, chmodSync, existsSync, mkdirSync, readdirSync } from "node:fs";
import { renameSync, rmSync, rmdirSync, unlinkSync } from "node:fs";
import { dirname, join } from "node:path";
import { Failure, describeError, errorCode } from "../../core/failure.ts";
import { foldersAbove } from "../../core/within.ts";
import { worktreeAt } from "../../core/worktree.ts";
import { applyChanges, shownPath } from "../../platform/files/change.ts";
import { explainFileError, readEntry } from "../../platform/files/entry.ts";
import type { Copies } from "./copies.ts";
import {
  type NetChange,
  type Transition,
  type Version,
  byPath,
  netChanges,
  sameBytes,
  sameVersion,
} from "./history.ts";
import { type Remains, findRemains, isPartOf } from "./moves.ts";
import { WHY, capture, hasCopy, isSameNode, liesBehindLink, statsAt } from "./version.ts";
import { BY_PRODUCTS } from "./walk.ts";

const OWNER_MAY_WRITE = 0o200;

export class Restoration {
  /** From what is on disk to what will be, in the order in which the names were first changed. */
  readonly planned: Transition[] = [];
  /** What `apply` has moved back, each as one name that went and one that came. */
  readonly moves: Transition[] = [];
  /** A sentence for each file that is not restored. */
  readonly obstacles: string[] = [];
  /** Whether `force` would restore some of those. */
  forceable = false;
  readonly #copies: Copies;
  readonly #cwd: string;
  readonly #force: boolean;
  readonly #paths: Set<string>;
  readonly #remains: Remains[];

  /** Plans the way back over `transitions`. With `force`, it also overwrites what others changed. */
  constructor(transitions: Transition[], copies: Copies, cwd: string, force: boolean) {
    this.#copies = copies;
    this.#cwd = cwd;
    this.#force = force;
    const net = netChanges([...ownFolders(transitions), ...transitions]);
    this.#paths = new Set(net.map(({ path }) => path));
    this.#remains = findRemains(net);
    for (const { path, at, version } of this.#remains.filter(({ canReturn }) => !canReturn)) {
      this.obstacles.push(
        `There is no copy of ${this.#shown(path)} (${version.why}), so ${this.#shown(at)} stays, which may hold it.`,
      );
    }
    for (const change of net.filter(({ path }) => !this.#remains.some((each) => isPartOf(each, path)))) {
      try {
        this.#plan(change);
      } catch (error) {
        this.obstacles.push(describeError(error));
      }
    }
  }

  /** A file that cannot be written becomes an obstacle, and the rest goes on. */
  apply(): void {
    const outerFirst = this.planned.toSorted(byPath);
    const failed = new Set<string>();
    const each = <Item extends Transition>(transitions: Item[], step: (transition: Item) => void) => {
      for (const transition of transitions.filter(({ path }) => !failed.has(path))) {
        try {
          step(transition);
        } catch (error) {
          failed.add(transition.path);
          this.obstacles.push(explainFileError(error, this.#shown(transition.path)).message);
        }
      }
    };
    each(outerFirst, openFolder);
    each(
      this.#remains.filter(({ canReturn }) => canReturn),
      (remains) => this.#moveBack(remains),
    );
    each(outerFirst.toReversed(), (transition) => this.#clear(transition));
    each(outerFirst, (transition) => this.#put(transition));
    each(outerFirst.toReversed(), setMode);
  }

  #moveBack({ path, at, version }: Remains): void {
    if (liesBehindLink(path)) {
      throw new Failure(`${this.#shown(path)} now lies behind a link.`);
    }
    mkdirSync(dirname(path), { recursive: true });
    renameSync(at, path);
    this.moves.push({ path: at, before: version }, { path, after: version });
  }

  #clear(transition: Transition): void {
    try {
      clear(transition);
    } catch (error) {
      if (transition.after !== undefined || errorCode(error) !== "ENOTEMPTY") {
        throw error;
      }
      // Once a file is named that stays, its folders need no word.
      if (this.obstacles.length === 0) {
        this.obstacles.push(`${this.#shown(transition.path)}/ stays, since it holds other files.`);
      }
    }
  }

  #plan(change: NetChange): void {
    const { path, before, after } = change;
    const shown = this.#shown(path);
    if (before?.kind === "unheld") {
      throw new Failure(
        before.why === WHY.unwatched
          ? `Commands ran with no whole snapshot of ${path}, so some of their changes may be unknown.`
          : `There is no copy of ${shown} (${before.why}).`,
      );
    }
    if (!existsSync(worktreeAt(path)?.path ?? "/")) {
      throw new Failure(`${shown} was in a worktree that is gone.`);
    }
    const current = this.#current(change);
    // A turn that left the mode alone does not undo the user's `chmod`.
    const keepsMode = current?.kind === before?.kind && before?.mode === after?.mode && !change.interleaved;
    const target = before && keepsMode ? { ...before, mode: current?.mode } : before;
    if (sameVersion(current, target) && !change.interleaved) {
      return;
    }
    if (hasCopy(target) && !sameBytes(current, target)) {
      this.#copies.fetch(target.hash, shown);
    }
    const isOurs = (keepsMode ? sameBytes : sameVersion)(current, after) && !change.interleaved;
    this.#requireConsent(change, current, isOurs);
    this.planned.push({ path, before: current, after: target });
  }

  /** Throws unless what is there now can be overwritten, and brought back afterwards. */
  #current({ path, before, after }: NetChange): Version | undefined {
    const shown = this.#shown(path);
    if (liesBehindLink(path) && !this.#paths.has(outermostLink(path))) {
      throw new Failure(`${shown} now lies behind a link.`);
    }
    const stats = statsAt(path);
    const { version, kept = true } = stats ? capture(path, stats, this.#copies) : {};
    if (version?.why === WHY.unreadable && after?.kind === "file" && stats?.ino === after.inode) {
      return after;
    }
    const isThere = version !== undefined || after?.why === WHY.name;
    if (version?.kind === "unheld" || (isThere && after?.kind === "unheld")) {
      const mayReplace = hasCopy(before) && stats?.isFile() === true;
      if (mayReplace && this.#force) {
        return version;
      }
      this.forceable ||= mayReplace;
      const copy = mayReplace ? ` Its earlier content is in ${this.#copies.pathOf(before.hash)}` : "";
      throw new Failure(
        `${shown} stays, since no copy of it can be kept (${version?.why ?? after?.why}).${copy}`,
      );
    }
    if (!kept && !this.#force) {
      this.forceable = true;
      throw new Failure(`${shown} stays, since no copy of it can be written for /redo.`);
    }
    return version;
  }

  #requireConsent(
    { path, before, unsure, interleaved }: NetChange,
    current: Version | undefined,
    isOurs: boolean,
  ): void {
    if (this.#force || (isOurs && !unsure)) {
      return;
    }
    this.forceable = true;
    const theirs = interleaved?.theirs;
    const [what, saved] = hasCopy(theirs) ? ["Your edit of it", theirs] : ["Its earlier content", before];
    const copy = hasCopy(saved) ? ` ${what} is in ${this.#copies.pathOf(saved.hash)}` : "";
    const problem = isOurs
      ? "changed while no call was under way, perhaps by you"
      : "has other changes too, which would be lost";
    throw new Failure(`${this.#shown(path)} ${problem}.${copy}`);
  }

  #put({ path, before, after }: Transition): void {
    if (after === undefined || (sameBytes(before, after) && statsAt(path) !== undefined)) {
      return;
    }
    const shown = this.#shown(path);
    if (liesBehindLink(path)) {
      throw new Failure(`${shown} now lies behind a link.`);
    }
    if (!hasCopy(after)) {
      mkdirSync(path, { recursive: true });
      return;
    }
    const entry = { kind: after.kind, bytes: this.#copies.fetch(after.hash, shown), mode: after.mode };
    const stats = statsAt(path);
    if (stats?.isFile() && isReadOnly(stats)) {
      chmodSync(path, stats.mode | OWNER_MAY_WRITE);
    }
    applyChanges([{ path, before: stats && readEntry(path, shown), after: entry }], this.#cwd);
  }

  #shown(path: string): string {
    return shownPath(this.#cwd, path);
  }
}

/** The folders that were made for steps from before folders had steps of their own. */
function ownFolders(transitions: Transition[]): Transition[] {
  const folders = transitions.flatMap(({ path, ownFolder }) => foldersAbove(path, ownFolder));
  return [...new Set(folders)].map((path) => ({ path, after: { kind: "folder", hash: "" } }));
}

function outermostLink(path: string): string {
  return liesBehindLink(path) ? outermostLink(dirname(path)) : path;
}

function isReadOnly({ mode }: Stats): boolean {
  return (mode & OWNER_MAY_WRITE) === 0;
}

/** A folder that the turn closed must be open while what it holds is restored. */
function openFolder({ path }: Transition): void {
  const stats = statsAt(path);
  if (stats?.isDirectory() && (stats.mode & 0o700) !== 0o700) {
    chmodSync(path, stats.mode | 0o700);
  }
}

/** Removes what cannot simply be overwritten. */
function clear({ path, before, after }: Transition): void {
  const stats = statsAt(path);
  if (stats === undefined) {
    return;
  }
  if (stats.isDirectory()) {
    if (after?.kind !== "folder") {
      removeFolder(path);
    }
    return;
  }
  // After `ln -f`, writing to this name would change another file too.
  const isSameFile = after?.inode === undefined || isSameNode(after, stats);
  const isOthers = stats.nlink > 1 && !isSameFile;
  if (before?.kind !== after?.kind || isOthers) {
    unlinkSync(path);
  }
}

/** Only if it is empty, or holds nothing but the caches of files that have gone. */
function removeFolder(path: string): void {
  const names = readdirSync(path);
  if (names.every((name) => BY_PRODUCTS.includes(name))) {
    names.forEach((name) => rmSync(join(path, name), { recursive: true }));
  }
  rmdirSync(path);
}

function setMode({ path, after }: Transition): void {
  const stats = statsAt(path);
  if (
    after?.mode !== undefined &&
    stats?.isSymbolicLink() === false &&
    (stats.mode & 0o7777) !== after.mode
  ) {
    chmodSync(path, after.mode);
  }
}
