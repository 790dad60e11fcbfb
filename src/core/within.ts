import { dirname } from "node:path";

/** Whether `path` is `folder` or lies under it. Both are absolute and normalised. */
export function isWithin(folder: string, path: string): boolean {
  return path === folder || path.startsWith(folder === "/" ? "/" : `${folder}/`);
}

/** For what is refused: a Mac's disk takes `.GIT` for `.git`, and either way of composing an accent. */
export function isWithinAnyCase(folder: string, path: string): boolean {
  return isWithin(folder.normalize().toLowerCase(), path.normalize().toLowerCase());
}

/** `root`, `folder` and those between, outermost first. */
export function foldersDownTo(folder: string, root: string): string[] {
  const isTop = folder === root || folder === dirname(folder);
  return isTop ? [folder] : [...foldersDownTo(dirname(folder), root), folder];
}

/** The folders from `outermost` to the one that holds `path`. None if it lies elsewhere. */
export function foldersAbove(path: string, outermost: string | undefined): string[] {
  const folder = dirname(path);
  return outermost !== undefined && isWithin(outermost, folder) ? foldersDownTo(folder, outermost) : [];
}
