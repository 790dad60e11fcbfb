import { statSync } from "node:fs";
import { Failure, UsageError, describeError } from "../../../core/failure.ts";
import { formatBytes, plural } from "../../../core/text.ts";
import { type Built, buildIndex } from "./build.ts";
import { NOT_BUILT, describeFault } from "./database.ts";
import { findIndex } from "./folder.ts";
import { indexPath, treeAt } from "./location.ts";
import type { Answer, ProjectIndex, Work } from "./project-index.ts";
import { type Room, describeAnswer } from "./report.ts";
import { Store } from "./store.ts";
import { type Tree, listTree, prune, requireReadable, diffTree } from "./sync.ts";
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
