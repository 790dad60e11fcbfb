import { mkdirSync, statSync } from "node:fs";
import { Failure, UsageError, describeError } from "../../../core/failure.ts";
import { formatBytes, plural } from "../../../core/text.ts";
import { findIndex, lockIndex, sweepIndexes } from "./folder.ts";
import {
  type Answer,
  type ProjectIndex,
  type Work,
  indexFolder,
  indexPath,
  isBuilt,
  treeAt,
} from "./project-index.ts";
import { dropUnused, embedMissing, unembedded } from "./ranking.ts";
import { type Room, describeAnswer } from "./report.ts";
import { NOT_BUILT, Store, createDatabase, describeFault, isDamage, isSound, namingFile } from "./store.ts";
import { type Tree, diffTree, indexFiles, listTree, prune, requireReadable } from "./sync.ts";

interface Contents {
  files: number;
  chunks: number;
  /** New or changed since they were indexed. */
  outdated: number;
  /** How many files were left out, by the reason. */
  skipped: Record<string, number>;
  embeddings: { model: string; missing: number } | { fault: string } | null;
  location: string;
  bytes: number;
}

interface Status extends Pick<Answer, "status" | "notes"> {
  root: string;
  contents?: Contents;
}

/** What `/index` and `plank index` report, as text and as data. */
export interface Outcome {
  ok: boolean;
  text: string;
  data: object;
}

/** For a person, who wants a glance at each result. */
const SCREEN: Room = { tokens: 1500, bytes: 4500 };
const CANCELLED = "Cancelled. What was indexed is kept, and the next build goes on from it.";

export async function runIndex(
  index: ProjectIndex,
  folder: string,
  argument: string,
  signal: AbortSignal,
): Promise<Outcome> {
  const { settings, emit } = index.configured;
  if (!settings["index.enabled"]) {
    throw new Failure("The project index is turned off: index.enabled is false.");
  }
  const root = treeAt(folder);
  const work = { signal, emit };
  const [, action = "", text = ""] = /^(\S*)\s*(.*)$/s.exec(argument.trim()) ?? [];
  if (action === "query" && text !== "") {
    const answer = await index.search(root, { text }, work);
    return { ok: answer.ranking !== undefined, text: describeAnswer(answer, text, SCREEN), data: answer };
  }
  if (text !== "" || !["build", "status", ""].includes(action)) {
    throw new UsageError("index takes build, status, or query and the text to look for.");
  }
  try {
    const built = action === "build" ? await buildIndex(index, root, work) : undefined;
    const status = await readStatus(index, root, work);
    return {
      ok: status.status !== "error" && status.status !== "unavailable",
      text: [...(built ? [describeBuilt(built)] : []), describeStatus(status)].join("\n"),
      data: { ...status, built },
    };
  } catch (error) {
    if (signal.aborted && action === "build") {
      emit({ type: "notice", text: CANCELLED });
    }
    throw error;
  }
}

async function readStatus(index: ProjectIndex, root: string, work: Work): Promise<Status> {
  const { home } = index.configured;
  try {
    if (!(await findIndex(home, root, work))) {
      return { status: NOT_BUILT.status, notes: NOT_BUILT.notes, root };
    }
    requireReadable(index, root);
    using store = new Store(indexPath(home, root));
    const contents = await readContents({ root, index, store }, work.signal);
    return { status: contents.outdated > 0 ? "stale" : "ok", notes: [], root, contents };
  } catch (error) {
    work.signal.throwIfAborted();
    const { status, notes } = describeFault(error, indexPath(home, root));
    return { status, notes, root };
  }
}

async function readContents(tree: Tree, signal: AbortSignal): Promise<Contents> {
  const { root, index, store } = tree;
  const diff = await diffTree(tree, store.files(), listTree(index, root, signal));
  prune(tree, diff);
  const { indexed = [], ...left } = Object.groupBy(store.files().values(), (row) => row.skipped ?? "indexed");
  const counts = Object.entries(left).map(([reason, rows]) => [reason, rows.length] as const);
  const location = indexPath(index.configured.home, root);
  return {
    files: indexed.length,
    chunks: store.countChunks(),
    outdated: diff.changed.length,
    skipped: { ...Object.fromEntries(counts), ...(diff.sensitive > 0 && { sensitive: diff.sensitive }) },
    embeddings: await readEmbeddings(tree),
    location,
    bytes: statSync(location).size,
  };
}

async function readEmbeddings({ index, store }: Tree): Promise<Contents["embeddings"]> {
  const embedder = await index.embedder().catch(describeError);
  if (typeof embedder === "string") {
    return { fault: embedder };
  }
  return embedder ? { model: embedder.name, missing: unembedded(store, embedder.identity).length } : null;
}

function describeStatus({ status, notes, root, contents }: Status): string {
  const details = contents === undefined ? [] : describeContents(contents);
  return [`status: ${status}`, ...notes, `project: ${root}`, ...details].join("\n");
}

function describeContents(contents: Contents): string[] {
  const { files, chunks, outdated, skipped, embeddings, location, bytes } = contents;
  const reasons = Object.entries(skipped).map(([reason, count]) => `${count} ${reason}`);
  return [
    `indexed: ${plural(files, "file")} in ${plural(chunks, "chunk")}`,
    ...(outdated > 0 ? [`new or changed since: ${plural(outdated, "file")}`] : []),
    `skipped: ${reasons.sort().join(", ") || "none"}`,
    `embeddings: ${describeEmbeddings(embeddings)}`,
    `kept in: ${location} (${formatBytes(bytes)})`,
  ];
}

function describeEmbeddings(embeddings: Contents["embeddings"]): string {
  if (embeddings === null || "fault" in embeddings) {
    return `none, so searches use keywords only (${embeddings?.fault ?? "no embedding model is set"})`;
  }
  const { model, missing } = embeddings;
  return missing > 0 ? `${model}, with ${plural(missing, "chunk")} still to embed` : model;
}

function describeBuilt({ replaced, indexed, removed, embedded }: Built): string {
  const opening = replaced ? "The old index could not be used, and was replaced. " : "";
  return `${opening}Read ${plural(indexed, "file")}, removed ${removed}, embedded ${plural(embedded, "chunk")}.`;
}

/** After fewer changes, merging the whole keyword index would cost more than indexing them did. */
const WORTH_COMPACTING = 100;

/** What one build did. */
interface Built {
  /** The index was damaged or in another format, so it was started afresh. */
  replaced: boolean;
  indexed: number;
  removed: number;
  embedded: number;
}

/** Brings the index of `root` up to date, keywords first, so that it is of use before any embedding is done. */
async function buildIndex(index: ProjectIndex, root: string, work: Work): Promise<Built> {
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
