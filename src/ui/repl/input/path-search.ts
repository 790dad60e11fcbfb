/** A Mac may store an accent, or a kana's voicing mark, apart from its letter. */
export function foldPath(path: string): string {
  return path.normalize().toLowerCase();
}

/** From the best kind of match to the worst. */
const MATCHES: ((path: string, query: string) => boolean)[] = [
  (path, query) => nameOf(path).startsWith(query),
  (path, query) => nameOf(path).includes(query),
  (path, query) => path.includes(query),
];

/** The files, and their folders, whose paths hold `typed`. Failing any, those that hold its letters in order. */
export function searchPaths(files: string[], typed: string): string[] {
  const query = foldPath(typed);
  const paths = [...new Set(files.flatMap(withFolders))].map((path) => ({ path, folded: foldPath(path) }));
  const holding = paths.filter(({ folded }) => folded.includes(query));
  return (holding.length > 0 ? holding : paths.filter(({ folded }) => hasInOrder(folded, query)))
    .map(({ path, folded }) => ({ path, rank: MATCHES.findIndex((matches) => matches(folded, query)) }))
    .sort(
      (left, right) =>
        left.rank - right.rank || left.path.length - right.path.length || (left.path < right.path ? -1 : 1),
    )
    .map(({ path }) => path);
}

function nameOf(path: string): string {
  return path.slice(path.lastIndexOf("/", path.length - 2) + 1);
}

function withFolders(file: string): string[] {
  const paths = [file];
  for (let end = file.indexOf("/"); end >= 0; end = file.indexOf("/", end + 1)) {
    paths.push(file.slice(0, end + 1));
  }
  return paths;
}

function hasInOrder(path: string, letters: string): boolean {
  let next = 0;
  return letters.split("").every((letter) => (next = path.indexOf(letter, next) + 1) > 0);
}
