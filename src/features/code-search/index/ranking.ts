import type { Embedder } from "../../../core/embedder.ts";
import { embeddedText } from "./entry.ts";
import type { Hit, Location, Work } from "./project-index.ts";
import { IDS_PER_FILE, type Store, fileOf } from "./store.ts";
import { queryTerms } from "./terms.ts";

/** How many chunks each ranking puts forward. */
const CANDIDATES = 100;
/** BM25's weights for a term in the path, in a definition's name and in the text. */
const COLUMN_WEIGHTS = "2, 3, 1";
/** What each further match in a file adds to its best one, as a share of the one before. */
const SUPPORT = 0.6;
/** What each further chunk of a file keeps of its score, so that one file does not fill the answer. */
const REPEAT = 0.35;

export interface Scored {
  id: number;
  score: number;
}

const HITS_FOLLOWED = 3;
const MOST_NAMES = 40;
const MOST_RELATED = 5;
/** A call, or a name written as a type's is. */
const USE = /\b[A-Za-z_]\w{3,}(?=\()|\b[A-Z][a-z]\w{2,}/g;

/** The best chunks by BM25, best first. `among` holds the ids of the files that count. */
export function rankByKeywords({ database }: Store, text: string, among: Set<number> | undefined): Scored[] {
  const terms = queryTerms(text);
  if (terms.length === 0) {
    return [];
  }
  const filter = among === undefined ? "" : `AND rowid / ${IDS_PER_FILE} IN (SELECT value FROM json_each(?))`;
  const select = `SELECT rowid AS id, -bm25(terms, ${COLUMN_WEIGHTS}) AS score FROM terms
    WHERE terms MATCH ? ${filter} ORDER BY score DESC LIMIT ${CANDIDATES}`;
  const match = terms.map((term) => `"${term}"`).join(" OR ");
  const files = among === undefined ? [] : [JSON.stringify([...among])];
  return database.query<Scored, string[]>(select).all(match, ...files);
}

/** One order of chunks from several rankings, whose scores need not be comparable. */
export function fuse(rankings: Scored[][]): number[] {
  const chunks = new Map<number, number>();
  const files = new Map<number, number>();
  for (const ranking of rankings.map(normalise)) {
    for (const [file, matches] of Map.groupBy(ranking, ({ id }) => fileOf(id))) {
      const score = matches.reduce((sum, match, place) => sum + match.score * SUPPORT ** place, 0);
      files.set(file, (files.get(file) ?? 0) + score);
      matches.forEach((match) => chunks.set(match.id, (chunks.get(match.id) ?? 0) + match.score));
    }
  }
  const ordered = [...chunks].map(([id, score]) => ({ id, score })).sort(bestFirst);
  const placed = [...Map.groupBy(ordered, ({ id }) => fileOf(id))].flatMap(([file, matches]) => {
    const scale = (files.get(file) ?? 0) / (matches[0]?.score || 1);
    return matches.map(({ id, score }, place) => ({ id, score: score * scale * REPEAT ** place }));
  });
  return placed.sort(bestFirst).map(({ id }) => id);
}

/** The best gets 1. The last of a full ranking gets 0, as does every chunk that just missed it. */
function normalise(ranking: Scored[]): Scored[] {
  const best = ranking[0]?.score ?? 0;
  const floor = ranking[CANDIDATES - 1]?.score ?? Math.min(0, ranking.at(-1)?.score ?? 0);
  return ranking.map(({ id, score }) => ({ id, score: best > floor ? (score - floor) / (best - floor) : 1 }));
}

function bestFirst(left: Scored, right: Scored): number {
  return right.score - left.score || left.id - right.id;
}

/** The definitions that the best hits use. They are matched by name, so a name with several is left out. */
export function findRelated(store: Store, hits: Hit[], isShown: (path: string) => boolean): Location[] {
  const names = new Set(hits.slice(0, HITS_FOLLOWED).flatMap(({ text }) => text.match(USE) ?? []));
  return [...names]
    .slice(0, MOST_NAMES)
    .map((name) => store.definitionsOf(name, 2))
    .flatMap((found) => (found.length === 1 ? found : []))
    .filter((found) => !hits.some((hit) => overlap(hit, found)) && isShown(found.path))
    .slice(0, MOST_RELATED);
}

function overlap(left: Location, right: Location): boolean {
  return left.path === right.path && left.startLine <= right.endLine && right.startLine <= left.endLine;
}

const BATCH_CHUNKS = 32;
/** This many are chosen by the signs of their components alone, and only their whole vectors are read. */
const SHORTLIST = 400;

/** What a search keeps in memory of one model's vectors: a bit for each component. */
export type Sketches = ReturnType<typeof loadSketches>;

/** One chunk for each text that has no vector. A vector is kept by the hash of its text, so it outlives an edit. */
export function unembedded({ database }: Store, model: string): { id: number; meaning: string }[] {
  const select = `SELECT min(id) AS id, meaning FROM chunks
    WHERE NOT EXISTS (SELECT 1 FROM vectors WHERE model = ? AND vectors.meaning = chunks.meaning)
    GROUP BY meaning ORDER BY 1`;
  return database.query<{ id: number; meaning: string }, [string]>(select).all(model);
}

/** Returns how many it embedded. When cancelled it keeps those that it has done. */
export async function embedMissing(store: Store, embedder: Embedder, work: Work): Promise<number> {
  const missing = unembedded(store, embedder.identity);
  const insert = store.database.query("INSERT OR IGNORE INTO vectors VALUES (?, ?, ?, ?)");
  for (let done = 0; done < missing.length; done += BATCH_CHUNKS) {
    work.signal.throwIfAborted();
    work.emit({ type: "progress", activity: "embedding", done, total: missing.length, unit: "chunks" });
    const batch = missing.slice(done, done + BATCH_CHUNKS).flatMap(({ id, meaning }) => {
      const chunk = store.chunk(id);
      return chunk === undefined ? [] : [{ meaning, text: embeddedText(chunk) || chunk.path }];
    });
    const texts = batch.map(({ text }) => text);
    const vectors = await embedder.embed(texts, "document", work.signal);
    store.write(() => {
      for (const [index, vector] of vectors.entries()) {
        insert.run(embedder.identity, batch[index]?.meaning ?? "", signsOf(vector), quantise(vector));
      }
    });
  }
  return missing.length;
}

export function dropUnused(store: Store, model: string): void {
  const unused = "DELETE FROM vectors WHERE model != ? OR meaning NOT IN (SELECT meaning FROM chunks)";
  store.write(() => store.database.query(unused).run(model));
}

/** A server may put another model behind the same name, and its vectors cannot be compared with the old ones. */
export function dropOtherLengths(store: Store, model: string, length: number): void {
  const others = "DELETE FROM vectors WHERE model = ? AND length(vector) != ?";
  store.write(() => store.database.query(others).run(model, length));
}

function signsOf(vector: Float32Array): Uint8Array {
  const signs = new Uint8Array(Math.ceil(vector.length / 8));
  for (const [index, value] of vector.entries()) {
    signs[index >> 3] = (signs[index >> 3] ?? 0) | (Number(value > 0) << (index & 7));
  }
  return signs;
}

/** A byte for each component. The scale is not kept, since only the direction matters. */
function quantise(vector: Float32Array): Int8Array {
  const largest = vector.reduce((most, value) => Math.max(most, Math.abs(value)), 0);
  return Int8Array.from(vector, (value) => Math.round((127 * value) / largest));
}

export function loadSketches({ database }: Store, model: string) {
  const select = `SELECT chunks.id AS chunk, vectors.rowid AS row, signs
    FROM vectors JOIN chunks USING (meaning) WHERE model = ?`;
  const found = database
    .query<{ chunk: number; row: number; signs: Uint8Array }, [string]>(select)
    .all(model);
  return {
    chunks: found.map(({ chunk }) => chunk),
    rows: found.map(({ row }) => row),
    signs: Buffer.concat(found.map(({ signs }) => signs)),
  };
}

/** The chunks nearest to `query`, best first. `among` holds the ids of the files that count. */
export function rankByMeaning(
  { database }: Store,
  sketches: Sketches,
  query: Float32Array,
  among: Set<number> | undefined,
): Scored[] {
  const estimates = estimate(sketches, query, among);
  const least = estimates.toSorted().at(-SHORTLIST) ?? -Infinity;
  const shortlist: { id: number; row: number }[] = [];
  for (let index = 0; index < estimates.length; index++) {
    const value = estimates[index] ?? -Infinity;
    if (value >= least && value > -Infinity) {
      shortlist.push({ id: sketches.chunks[index] ?? 0, row: sketches.rows[index] ?? 0 });
    }
  }
  // In one statement, since each takes and releases the file's lock.
  const select = "SELECT rowid AS row, vector FROM vectors WHERE rowid IN (SELECT value FROM json_each(?))";
  const found = database
    .query<{ row: number; vector: Uint8Array }, [string]>(select)
    .all(JSON.stringify(shortlist.map(({ row }) => row)));
  const scores = new Map(found.map(({ row, vector }) => [row, cosine(query, vector)]));
  const scored = shortlist
    .filter(({ row }) => scores.has(row))
    .map(({ id, row }) => ({ id, score: scores.get(row) ?? 0 }));
  return scored.sort((left, right) => right.score - left.score).slice(0, CANDIDATES);
}

function estimate({ chunks, signs }: Sketches, query: Float32Array, among: Set<number> | undefined) {
  const width = Math.ceil(query.length / 8);
  const sums = sumsByByte(query, width);
  const estimates = new Float32Array(chunks.length).fill(-Infinity);
  for (let index = 0; index < chunks.length; index++) {
    if (among === undefined || among.has(fileOf(chunks[index] ?? 0))) {
      let sum = 0;
      for (let byte = 0; byte < width; byte++) {
        sum += sums[byte * 256 + (signs[index * width + byte] ?? 0)] ?? 0;
      }
      estimates[index] = sum;
    }
  }
  return estimates;
}

/** For each byte of a sketch and each value of it, the sum of the query's components whose bits are set. */
function sumsByByte(query: Float32Array, width: number): Float32Array {
  const sums = new Float32Array(width * 256);
  for (let byte = 0; byte < width; byte++) {
    for (let bits = 1; bits < 256; bits++) {
      const highest = 31 - Math.clz32(bits);
      const others = sums[byte * 256 + (bits ^ (1 << highest))] ?? 0;
      sums[byte * 256 + bits] = others + (query[byte * 8 + highest] ?? 0);
    }
  }
  return sums;
}

function cosine(query: Float32Array, stored: Uint8Array): number {
  let product = 0;
  let squares = 0;
  for (let index = 0; index < stored.length; index++) {
    const value = ((stored[index] ?? 0) << 24) >> 24;
    product += value * (query[index] ?? 0);
    squares += value * value;
  }
  return product / Math.sqrt(squares || 1);
}
