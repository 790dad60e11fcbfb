// Finds what a snapshot should hold, and which of that has changed, by reading nothing but stats.
import { type Stats, lstatSync, readdirSync } from "node:fs";
import { basename, join } from "node:path";
import { errorCode, orUndefined } from "../../core/failure.ts";
import type { Sandbox } from "../../core/sandbox.ts";
import { isWithin } from "../../core/within.ts";
import { WORKTREES_FOLDER } from "../../core/worktree.ts";
import { MOST_FILE_BYTES } from "../../platform/files/entry.ts";
import { SMALL, ignoredEntries, isTooLargeIfIgnored } from "../../platform/files/ignored.ts";
import { findGitDirectories } from "../../platform/git-directories.ts";
import { runGit } from "../../platform/git.ts";
import { listFolder } from "../../platform/paths.ts";
import type { Version } from "./history.ts";
import { type Stamp, isAsStamped } from "./stamp.ts";
import { WHY, isSameNode, statsAt, unheld } from "./version.ts";

const PACKAGES = ["node_modules", ".venv"];
/** Merely running the tests makes or changes these. */
export const BY_PRODUCTS = ["__pycache__", ".tox", ".pytest_cache", ".mypy_cache", ".ruff_cache"];
/** Tools can make these again. */
const CACHES = new Set([...PACKAGES, ...BY_PRODUCTS]);
const NAMES_BETWEEN_PAUSES = 2000;

export interface TreeEntry {
  version: Version;
  /** Left out if the name could change again and keep this stamp, so that it must be read once more. */
  stamp?: Stamp;
  size?: number;
  /** The paths in a folder, which stay the same while its stamp does. */
  children?: string[];
}

export type Tree = Map<string, TreeEntry>;

/** A name that has to be read. */
export interface UnreadEntry {
  stats: Stats;
  children?: string[];
}

export interface Scope {
  root: string;
  /** plank's own folder, which may lie inside the root. */
  home: string;
  mostFiles: number;
  mostBytes: number;
  sandbox?: Sandbox;
  signal: AbortSignal;
}

/** Files that decide what runs later, which are held wherever they lie and whatever ignores them. */
export function sensitivePaths(root: string): string[] {
  const git = findGitDirectories(root);
  const ofGit = git ? [`${git.common}/config`, `${git.own}/config.worktree`, `${git.common}/hooks`] : [];
  return [...ofGit, join(root, ".plank/settings.json"), join(root, ".plank/hooks.json")];
}

/**
 * One pass over the tree. Small things are held whether git ignores them or not, so git is asked only once a
 * pass has met more that is new than is small. That pass ends as "unsure", and the next one `asksGit`.
 */
export class Walk {
  /** What is as it was, and what cannot be held. */
  readonly tree: Tree = new Map();
  /** What has to be read. */
  readonly fresh = new Map<string, UnreadEntry>();
  /** How many names it has looked at. */
  looked = 0;
  readonly #scope: Scope;
  readonly #last: Tree;
  readonly #ignored: Set<string>;
  readonly #asksGit: boolean;
  readonly #skipped: string[];
  readonly #repositories: string[] = [];
  readonly #new = { files: 0, bytes: 0 };
  #bytes = 0;
  #unsure = false;

  /** With `asksGit`, it fills `ignored` afresh. */
  constructor(scope: Scope, last: Tree, ignored: Set<string>, asksGit: boolean) {
    this.#scope = scope;
    this.#last = last;
    this.#ignored = ignored;
    this.#asksGit = asksGit;
    this.#skipped = [scope.home, join(scope.root, WORKTREES_FOLDER)];
  }

