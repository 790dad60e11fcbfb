import { setImmediate as breathe } from "node:timers/promises";
import { type Entry, makeEntry } from "./entry.ts";
import type { Work } from "./parts.ts";
import { readSource } from "./source.ts";
import type { Survey, Tree } from "./survey.ts";

/** One transaction's worth. It bounds what a crash loses, and how long a cancel or another plank waits. */
const BATCH_BYTES = 500_000;
const BATCH_FILES = 200;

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
