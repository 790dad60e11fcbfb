import { listSome } from "./text.ts";

const MOST_NAMED = 3;

/** One warning for each thing that plank leaves aside, however many files ask for it. */
export function unhonouredWarnings(files: { path?: string; unhonoured?: string[] }[]): string[] {
  const pairs = files.flatMap(({ path = "", unhonoured = [] }) => unhonoured.map((what) => ({ what, path })));
  return [...Map.groupBy(pairs, ({ what }) => what)].map(([what, group]) => {
    const paths = group.map(({ path }) => path);
    return `Not honoured: ${what}, in ${listSome(paths, MOST_NAMED)}.`;
  });
}