  /** If it is known which names are `stale`, it does not look at the others again. */
  async descend(stale?: Set<string>): Promise<"whole" | "unsure" | "too large"> {
    const { root, mostFiles, mostBytes, signal } = this.#scope;
    if (this.#asksGit) {
      this.#ignored.clear();
      await this.#askGit(root);
    }
    const paths = [root];
    for (const path of paths) {
      this.looked += 1;
      const known = stale?.has(path) === false ? this.#last.get(path) : undefined;
      const isKnown =
        known !== undefined && (known.version.kind !== "folder" || known.children !== undefined);
      const children = isKnown ? this.#keep(path, known) : this.#visit(path);
      if (children !== undefined) {
        if (this.#asksGit && path !== root && children.includes(`${path}/.git`)) {
          await this.#askGit(path);
        }
        children.forEach((child) => paths.push(child));
      }
      if (this.#unsure && !this.#asksGit) {
        return "unsure";
      }
      if (this.looked > mostFiles || this.#bytes > mostBytes) {
        return this.#asksGit || mostFiles === 0 ? "too large" : "unsure";
      }
      if (this.looked % NAMES_BETWEEN_PAUSES === 0) {
        await pause(signal);
      }
    }
    return "whole";
  }

  /** Adds the sensitive files, and those that were held before. A file stays held when its folder grows large. */
  addKnown(): void {
    const { root } = this.#scope;
    const git = findGitDirectories(root);
    if (git !== undefined) {
      this.tree.set(git.common, { version: unheld(WHY.repository, statsAt(git.common)) });
    }
    const sensitive = sensitivePaths(root).flatMap((path) => [path, ...hooksIn(path)]);
    for (const path of sensitive) {
      this.#addIfThere(path);
    }
    for (const [path, { version }] of this.#last) {
      if (version.kind !== "unheld") {
        this.#addIfThere(path);
      }
    }
  }

  #addIfThere(path: string): void {
    if (this.tree.has(path) || this.fresh.has(path) || isWithin(this.#scope.home, path)) {
      return;
    }
    const stats = statsAt(path);
    const last = this.#last.get(path);
    if (stats !== undefined) {
      this.#add(path, stats, last);
    } else if (last !== undefined && this.#lstat(path) === "closed") {
      this.tree.set(path, last);
    }
  }

  #keep(path: string, known: TreeEntry): string[] | undefined {
    this.tree.set(path, known);
    this.#bytes += known.version.kind === "file" ? (known.size ?? 0) : 0;
    return known.children;
  }

  /** Returns the paths in a folder that is to be walked. */
  #visit(path: string): string[] | undefined {
    const stats = this.#lstat(path);
    if (stats === undefined && path.includes("\uFFFD")) {
      this.tree.set(path, { version: unheld(WHY.name) });
    }
    if (stats === undefined || stats === "closed" || (stats.isDirectory() && this.#skipped.includes(path))) {
      return undefined;
    }
    const last = this.#last.get(path);
    const why = this.#reasonToLeaveOut(path, stats, last);
    if (why !== undefined) {
      this.tree.set(path, { version: unheld(why, stats) });
      return undefined;
    }
    this.#bytes += stats.isFile() ? stats.size : 0;
    if (!stats.isDirectory()) {
      this.#add(path, stats, last);
      return undefined;
    }
    const known = isAsStamped(stats, last?.stamp) ? last?.children : undefined;
    const children = known ?? childrenOf(path);
    if (children === undefined) {
      this.#add(path, stats, last);
    } else if (last !== undefined && isAsStamped(stats, last.stamp)) {
      this.tree.set(path, Object.assign(last, { children }));
    } else {
      this.#add(path, stats, last, children);
    }
    return children;
  }

  #add(path: string, stats: Stats, last: TreeEntry | undefined, children?: string[]): void {
    if (last !== undefined && isAsStamped(stats, last.stamp)) {
      this.tree.set(path, last);
      return;
    }
    this.fresh.set(path, { stats, children });
    this.#new.files += last === undefined ? 1 : 0;
    this.#new.bytes += stats.isFile() ? Math.max(0, stats.size - (last?.size ?? 0)) : 0;
    this.#unsure ||= this.#new.files > SMALL.files || this.#new.bytes > SMALL.bytes;
    this.#unsure ||= this.#ignored.size > 0 && path.endsWith("/.gitignore");
  }

  #reasonToLeaveOut(path: string, stats: Stats, last: TreeEntry | undefined): string | undefined {
    const name = stats.isDirectory() ? basename(path) : "";
    if (name === ".git") {
      return WHY.repository;
    }
    if (CACHES.has(name) && path !== this.#scope.root && this.#isUntracked(path, last)) {
      return PACKAGES.includes(name) ? WHY.packages : WHY.cache;
    }
    if (this.#ignored.has(path) && isTooLargeIfIgnored(path)) {
      return WHY.ignored;
    }
    if (stats.size > MOST_FILE_BYTES) {
      this.#unsure ||= last?.version.why !== WHY.huge;
      return WHY.huge;
    }
    return undefined;
  }

  #isUntracked(cache: string, last: TreeEntry | undefined): boolean {
    if (this.#asksGit) {
      return this.#ignored.has(cache) || !this.#repositories.some((folder) => isWithin(folder, cache));
    }
    this.#unsure ||= last === undefined;
    return last?.version.kind === "unheld";
  }

  #lstat(path: string): Stats | "closed" | undefined {
    try {
      return lstatSync(path, { throwIfNoEntry: false });
    } catch (error) {
      return errorCode(error) === "EACCES" ? "closed" : undefined;
    }
  }

  async #askGit(folder: string): Promise<void> {
    const { sandbox, signal } = this.#scope;
    if (findGitDirectories(folder) === undefined) {
      return;
    }
    const flags = ["-z", "--others", "--ignored", "--directory", "--exclude-standard"];
    const caches = [...CACHES].map((name) => `--exclude=${name}/`);
    const listing = await runGit(folder, ["ls-files", ...flags, ...caches], { sandbox, signal }).catch(
      () => undefined,
    );
    if (listing?.status !== 0) {
      return;
    }
    this.#repositories.push(folder);
    const names = listing.stdout.split("\0").filter(Boolean);
    const paths = names.map((name) => `${folder}/${name.replace(/\/$/, "")}`);
    ignoredEntries(paths).forEach((path) => this.#ignored.add(path));
  }
}

