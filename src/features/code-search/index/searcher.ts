import { setImmediate } from "node:timers/promises";
import type { Embedder } from "../../../core/embedder.ts";
import { describeError } from "../../../core/failure.ts";
import { plural } from "../../../core/text.ts";
import { oneAtATime } from "../../../core/waiting.ts";
import { isWithin } from "../../../core/within.ts";
import { findIndex } from "./folder.ts";
import {
  type Answer,
  type Hit,
  type ProjectIndex,
  type Question,
  type Work,
  indexPath,
} from "./project-index.ts";
import {
  type Scored,
  type Sketches,
  dropOtherLengths,
  embedMissing,
  findRelated,
  fuse,
  loadSketches,
  rankByKeywords,
  rankByMeaning,
  unembedded,
} from "./ranking.ts";
import { BUILD_COMMAND, type FileRow, NOT_BUILT, Store, describeFault } from "./store.ts";
import { type Tree, diffTree, indexFiles, listTree, prune, requireReadable } from "./sync.ts";

const MOST_HITS = 8;
/** A search catches up with this much, whoever changed it. More would be a build, which only the user starts. */
const MOST_FILES_FOLLOWED = 100;
const MOST_CHUNKS_FOLLOWED = 128;
/** A pasted log says no more for being read to its end. */
const LONGEST_QUERY = 4000;

/** What is kept between searches, for as long as nobody writes to the index. */
interface Remembered {
  revision: string | undefined;
  files: Map<string, FileRow>;
  vectors?: { model: string; sketches: Sketches; missing: number };
}

interface Meaning {
  embedder: Embedder;
  vector: Float32Array;
}

export class Searcher {
  readonly #index: ProjectIndex;
  #remembered: Remembered | undefined;
  /** Calls of one batch run side by side, and would each catch up with the same changes. */
  readonly #inTurn = oneAtATime();

  constructor(index: ProjectIndex) {
    this.#index = index;
  }

