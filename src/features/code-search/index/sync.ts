import { setImmediate } from "node:timers/promises";
import type { Configured } from "../../../config/configured.ts";
import { Failure } from "../../../core/failure.ts";
import { plural } from "../../../core/text.ts";
import { WORKTREES_FOLDER } from "../../../core/worktree.ts";
import { outlinerFor } from "../../../platform/syntax/outliner.ts";
import { ripgrep } from "../../files/search/ripgrep.ts";
import { type Entry, makeEntry, readStamped, stampAt } from "./entry.ts";
import type { ProjectIndex, Work } from "./project-index.ts";
import type { FileRow, Store } from "./store.ts";

/** How the tree differs from the index. Paths are relative to the root. */
interface TreeDiff {
  /** New, or with other content. */
  changed: string[];
  /** The same content under a new stamp. */
  touched: FileRow[];
  deleted: string[];
  /** In the index and still on disk, but now ignored or denied. */
  withdrawn: string[];
  /** How many files the rules keep out. */
  sensitive: number;
}

export interface Tree {
  root: string;
  index: ProjectIndex;
  store: Store;
}

/** One transaction's worth. It bounds what a crash loses, and how long a cancel or another plank waits. */
const BATCH_BYTES = 500_000;
const BATCH_FILES = 200;

export class Unreadable extends Failure {}

/** When the rules close the whole project, as unreadable ones do, the index is left as it is and not emptied. */
export function requireReadable(index: ProjectIndex, root: string): void {
  if (!index.admits(root)) {
    throw new Unreadable(`The permission rules do not let plank read ${root} without asking.`);
  }
}

/** The files under `root` that nothing ignores, relative to it. No link is followed or listed. */
export async function listTree(
  { configured }: ProjectIndex,
  root: string,
  signal: AbortSignal,
): Promise<string[]> {
  const { home, settings } = configured;
  const batches: string[][] = [];
  const prefixLength = root === "/" ? 1 : root.length + 1;
  const { timedOut } = await ripgrep({
    home,
    root: { path: root, isFolder: true },
    flags: ["--files", `--glob=!**/${WORKTREES_FOLDER}`],
    // All the whole names that have come, since a match for each would cost as much as the walk.
    record: /(.*)\0/gsy,
    take: ([, names = ""]) => batches.push(names.split("\0").map((path) => path.slice(prefixLength))) > 0,
    signal,
  });
  if (timedOut) {
    throw new Failure(`Listing the files of ${root} took too long. Ignore its largest folders.`);
  }
  // Two names that are not UTF-8 may decode alike.
  const listed = [...new Set(batches.flat())];
  const most = settings["index.maxFiles"];
  if (listed.length > most) {
    const found = plural(listed.length, "file");
    throw new Failure(`${root} holds ${found}, and index.maxFiles is ${most}. Ignore some, or raise it.`);
  }
  return listed;
}

/** Costs one `lstat` a file, made while ripgrep walks the tree. Only a file with a new stamp is read. */
export async function diffTree(
  { root, index, store }: Tree,
  known: Map<string, FileRow>,
  listing: Promise<string[]> | string[],
): Promise<TreeDiff> {
  const fileBytes = index.configured.settings["index.maxFileBytes"];
  const sameLimit = store.fact("fileBytes") === String(fileBytes);
  const sameRules = store.fact("rules") === rulesStamp(index.configured);
  const suspects = new Set<FileRow>();
  for (const row of known.values()) {
    if (!sameLimit || stampAt(`${root}/${row.path}`) !== row.stamp) {
      suspects.add(row);
    }
  }
  const listed = await listing;
  const admitted = listed.filter((path) => (sameRules && known.has(path)) || index.admits(`${root}/${path}`));
  const sensitive = listed.length - admitted.length;
  const diff: TreeDiff = { changed: [], touched: [], deleted: [], withdrawn: [], sensitive };
  let stillThere = 0;
  for (const path of admitted) {
    const row = known.get(path);
    stillThere += row === undefined ? 0 : 1;
    if (row === undefined) {
      diff.changed.push(path);
    } else if (suspects.has(row)) {
      compare(diff, row, readStamped(`${root}/${path}`, fileBytes));
    }
  }
  for (const path of stillThere < known.size ? new Set(known.keys()).difference(new Set(admitted)) : []) {
    (stampAt(`${root}/${path}`) === undefined ? diff.deleted : diff.withdrawn).push(path);
  }
  return diff;
}

function compare(diff: TreeDiff, row: FileRow, { stamp, hash }: Pick<FileRow, "stamp" | "hash">): void {
  if (hash !== row.hash) {
    diff.changed.push(row.path);
  } else if (stamp !== row.stamp) {
    diff.touched.push({ ...row, stamp });
  }
}

/** Takes out what no longer belongs. It parses nothing, so it is done however stale the index is. */
export function prune({ store, index }: Tree, { touched, deleted, withdrawn }: TreeDiff): void {
  if (touched.length + deleted.length + withdrawn.length > 0) {
    store.write(() => {
      touched.forEach((row) => store.restamp(row));
      [...deleted, ...withdrawn].forEach((path) => store.remove(path));
    });
  }
  if (withdrawn.length > 0) {
    store.compact();
  }
  store.setFact("rules", rulesStamp(index.configured));
}

/** Indexes each file anew. When cancelled it keeps those that it has done. */
export async function indexFiles(tree: Tree, paths: string[], work: Work): Promise<void> {
  const { root, index, store } = tree;
  const fileBytes = index.configured.settings["index.maxFileBytes"];
  let batch: Entry[] = [];
  let bytes = 0;
  for (const [done, path] of paths.toSorted().entries()) {
    const source = readStamped(`${root}/${path}`, fileBytes);
    batch.push(await makeEntry(path, source, outlinerFor(index.configured)));
    bytes += source.content.length;
    if (bytes >= BATCH_BYTES || batch.length >= BATCH_FILES || done + 1 === paths.length) {
      replace(tree, batch);
      batch = [];
      bytes = 0;
      work.emit({
        type: "progress",
        activity: "indexing",
        done: done + 1,
        total: paths.length,
        unit: "files",
      });
      await setImmediate();
      work.signal.throwIfAborted();
    }
  }
  store.setFact("fileBytes", String(fileBytes));
}

/** Removals come first: FTS5 writes a segment each time that row ids stop rising. */
function replace({ store }: Tree, entries: Entry[]): void {
  store.write(() => {
    entries.forEach(({ path }) => store.remove(path));
    entries.forEach((entry) => store.add(entry));
  });
}

/**
 * Differs whenever `admits` may have changed its mind, so that a search need not ask about every file.
 * A rule's pattern may be relative to the folder that plank was started in.
 */
function rulesStamp({ settings, cwd }: Configured): string {
  const rules = [settings["permissions.deny"], settings["permissions.ask"]];
  return rules.flat().length > 0 ? Bun.hash(JSON.stringify([rules, cwd])).toString(36) : "none";
}
