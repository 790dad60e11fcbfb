// Reads what a name on disk holds, and keeps a copy of it.
import { type Stats, lstatSync, realpathSync } from "node:fs";
import { orUndefined } from "../../core/failure.ts";
import { formatBytes } from "../../core/text.ts";
import { realName } from "../../platform/files/change.ts";
import { MOST_FILE_BYTES, hashOf, readEntry, storedPath } from "../../platform/files/entry.ts";
import type { Copies } from "./copies.ts";
import type { Version } from "./history.ts";

/** Why there is no copy of something. */
export const WHY = {
  huge: `over ${formatBytes(MOST_FILE_BYTES)}`,
  unreadable: "it cannot be read",
  name: "its name is not UTF-8",
  repository: "a repository's history",
  ignored: "ignored by git, and large",
  packages: "installed packages",
  cache: "a cache",
  special: "a socket, pipe or device",
  unwatched: "no whole snapshot",
};

/** Every project has these, so they are named only when a command changes one. */
export function isUsualOmission(why: string | undefined): boolean {
  return why === WHY.ignored || why === WHY.cache || why === WHY.packages;
}

function isSpecial(stats: Stats): boolean {
  return !stats.isFile() && !stats.isDirectory() && !stats.isSymbolicLink();
}

/** A file counts as changed when its size or time does. Nothing is known of what is in a folder. */
export function unheld(why: string, stats?: Stats): Version {
  const hash = stats?.isFile() ? hashOf(Buffer.from(`${stats.size} ${stats.mtimeMs}`)) : "";
  return { kind: "unheld", hash, why, inode: stats?.ino, born: stats?.birthtimeMs };
}

/** Whether these are the stats of the very file or folder that `version` was taken from, under any name. */
export function isSameNode(version: Version | undefined, stats: Stats | undefined): boolean {
  return stats !== undefined && version?.inode === stats.ino && version.born === stats.birthtimeMs;
}

/** `kept` is false if the copy could not be made. */
export function capture(path: string, stats: Stats, copies: Copies): { version: Version; kept: boolean } {
  const mode = stats.mode & 0o7777;
  if (stats.isDirectory()) {
    return { version: { kind: "folder", hash: "", mode }, kept: true };
  }
  if (isSpecial(stats) || stats.size > MOST_FILE_BYTES) {
    return { version: unheld(stats.isFile() ? WHY.huge : WHY.special, stats), kept: true };
  }
  const entry = orUndefined(() => readEntry(path, path));
  if (entry === undefined) {
    return { version: unheld(WHY.unreadable, stats), kept: true };
  }
  const { hash, kept } = copies.keep(entry.bytes);
  const born = stats.nlink > 1 ? stats.birthtimeMs : undefined;
  return {
    version:
      entry.kind === "link" ? { kind: "link", hash } : { kind: "file", hash, mode, inode: stats.ino, born },
    kept,
  };
}

export function liesBehindLink(path: string): boolean {
  return orUndefined(() => realName("/", path)) !== path;
}

/** Where names ignore case, `a` still seems to be there after `mv a A`, and to remove `A` would take both. */
function isSpelledOtherwise(path: string, stats: Stats): boolean {
  if (!stats.isFile() && !stats.isDirectory()) {
    return storedPath(path) !== path;
  }
  const stored = orUndefined(() => realpathSync.native(path));
  const fold = (name: string | undefined) => name?.normalize().toLowerCase();
  return stored !== path && fold(stored) === fold(path);
}

/** What lies behind a link, or is spelled otherwise, is some other name's. */
export function statsAt(path: string): Stats | undefined {
  const stats = orUndefined(() => lstatSync(path, { throwIfNoEntry: false }));
  return stats === undefined || liesBehindLink(path) || isSpelledOtherwise(path, stats) ? undefined : stats;
}

export function versionAt(path: string, copies: Copies): Version | undefined {
  const stats = statsAt(path);
  return stats && capture(path, stats, copies).version;
}

export function hasCopy(version: Version | undefined): version is Version & { kind: "file" | "link" } {
  return version?.kind === "file" || version?.kind === "link";
}
