import { Failure, describeError } from "../../../core/failure.ts";
import { plural } from "../../../core/text.ts";
import { createDatabase, isDamage, isSound, makeIndexFolder, namingFile } from "./database.ts";
import { findIndex, sweepIndexes, lockIndex } from "./folder.ts";
import { indexPath, isBuilt } from "./location.ts";
import type { IndexParts, Work } from "./parts.ts";
import { Store } from "./store.ts";
import { indexFiles, listTree, prune, requireReadable, surveyTree } from "./survey.ts";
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
export async function buildIndex(parts: IndexParts, root: string, work: Work): Promise<Built> {
  requireReadable(parts, root);
  const path = indexPath(parts.home, root);
  makeIndexFolder(path);
  const existed = await findIndex(parts.home, root, work);
  sweepIndexes(parts.home);
  const lock = await lockIndex(path, work);
  try {
    work.progress("listing files");
    const listed = await listTree(parts, root, work.signal);
    const kept =
      isBuilt(parts.home, root) && isSound(path)
        ? await update(parts, root, listed, work).catch(unlessDamaged)
        : undefined;
    if (kept !== undefined) {
      return kept;
    }
    createDatabase(path);
    return { ...(await update(parts, root, listed, work)), replaced: existed };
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

async function update(parts: IndexParts, root: string, listed: string[], work: Work): Promise<Built> {
  using store = new Store(indexPath(parts.home, root));
  const tree = { root, parts, store };
  store.setFact("root", root);
  const survey = await surveyTree(tree, store.files(), listed);
  prune(tree, survey);
  await indexFiles(tree, survey.changed, work);
  const removed = survey.deleted.length + survey.withdrawn.length;
  if (survey.changed.length + removed >= WORTH_COMPACTING) {
    store.compact();
  }
  return {
    replaced: false,
    indexed: survey.changed.length,
    removed,
    embedded: await embed(parts, store, work),
  };
}

async function embed(parts: IndexParts, store: Store, work: Work): Promise<number> {
  try {
    const embedder = await parts.embedder();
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
