import { existsSync, readdirSync, realpathSync, statSync } from "node:fs";
import { join } from "node:path";
import { describeError, errorCode, orUndefined } from "../../core/failure.ts";

const MOST_LEVELS = 4;
/** A project's folder can be a link to a whole disk. */
const MOST_ENTRIES = 5000;

/** The names in a folder of the user's own additions, in order and without hidden ones. A missing folder has none. */
export function namesIn(folder: string, warn: (text: string) => void): string[] {
  try {
    return (statSync(folder, { throwIfNoEntry: false }) ? readdirSync(folder) : [])
      .filter((name) => !name.startsWith("."))
      .sort();
  } catch (error) {
    if (errorCode(error) !== "ENOENT" && errorCode(error) !== "ENOTDIR") {
      warn(`Cannot read ${folder}: ${describeError(error)}`);
    }
    return [];
  }
}

/** The Markdown files in `folder` and below it, apart from a README, as paths from `folder`. */
export function markdownFiles(folder: string, warn: (text: string) => void, levels = MOST_LEVELS): string[] {
  // Most people have no such folder, and an exception costs more than a look.
  if (!existsSync(folder)) {
    return [];
  }
  const found: string[] = [];
  const seen = new Set<string>();
  let entries = 0;
  const visit = (path: string, left: number) => {
    const real = orUndefined(() => realpathSync(join(folder, path)));
    if (real === undefined || left === 0 || seen.has(real)) {
      return;
    }
    seen.add(real);
    for (const name of namesIn(join(folder, path), warn)) {
      if (++entries > MOST_ENTRIES) {
        return;
      }
      if (/(?<!^readme)\.md$/i.test(name)) {
        found.push(join(path, name));
      } else if (name !== "node_modules") {
        visit(join(path, name), left - 1);
      }
    }
  };
  visit("", levels);
  if (entries > MOST_ENTRIES) {
    warn(`Only the first ${MOST_ENTRIES} names under ${folder} are read.`);
  }
  return found;
}
