import type { Hit, Location } from "./parts.ts";
import type { Store } from "./store.ts";

const HITS_FOLLOWED = 3;
const MOST_NAMES = 40;
const MOST_RELATED = 5;
/** A call, or a name written as a type's is. */
const USE = /\b[A-Za-z_]\w{3,}(?=\()|\b[A-Z][a-z]\w{2,}/g;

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
