// How indexes come and go without a command: a worktree's is copied, and those of no more use are removed.
import { existsSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { dirname } from "node:path";
import { Database } from "bun:sqlite";
import { inMainCheckout, worktreeAt } from "../../../core/worktree.ts";
import { type CacheEntry, evict, markUsed } from "../../../platform/disk-cache.ts";
import { type Lock, lockHolder, tryLock, waitForLock } from "../../../platform/lock.ts";
import { type Work, indexFolder, indexPath, isBuilt } from "./project-index.ts";
import { OtherFormat, Store, isDamage, openDatabase, removeDatabase } from "./store.ts";

const INDEX_OR_LOCK = /^[\da-f]+\.sqlite(?:\.lock)?$/;
const UNUSED_MS = 90 * 24 * 60 * 60 * 1000;

/** Whether the tree has an index, which then counts as used. A worktree starts from that of its main checkout. */
export async function findIndex(home: string, root: string, work: Work): Promise<boolean> {
  const path = indexPath(home, root);
  const main = inMainCheckout(root);
  if (!isBuilt(home, root) && isBuilt(home, main)) {
    touch(indexPath(home, main));
    sweepIndexes(home);
    const lock = await lockIndex(path, work);
    try {
      copyIndex(indexPath(home, main), path, root);
    } finally {
      lock.release();
    }
  }
  touch(path);
  return isBuilt(home, root);
}

function touch(path: string): void {
  try {
    markUsed(path);
  } catch {
    // It is missing, or whoever opens it next will say what is wrong.
  }
}

export function lockIndex(path: string, { signal, emit }: Work): Promise<Lock> {
  return waitForLock(`${path}.lock`, signal, () => {
    const holder = lockHolder(`${path}.lock`) ?? "unknown";
    emit({ type: "progress", activity: `waiting for process ${holder}, which is building this index` });
  });
}

/** Every file of the copy is then judged and hashed anew, so it holds nothing that the worktree does not. */
function copyIndex(from: string, path: string, root: string): void {
  const partial = `${path}.partial`;
  if (existsSync(path)) {
    return;
  }
  try {
    removeDatabase(partial);
    writeFileSync(partial, "", { mode: 0o600 });
    using source = openDatabase(from);
    source.run("VACUUM INTO ?", [partial]);
    adopt(partial, root);
    removeDatabase(path);
    renameSync(partial, path);
  } catch (error) {
    // The worktree can still have a build of its own.
    if (!isDamage(error) && !(error instanceof OtherFormat)) {
      throw error;
    }
  } finally {
    removeDatabase(partial);
  }
}

function adopt(path: string, root: string): void {
  using store = new Store(path);
  store.write(() => {
    store.setFact("root", root);
    store.setFact("rules", "not judged");
  });
  store.database.run("PRAGMA journal_mode = WAL");
}

/** It runs whenever an index may be added, so they cannot pile up. */
export function sweepIndexes(home: string): void {
  evict(indexFolder(home), { ours: INDEX_OR_LOCK, isStale: isAbandoned, remove: removeUnlessLocked });
}

function removeUnlessLocked(file: string): void {
  const path = file.replace(/\.lock$/, "");
  let lock: Lock | undefined;
  try {
    lock = tryLock(`${path}.lock`);
    if (lock !== undefined) {
      removeDatabase(path);
      removeDatabase(`${path}.partial`);
      rmSync(`${path}.lock`);
    }
  } catch {
    // A fault in another tree's index is for that tree to report.
  } finally {
    lock?.release();
  }
}

/** A lock counts only where a build left no index beside it. */
function isAbandoned({ path, unusedMs }: CacheEntry): boolean {
  return path.endsWith(".lock")
    ? unusedMs > UNUSED_MS && !existsSync(path.replace(/\.lock$/, ""))
    : unusedMs > UNUSED_MS || isDeleted(treeOf(path));
}

/** Any format will do, and an index that is busy is not waited for. */
function treeOf(path: string): string | undefined {
  try {
    using database = new Database(path, { readwrite: true });
    return database.query<{ value: string }, []>("SELECT value FROM facts WHERE name = 'root'").get()?.value;
  } catch {
    return undefined;
  }
}

/** When the folder that held a tree is missing too, its disk may only be unplugged. */
function isDeleted(root: string | undefined): boolean {
  return root !== undefined && !existsSync(root) && existsSync(worktreeAt(root)?.root ?? dirname(root));
}
