// Which of the files that git ignores a snapshot for /undo holds.
import { lstatSync, readdirSync } from "node:fs";
import { dirname } from "node:path";
import { orUndefined } from "../../core/failure.ts";

/** Room for `.env`, an editor's settings or a folder of keys, and none for dependencies or a build. */
export const SMALL = { files: 200, bytes: 1_000_000 };

/** Git also lists as ignored a folder that merely holds nothing but ignored files, together with them. */
export function ignoredEntries(listed: string[]): string[] {
  const holders = new Set(listed.map((path) => dirname(path)));
  return listed.filter((path) => !holders.has(path));
}

/**
 * Whether a snapshot leaves out `path` if git ignores it. A folder is judged whole, so pass each entry as
 * `git clean -ndx` lists it. The look ends at the limit, so its cost does not grow with the folder.
 */
export function isTooLargeIfIgnored(path: string): boolean {
  const found = [path];
  let bytes = 0;
  for (const next of found) {
    const stats = orUndefined(() => lstatSync(next));
    const names = stats?.isDirectory() ? (orUndefined(() => readdirSync(next)) ?? []) : [];
    bytes += stats?.isFile() ? stats.size : 0;
    if (bytes > SMALL.bytes || found.length + names.length > SMALL.files + 1) {
      return true;
    }
    found.push(...names.map((name) => `${next}/${name}`));
  }
  return false;
}
