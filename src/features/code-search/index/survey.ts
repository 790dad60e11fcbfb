import { setImmediate as breathe } from "node:timers/promises";
import { Failure } from "../../../core/failure.ts";
import { plural } from "../../../core/text.ts";
import { type Entry, makeEntry } from "./entry.ts";
import type { IndexParts, Work } from "./parts.ts";
import { readSource, stampAt } from "./source.ts";
import type { FileRow, Store } from "./store.ts";

/** How the tree differs from the index. Paths are relative to the root. */
export interface Survey {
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
  parts: IndexParts;
  store: Store;
}

/** One transaction's worth. It bounds what a crash loses, and how long a cancel or another plank waits. */
const BATCH_BYTES = 500_000;
const BATCH_FILES = 200;

export class Unreadable extends Failure {}

/** When the rules close the whole project, as unreadable ones do, the index is left as it is and not emptied. */
export function requireReadable(parts: IndexParts, root: string): void {
  if (!parts.admits(root)) {
    throw new Unreadable(`The permission rules do not let plank read ${root} without asking.`);
  }
}

export async function listTree(parts: IndexParts, root: string, signal: AbortSignal): Promise<string[]> {
  const listed = await parts.listFiles(root, signal);
  const most = parts.limits().files;
  if (listed.length > most) {
    const found = plural(listed.length, "file");
    throw new Failure(`${root} holds ${found}, and index.maxFiles is ${most}. Ignore some, or raise it.`);
  }
  return listed;
}

/** Costs one `lstat` a file, made while ripgrep walks the tree. Only a file with a new stamp is read. */
export async function surveyTree(
  { root, parts, store }: Tree,
  known: Map<string, FileRow>,
  listing: Promise<string[]> | string[],
): Promise<Survey> {
  const { fileBytes } = parts.limits();
  const sameLimit = store.fact("fileBytes") === String(fileBytes);
  const sameRules = store.fact("rules") === parts.rules();
  const suspects = new Set<FileRow>();
  for (const row of known.values()) {
    if (!sameLimit || stampAt(`${root}/${row.path}`) !== row.stamp) {
      suspects.add(row);
    }
  }
  const listed = await listing;
  const admitted = listed.filter((path) => (sameRules && known.has(path)) || parts.admits(`${root}/${path}`));
  const sensitive = listed.length - admitted.length;
  const survey: Survey = { changed: [], touched: [], deleted: [], withdrawn: [], sensitive };
  let stillThere = 0;
  for (const path of admitted) {
    const row = known.get(path);
    stillThere += row === undefined ? 0 : 1;
    if (row === undefined) {
      survey.changed.push(path);
    } else if (suspects.has(row)) {
      compare(survey, row, readSource(`${root}/${path}`, fileBytes));
    }
  }
  for (const path of stillThere < known.size ? new Set(known.keys()).difference(new Set(admitted)) : []) {
    (stampAt(`${root}/${path}`) === undefined ? survey.deleted : survey.withdrawn).push(path);
  }
  return survey;
}

function compare(survey: Survey, row: FileRow, { stamp, hash }: Pick<FileRow, "stamp" | "hash">): void {
  if (hash !== row.hash) {
    survey.changed.push(row.path);
  } else if (stamp !== row.stamp) {
    survey.touched.push({ ...row, stamp });
  }
}

/** Takes out what no longer belongs. It parses nothing, so it is done however stale the index is. */
export function prune({ store, parts }: Tree, { touched, deleted, withdrawn }: Survey): void {
  if (touched.length + deleted.length + withdrawn.length > 0) {
    store.write(() => {
      touched.forEach((row) => store.restamp(row));
      [...deleted, ...withdrawn].forEach((path) => store.remove(path));
    });
  }
  if (withdrawn.length > 0) {
    store.compact();
  }
  store.setFact("rules", parts.rules());
}

/** Indexes each file anew. When cancelled it keeps those that it has done. */
export async function indexFiles(tree: Tree, paths: string[], work: Work): Promise<void> {
  const { root, parts, store } = tree;
  const { fileBytes } = parts.limits();
  let batch: Entry[] = [];
  let bytes = 0;
  for (const [index, path] of paths.toSorted().entries()) {
    const source = readSource(`${root}/${path}`, fileBytes);
    batch.push(await makeEntry(path, source, parts.outline));
    bytes += source.content.length;
    if (bytes >= BATCH_BYTES || batch.length >= BATCH_FILES || index + 1 === paths.length) {
      replace(tree, batch);
      batch = [];
      bytes = 0;
      work.progress("indexing", { done: index + 1, total: paths.length, unit: "files" });
      await breathe();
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
