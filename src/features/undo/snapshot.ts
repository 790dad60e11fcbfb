// The versions of everything in one working tree, with a copy of each file, kept up to date by a stat cache.
import { type Stats, readdirSync } from "node:fs";
import { dirname } from "node:path";
import { orUndefined } from "../../core/failure.ts";
import { oneAtATime } from "../../core/waiting.ts";
import { hashOf } from "../../platform/files/entry.ts";
import { textOrEmpty, writeAtomically } from "../../platform/paths.ts";
import type { Copies } from "./copies.ts";
import { type Transition, type Version, byPath, isReplacedFolder, sameVersion } from "./history.ts";
import { findRemains } from "./moves.ts";
import { lastingStamp } from "./stamp.ts";
import { Sweeper } from "./sweep.ts";
import { WHY, capture, hasCopy, isUsualOmission } from "./version.ts";
import {
  type UnreadEntry,
  type TreeEntry,
  type Scope,
  type Tree,
  Walk,
  pause,
  rewrittenOnly,
} from "./walk.ts";

const WORK_BETWEEN_PAUSES_MS = 10;
/** Up to this many names are written out for each command. Beyond it, a new listing is cheaper. */
const MOST_UNLISTED = 200;

/** A tree as it is stored: a listing among the copies, and the names that differ from it. */
interface StoredTree {
  listing?: string;
  versions: [path: string, version: Version | null][];
}

export class Snapshot {
  tree: Tree = new Map();
  /** The tree is past the limits, so only files that were held before are followed. */
  tooLarge = false;
  /** What the latest `take` cost: names looked at, and files read. */
  work = { looked: 0, read: 0 };
  readonly #scope: Scope;
  readonly #copies: Copies;
  readonly #ignored = new Set<string>();
  readonly #inTurn = oneAtATime();
  readonly #sweeper: Sweeper;
  /** Whether the tree knows what is in each of its folders. */
  #walked = false;
  #listed: { hash: string; tree: Tree } | undefined;
  /** Of the copies, when those of this tree were last known to be there. */
  #generation: string | undefined;

  constructor(scope: Scope, copies: Copies) {
    this.#scope = scope;
    this.#copies = copies;
    this.#sweeper = new Sweeper(scope.signal);
  }

  get root(): string {
    return this.#scope.root;
  }

  /** Whether no copy can have been pruned since the latest `take`. */
  get intact(): boolean {
    return this.#generation === this.#copies.generation();
  }

  /** Whether `folder` is one that it leaves out, or lies in one. */
  leavesOut(folder: string): boolean {
    return unheldFolderAbove(`${folder}/name`, this.tree) !== undefined;
  }

