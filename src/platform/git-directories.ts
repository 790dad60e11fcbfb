import { lstatSync, readFileSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { orUndefined } from "../core/failure.ts";
import type { GitDirectories } from "../core/sandbox.ts";
import { isWithin } from "../core/within.ts";
import { listFolder, realPath } from "./paths.ts";

const LONGEST_POINTER = 4096;

/**
 * The git directories of the repository that holds the real path `folder`.
 * A command or a cloned project may have written `.git`, so where it points counts only if the
 * other end agrees. `commondir`, `core.worktree` and a `.git` that is a link are never followed.
 */
export function findGitDirectories(folder: string): GitDirectories | undefined {
  const entry = join(folder, ".git");
  const above = () => (folder === "/" ? undefined : findGitDirectories(dirname(folder)));
  const kind = kindOf(entry);
  if (kind === "folder") {
    return { own: entry, common: entry };
  }
  if (kind === "missing") {
    return above();
  }
  const own = readPointer(entry, "gitdir: ");
  if (own === undefined) {
    return undefined;
  }
  return asLinkedWorktree(own, entry) ?? asSubmodule(own, above());
}

/** Git records each linked worktree as `COMMON/worktrees/NAME`, with a file there that points back. */
function asLinkedWorktree(own: string, entry: string): GitDirectories | undefined {
  const common = dirname(dirname(own));
  const recorded = basename(dirname(own)) === "worktrees" && readPointer(join(own, "gitdir"), "") === entry;
  const genuine = kindOf(join(common, "HEAD")) === "file" && kindOf(join(common, "objects")) === "folder";
  return recorded && genuine ? { own, common } : undefined;
}

/** The folders that git lists as linked worktrees of a repository, whether or not they still exist. */
export function linkedWorktrees({ common }: GitDirectories): string[] {
  const records = join(common, "worktrees");
  return listFolder(records)
    .flatMap((name) => readPointer(join(records, name, "gitdir"), "") ?? [])
    .map((entry) => dirname(entry));
}

function asSubmodule(own: string, parent: GitDirectories | undefined): GitDirectories | undefined {
  return parent && isWithin(join(parent.own, "modules"), own) ? { own, common: own } : undefined;
}

function readPointer(file: string, opening: string): string | undefined {
  try {
    const status = lstatSync(file);
    const text = status.isFile() && status.size <= LONGEST_POINTER ? readFileSync(file, "utf8") : undefined;
    return text?.startsWith(opening)
      ? realPath(dirname(file), text.slice(opening.length).trimEnd())
      : undefined;
  } catch {
    return undefined;
  }
}

function kindOf(path: string): "folder" | "file" | "other" | "missing" {
  const status = orUndefined(() => lstatSync(path));
  if (status === undefined) {
    return "missing";
  }
  return status.isDirectory() ? "folder" : status.isFile() ? "file" : "other";
}