function childrenOf(folder: string): string[] | undefined {
  return orUndefined(() => readdirSync(folder).map((name) => `${folder}/${name}`));
}

/** What to read if the `stale` names were only rewritten. Undefined if the tree may have another shape, which takes a walk. */
export function rewrittenOnly(
  root: string,
  tree: Tree,
  stale: Set<string>,
): Map<string, UnreadEntry> | undefined {
  const fresh = new Map<string, UnreadEntry>();
  for (const path of stale) {
    const [held, stats] = [tree.get(path), statsAt(path)];
    if (held === undefined || stats === undefined || !keepsShape(path, held, stats)) {
      return undefined;
    }
    if (held.version.kind !== "unheld") {
      fresh.set(path, { stats, children: held.children });
    }
  }
  const git = findGitDirectories(root);
  const hasNew = sensitivePaths(root).some((path) => !tree.has(path) && statsAt(path) !== undefined);
  return hasNew || (git !== undefined && !tree.has(git.common)) ? undefined : fresh;
}

function keepsShape(path: string, { version, size = 0, children }: TreeEntry, stats: Stats): boolean {
  if (version.why !== undefined) {
    const isSame = version.inode === undefined || isSameNode(version, stats);
    const isStill =
      isSame && version.hash === unheld(version.why, stats).hash && version.why !== WHY.unreadable;
    const isSameKind = stats.isFile() || (stats.isDirectory() && version.why !== WHY.special);
    return isStill && isSameKind && (version.why !== WHY.ignored || isTooLargeIfIgnored(path));
  }
  if (version.kind === "folder") {
    return stats.isDirectory() && children !== undefined && Bun.deepEquals(children, childrenOf(path));
  }
  return stats.isFile() && stats.size - size <= SMALL.bytes && !path.endsWith("/.gitignore");
}

function hooksIn(path: string): string[] {
  const names = path.endsWith("/hooks") ? listFolder(path, true) : [];
  return names.filter((name) => !name.endsWith(".sample")).map((name) => `${path}/${name}`);
}

/** Lets the model's reply and the user's keys through. */
export async function pause(signal: AbortSignal): Promise<void> {
  await new Promise((resolve) => setImmediate(resolve));
  signal.throwIfAborted();
}
