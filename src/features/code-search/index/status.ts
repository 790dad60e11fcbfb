import { statSync } from "node:fs";
import { describeError } from "../../../core/failure.ts";
import { formatBytes, plural } from "../../../core/text.ts";
import type { Built } from "./build.ts";
import { NOT_BUILT, describeFault } from "./database.ts";
import { findIndex } from "./folder.ts";
import { indexPath } from "./location.ts";
import type { Answer, IndexParts, Work } from "./parts.ts";
import { Store } from "./store.ts";
import { type Tree, listTree, prune, requireReadable, surveyTree } from "./survey.ts";
import { unembedded } from "./vectors.ts";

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

export interface Status extends Pick<Answer, "status" | "notes"> {
  root: string;
  contents?: Contents;
}

export async function readStatus(parts: IndexParts, root: string, work: Work): Promise<Status> {
  const { signal } = work;
  try {
    if (!(await findIndex(parts.home, root, work))) {
      return { status: NOT_BUILT.status, notes: NOT_BUILT.notes, root };
    }
    requireReadable(parts, root);
    using store = new Store(indexPath(parts.home, root));
    const contents = await readContents({ root, parts, store }, signal);
    return { status: contents.outdated > 0 ? "stale" : "ok", notes: [], root, contents };
  } catch (error) {
    signal.throwIfAborted();
    const { status, notes } = describeFault(error, indexPath(parts.home, root));
    return { status, notes, root };
  }
}

async function readContents(tree: Tree, signal: AbortSignal): Promise<Contents> {
  const { root, parts, store } = tree;
  const survey = await surveyTree(tree, store.files(), listTree(parts, root, signal));
  prune(tree, survey);
  const { indexed = [], ...left } = Object.groupBy(store.files().values(), (row) => row.skipped ?? "indexed");
  const counts = Object.entries(left).map(([reason, rows]) => [reason, rows.length] as const);
  const location = indexPath(parts.home, root);
  return {
    files: indexed.length,
    chunks: store.countChunks(),
    outdated: survey.changed.length,
    skipped: { ...Object.fromEntries(counts), ...(survey.sensitive > 0 && { sensitive: survey.sensitive }) },
    embeddings: await readEmbeddings(tree),
    location,
    bytes: statSync(location).size,
  };
}

async function readEmbeddings({ parts, store }: Tree): Promise<Contents["embeddings"]> {
  const embedder = await parts.embedder().catch(describeError);
  if (typeof embedder === "string") {
    return { fault: embedder };
  }
  return embedder ? { model: embedder.name, missing: unembedded(store, embedder.identity).length } : null;
}

export function describeStatus({ status, notes, root, contents }: Status): string {
  const details = contents === undefined ? [] : describeContents(contents);
  return [`status: ${status}`, ...notes, `project: ${root}`, ...details].join("\n");
}

function describeContents({
  files,
  chunks,
  outdated,
  skipped,
  embeddings,
  location,
  bytes,
}: Contents): string[] {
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

export function describeBuilt({ replaced, indexed, removed, embedded }: Built): string {
  const opening = replaced ? "The old index could not be used, and was replaced. " : "";
  return `${opening}Read ${plural(indexed, "file")}, removed ${removed}, embedded ${plural(embedded, "chunk")}.`;
}