  /** Brings the tree up to date, and returns how it differs from the last one, or from `earlier`. */
  take(earlier?: Tree): Promise<Transition[]> {
    return this.#inTurn(async () => {
      if (earlier !== undefined) {
        this.tree = earlier;
        this.#generation = undefined;
        this.#walked = false;
      } else if (this.#generation === undefined) {
        this.#loadListing();
      }
      this.#checkCopies();
      return this.#update().finally(() => this.#copies.count());
    });
  }

  /** Takes note of a change that is on record already. */
  assume(path: string, version: Version | undefined): void {
    // A folder's list of names no longer tells whether one has come or gone.
    this.#walked = false;
    if (version === undefined) {
      this.tree.delete(path);
    } else {
      this.tree.set(path, { version });
    }
  }

  /** The listing also serves the next plank in this tree as its stat cache. */
  store(): StoredTree {
    const listed: Tree = this.#listed?.tree ?? new Map();
    const versions: StoredTree["versions"] = [];
    this.tree.forEach((held, path) => {
      const was = listed.get(path);
      if (was !== held && (held.stamp !== undefined || !sameVersion(was?.version, held.version))) {
        versions.push([path, held.version]);
      }
    });
    listed.forEach((_, path) => this.tree.has(path) || versions.push([path, null]));
    if (versions.length > MOST_UNLISTED && this.#saveListing()) {
      versions.length = 0;
    }
    return { listing: this.#listed?.hash, versions };
  }

  get #pointerPath(): string {
    return this.#copies.pathOf(`tree-${hashOf(Buffer.from(this.root))}`);
  }

  #saveListing(): boolean {
    const rows = [...this.tree].map(([path, { version, stamp, size }]) => [path, { version, stamp, size }]);
    const { hash, kept } = this.#copies.keep(Buffer.from(JSON.stringify(rows)));
    if (kept) {
      this.#listed = { hash, tree: new Map(this.tree) };
      orUndefined(() => writeAtomically(this.#pointerPath, hash));
    }
    return kept;
  }

  #loadListing(): void {
    const hash = textOrEmpty(this.#pointerPath);
    const tree = readListing(hash, this.#copies);
    if (tree !== undefined) {
      this.#listed = { hash, tree };
      this.tree = new Map(tree);
    }
  }

  /** A file whose copy has been pruned is read again. */
  #checkCopies(): void {
    const generation = this.#copies.generation();
    if (generation === this.#generation && generation !== "") {
      return;
    }
    this.#generation = generation;
    const there = new Set(this.tree.size > 0 ? orUndefined(() => readdirSync(this.#copies.folder)) : []);
    for (const [path, { version, size }] of this.tree) {
      if (hasCopy(version) && !there.has(version.hash)) {
        this.tree.set(path, { version, size });
      }
    }
    this.#listed = there.has(this.#listed?.hash ?? "") ? this.#listed : undefined;
  }

  async #update(): Promise<Transition[]> {
    const last = this.tree;
    const stale = this.#walked ? await this.#sweeper.stale(last) : undefined;
    this.work = { looked: stale ? last.size : 0, read: 0 };
    const began = Date.now();
    const rewritten =
      stale && stale.size <= MOST_UNLISTED ? rewrittenOnly(this.root, last, stale) : undefined;
    if (rewritten !== undefined) {
      const read = await this.#read(new Map(), rewritten, began);
      const changes = [...read].map(([path, { version }]) => ({
        path,
        before: last.get(path)?.version,
        after: version,
      }));
      read.forEach((held, path) => last.set(path, held));
      return changes.filter(({ before, after }) => !sameVersion(before, after)).sort(byPath);
    }
    const { tree, fresh } = await this.#walk(stale);
    this.tree = await this.#read(tree, fresh, began);
    this.#walked = true;
    return differences(last, this.tree);
  }

  async #walk(stale: Set<string> | undefined): Promise<Walk> {
    const start = (asksGit: boolean) => new Walk(this.#scope, this.tree, this.#ignored, asksGit);
    for (const asksGit of this.tooLarge ? [] : [false, true]) {
      const walk = start(asksGit);
      const outcome = await walk.descend(asksGit ? undefined : stale);
      this.work.looked += walk.looked;
      if (outcome === "whole") {
        walk.addKnown();
        return walk;
      }
      if (outcome === "too large") {
        break;
      }
    }
    this.tooLarge = true;
    const walk = start(false);
    walk.addKnown();
    return walk;
  }

  /** Adds `fresh` to `tree`. None of its stats is older than `began`. */
  async #read(tree: Tree, fresh: Map<string, UnreadEntry>, began: number): Promise<Tree> {
    let paused = performance.now();
    for (const [path, { stats, children }] of fresh) {
      const { version, kept } = capture(path, stats, this.#copies);
      const stamp = kept ? lastingStamp(stats, began) : undefined;
      tree.set(path, {
        version: orOnlyClosed(version, stats, this.tree.get(path)),
        stamp,
        size: stats.size,
        children,
      });
      this.work.read += stats.isFile() ? 1 : 0;
      if (performance.now() - paused > WORK_BETWEEN_PAUSES_MS) {
        await pause(this.#scope.signal);
        paused = performance.now();
      }
    }
    return tree;
  }
}

/** After `chmod 000` a file cannot be read, but its size and time tell that it holds what it did. */
function orOnlyClosed(version: Version, stats: Stats, last: TreeEntry | undefined): Version {
  const { ino, size, mtimeMs } = last?.stamp ?? {};
  const isSame = stats.ino === ino && stats.size === size && stats.mtimeMs === mtimeMs;
  return version.why === WHY.unreadable && isSame && last?.version.kind === "file"
    ? { ...last.version, mode: stats.mode & 0o7777 }
    : version;
}

/** Its hash vouches that plank wrote it. */
function readListing(hash: string, copies: Copies): Tree | undefined {
  return orUndefined(() => new Map<string, TreeEntry>(JSON.parse(copies.fetch(hash, "").toString())));
}

/** Undefined if the listing is gone. */
export function loadTree({ listing, versions }: StoredTree, copies: Copies): Tree | undefined {
  const tree: Tree | undefined = listing === undefined ? new Map() : readListing(listing, copies);
  for (const [path, version] of versions) {
    if (version === null) {
      tree?.delete(path);
    } else {
      tree?.set(path, { version });
    }
  }
  return tree;
}

/** In the order of their paths. */
function differences(last: Tree, next: Tree): Transition[] {
  const found: Transition[] = [];
  next.forEach(({ version: after }, path) => {
    const before = last.get(path)?.version;
    if (before !== after && !sameVersion(before, after)) {
      found.push({ path, before, after });
    }
  });
  last.forEach(({ version: before }, path) => next.has(path) || found.push({ path, before }));
  const remains = findRemains(found.filter(({ before }) => before?.why !== WHY.cache));
  const moved = new Set(remains.flatMap(({ path, at }) => [path, at]));
  return found.filter((each) => moved.has(each.path) || counts(each, last, next)).sort(byPath);
}

/** A name may come into view or leave it with no change on disk, and some changes are not worth a word. */
function counts({ path, before, after }: Transition, last: Tree, next: Tree): boolean {
  const [hidden, hiddenNow] = [unheldFolderAbove(path, last), unheldFolderAbove(path, next)];
  if (before === undefined) {
    // To take the configuration out of a new repository would only break it.
    const wasThere = hidden === hiddenNow;
    return wasThere && !isUsualOmission(after?.why) && after?.why !== WHY.special;
  }
  if (before.kind === "unheld") {
    // Many a build or install makes its folder anew.
    const isRebuilt = isReplacedFolder(before, after) && before.why !== WHY.repository;
    return before.why !== WHY.cache && before.why !== WHY.special && !isRebuilt;
  }
  const wentWithRepository =
    last.get(hidden ?? "")?.version.why === WHY.repository && hiddenNow === undefined;
  return !wentWithRepository && !(before.kind === "folder" && after?.kind === "unheld" && after.hash === "");
}

function unheldFolderAbove(path: string, tree: Tree): string | undefined {
  for (let folder = dirname(path); folder !== "/"; folder = dirname(folder)) {
    const version = tree.get(folder)?.version;
    if (version?.kind === "unheld" && version.hash === "") {
      return folder;
    }
  }
  return undefined;
}
