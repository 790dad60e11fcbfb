import { mkdirSync } from "node:fs";
import { Failure, describeError } from "../../../core/failure.ts";
import { plural } from "../../../core/text.ts";
import { createDatabase, isDamage, isSound, namingFile } from "./database.ts";
import { findIndex, lockIndex, sweepIndexes } from "./folder.ts";
import { indexFolder, indexPath, isBuilt } from "./location.ts";
import type { ProjectIndex, Work } from "./project-index.ts";
import { Store } from "./store.ts";
import { indexFiles, listTree, prune, requireReadable, diffTree } from "./sync.ts";
import { dropUnused, embedMissing } from "./vectors.ts";

/** After fewer changes, merging the whole keyword index would cost more than indexing them did. */
const WORTH_COMPACTING = 100;

/** What one build did. */
export interface Built {
  /** The index was damaged or in another format, so it was started afresh. */
  replaced: boolean;
  indexed: number;
  removed: number;
  embedded: number;
}

/** Brings the index of `root` up to date, keywords first, so that it is of use before any embedding is done. */
export async function buildIndex(index: ProjectIndex, root: string, work: Work): Promise<Built> {
  const { home } = index.configured;
  requireReadable(index, root);
  const path = indexPath(home, root);
  mkdirSync(indexFolder(home), { recursive: true, mode: 0o700 });
  const existed = await findIndex(home, root, work);
  sweepIndexes(home);
  const lock = await lockIndex(path, work);
  try {
    work.emit({ type: "progress", activity: "listing files" });
    const listed = await listTree(index, root, work.signal);
    const kept =
      isBuilt(home, root) && isSound(path)
        ? await update(index, root, listed, work).catch(unlessDamaged)
        : undefined;
    if (kept !== undefined) {
      return kept;
    }
    createDatabase(path);
    return { ...(await update(index, root, listed, work)), replaced: existed };
  } catch (error) {
    throw namingFile(error, path);
  } finally {
    lock.release();
  }
}

function unlessDamaged(error: unknown): undefined {
  if (!isDamage(error)) {
    throw error;
  }
  return undefined;
}

async function update(index: ProjectIndex, root: string, listed: string[], work: Work): Promise<Built> {
  using store = new Store(indexPath(index.configured.home, root));
  const tree = { root, index, store };
  store.setFact("root", root);
  const diff = await diffTree(tree, store.files(), listed);
  prune(tree, diff);
  await indexFiles(tree, diff.changed, work);
  const removed = diff.deleted.length + diff.withdrawn.length;
  if (diff.changed.length + removed >= WORTH_COMPACTING) {
    store.compact();
  }
  return {
    replaced: false,
    indexed: diff.changed.length,
    removed,
    embedded: await embed(index, store, work),
  };
}

async function embed(index: ProjectIndex, store: Store, work: Work): Promise<number> {
  try {
    const embedder = await index.embedder();
    if (embedder === undefined) {
      return 0;
    }
    const embedded = await embedMissing(store, embedder, work);
    dropUnused(store, embedder.identity);
    return embedded;
  } catch (error) {
    if (!(error instanceof Failure) || work.signal.aborted) {
      throw error;
    }
    const ready = `Keyword search is ready, over ${plural(store.countChunks(), "chunk")}`;
    throw new Failure(`${ready}, but embedding failed: ${describeError(error)}`);
  }
}
