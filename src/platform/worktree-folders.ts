import { appendFileSync, existsSync } from "node:fs";
import { dirname, isAbsolute, join } from "node:path";
import { parseJsonObject } from "../core/json.ts";
import type { GitDirectories } from "../core/sandbox.ts";
import { type Worktree, addOuterFolder, inMainCheckout, liesOutside, worktreeAt } from "../core/worktree.ts";
import { findGitDirectories } from "./git-directories.ts";
import { isFolder, realPath, textOrEmpty } from "./paths.ts";

/** In plank's home, which no command can write: the sandbox and the rules go by what it says. */
const OUTER_FOLDERS_FILE = "worktree-folders.jsonl";

/** Learns where `worktree.dir` has ever put worktrees, so that they outlast a change of that setting. */
export function loadOuterFolders(home: string): void {
  for (const line of textOrEmpty(join(home, OUTER_FOLDERS_FILE)).split("\n").filter(Boolean)) {
    const { folder, root } = parseJsonObject(line) ?? {};
    if (typeof folder === "string" && typeof root === "string" && isAbsolute(folder) && isAbsolute(root)) {
      addOuterFolder(folder, root);
    }
  }
}

/** Call it before the worktree is made, so that there is never one that plank does not know for its own. */
export function recordOuterFolder(home: string, worktree: Worktree): void {
  const { root, path } = worktree;
  if (liesOutside(worktree) && worktreeAt(path)?.path !== path) {
    const folder = dirname(path);
    // The opening line break ends a line that a crash left unfinished.
    appendFileSync(join(home, OUTER_FOLDERS_FILE), `\n${JSON.stringify({ folder, root })}\n`, {
      mode: 0o600,
    });
    addOuterFolder(folder, root);
  }
}

/** Undefined unless the folder is a linked worktree of its repository, reached through no link. */
export function findWorktreeDirectories({ root, path }: Worktree): GitDirectories | undefined {
  const git = isRealFolder(path) ? findGitDirectories(path) : undefined;
  const outer = findGitDirectories(root);
  return git?.common === outer?.common && git?.own !== outer?.own ? git : undefined;
}

/** A folder from the settings as a plain relative path, or undefined if it is not one within a checkout. */
export function plainFolder(written: string): string | undefined {
  const parts = written.split("/").filter((part) => part !== "" && part !== ".");
  const leaves = /^[/~]|\p{Cc}/u.test(written) || parts.some((part) => /^\.(\.|git)$/i.test(part));
  return leaves || parts.length === 0 ? undefined : parts.join("/");
}

/** The real folder of the checkout at `root` that a worktree could link to, if `written` names one. */
export function linkableFolder(root: string, written: string): string | undefined {
  const folder = plainFolder(written);
  const usable = folder !== undefined && !/^\.plank(\/|$)/i.test(folder) && isRealFolder(join(root, folder));
  return usable ? join(root, folder) : undefined;
}

function isRealFolder(path: string): boolean {
  return isFolder(path) && realPath("/", path) === path;
}

/** A run can outlive the worktree that it began in. The main checkout then stands in for it. */
export function standingFolder(path: string): string {
  return existsSync(path) ? path : inMainCheckout(path);
}