  /** A fault is an answer too. Only a cancel throws. */
  search(root: string, question: Question, work: Work): Promise<Answer> {
    const text = question.text.slice(0, LONGEST_QUERY).toWellFormed();
    return this.#inTurn(() =>
      this.#search(root, { ...question, text }, work).catch((error: unknown) => {
        work.signal.throwIfAborted();
        return describeFault(error, indexPath(this.#index.configured.home, root));
      }),
    );
  }

  async #search(root: string, question: Question, work: Work): Promise<Answer> {
    const index = this.#index;
    const { home, settings } = index.configured;
    const ranking = settings["index.ranking"];
    if (!(await findIndex(home, root, work))) {
      return NOT_BUILT;
    }
    requireReadable(index, root);
    using store = new Store(indexPath(home, root));
    const tree = { root, index, store };
    const asked = ranking === "keywords" ? undefined : this.#embedQuery(question.text, work);
    // Lets the query leave for the embedder, which then works while this process looks at the files.
    await setImmediate();
    const outdated = await this.#catchUp(tree, work);
    const among = this.#filesToSearch(store, question.scope, outdated);
    const byKeywords = ranking === "embeddings" ? [] : rankByKeywords(store, question.text, among);
    const notes = outdated.size > 0 ? [describeOutdated(outdated.size)] : [];
    const byMeaning = await this.#rankByMeaning(store, await asked, among, notes, work);
    if (byMeaning === undefined && ranking === "embeddings") {
      return { status: "unavailable", notes, hits: [], related: [] };
    }
    const isShown = (path: string) =>
      !outdated.has(path) &&
      index.admits(`${root}/${path}`) &&
      question.mayRead?.(`${root}/${path}`) !== false;
    const hits = takeHits(store, fuse([byKeywords, byMeaning ?? []]), isShown);
    return {
      status: outdated.size > 0 ? "stale" : hits.length > 0 ? "ok" : "empty",
      ranking: byMeaning === undefined ? "keywords" : ranking,
      notes: among?.size === 0 ? [...notes, "The index holds no file at that path."] : notes,
      hits,
      related: findRelated(store, hits, (path) => inScope(question.scope, path) && isShown(path)),
    };
  }

  #recall(store: Store): Remembered {
    const revision = store.fact("revision");
    if (revision === undefined || this.#remembered?.revision !== revision) {
      this.#remembered = { revision, files: store.files() };
    }
    return this.#remembered;
  }

  /** Returns the files that are still out of date. */
  async #catchUp(tree: Tree, work: Work): Promise<Set<string>> {
    const known = this.#recall(tree.store).files;
    const diff = await diffTree(tree, known, listTree(tree.index, tree.root, work.signal));
    prune(tree, diff);
    if (diff.changed.length > MOST_FILES_FOLLOWED) {
      return new Set(diff.changed);
    }
    await indexFiles(tree, diff.changed, work);
    return new Set();
  }

  /** Undefined for all of them. */
  #filesToSearch(store: Store, scope: string | undefined, outdated: Set<string>): Set<number> | undefined {
    if (scope === undefined && outdated.size === 0) {
      return undefined;
    }
    const rows = this.#recall(store).files.values();
    const wanted = rows.filter(
      ({ path, skipped }) => !skipped && inScope(scope, path) && !outdated.has(path),
    );
    return new Set(wanted.map(({ id }) => id));
  }

  /** The query's vector, or why there is none. */
  async #embedQuery(text: string, { signal }: Work): Promise<Meaning | string> {
    try {
      const embedder = await this.#index.embedder();
      const [vector] = (await embedder?.embed([text], "query", signal)) ?? [];
      return embedder && vector ? { embedder, vector } : "no embedding model is set";
    } catch (error) {
      return describeError(error);
    }
  }

  /** Adds to `notes` whatever keeps the ranking from covering the whole index. */
  async #rankByMeaning(
    store: Store,
    asked: Meaning | string | undefined,
    among: Set<number> | undefined,
    notes: string[],
    work: Work,
  ): Promise<Scored[] | undefined> {
    work.signal.throwIfAborted();
    if (typeof asked !== "object") {
      notes.push(...(asked === undefined ? [] : [`No ranking by meaning: ${asked.replace(/\.?$/, ".")}`]));
      return undefined;
    }
    const { embedder, vector } = asked;
    const { chunks, signs } = this.#vectors(store, embedder.identity).sketches;
    if (signs.length !== chunks.length * Math.ceil(vector.length / 8)) {
      dropOtherLengths(store, embedder.identity, vector.length);
    }
    const before = this.#vectors(store, embedder.identity);
    if (before.sketches.chunks.length > 0 && before.missing > 0 && before.missing <= MOST_CHUNKS_FOLLOWED) {
      await embedMissing(store, embedder, work).catch((error: unknown) => notes.push(describeError(error)));
      work.signal.throwIfAborted();
    }
    const { sketches, missing } = this.#vectors(store, embedder.identity);
    if (missing > 0) {
      notes.push(
        `Not embedded with ${embedder.name} yet: ${plural(missing, "chunk")}. ${BUILD_COMMAND} does that.`,
      );
    }
    return sketches.chunks.length > 0 ? rankByMeaning(store, sketches, vector, among) : undefined;
  }

  #vectors(store: Store, model: string): NonNullable<Remembered["vectors"]> {
    const remembered = this.#recall(store);
    if (remembered.vectors?.model !== model) {
      const sketches = loadSketches(store, model);
      const isWhole = sketches.chunks.length === store.countChunks();
      remembered.vectors = { model, sketches, missing: isWhole ? 0 : unembedded(store, model).length };
    }
    return remembered.vectors;
  }
}

function inScope(scope: string | undefined, path: string): boolean {
  return scope === undefined || isWithin(scope, path);
}

function describeOutdated(count: number): string {
  return `${plural(count, "new or changed file")} could not be searched. ${BUILD_COMMAND} brings the index up to date.`;
}

function takeHits(store: Store, ids: number[], isShown: (path: string) => boolean): Hit[] {
  const chunks = ids.values().map((id) => store.chunk(id));
  return [...chunks.filter((hit): hit is Hit => hit !== undefined && isShown(hit.path)).take(MOST_HITS)];
}
