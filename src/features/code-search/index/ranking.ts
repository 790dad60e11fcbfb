import type { Hit, Location } from "./project-index.ts";
import { IDS_PER_FILE, type Store, fileOf } from "./store.ts";
import { queryTerms } from "./terms.ts";

/** How many chunks each ranking puts forward. */
export const CANDIDATES = 100;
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
