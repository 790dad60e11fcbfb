import { existsSync } from "node:fs";
import { join } from "node:path";
import type { GitDirectories } from "../core/sandbox.ts";
import { type Worktree, inMainCheckout } from "../core/worktree.ts";
import { findGitDirectories } from "./git-directories.ts";
import { isFolder, realPath } from "./paths.ts";

/** Undefined unless the folder is a linked worktree of the repository that holds it, reached through no link. */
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
