import { existsSync } from "node:fs";
import { join } from "node:path";
import { worktreeAt } from "../../../core/worktree.ts";
import { findProjectRoot } from "../../../platform/home.ts";

/** The tree that an agent in this folder searches. */
export function treeAt(folder: string): string {
  return worktreeAt(folder)?.path ?? findProjectRoot(folder);
}

export function indexFolder(home: string): string {
  return join(home, "project-index");
}

/** One database for each tree, so a worktree has its own. `root` is a real path. */
export function indexPath(home: string, root: string): string {
  return join(indexFolder(home), `${Bun.hash(root).toString(16)}.sqlite`);
}

export function isBuilt(home: string, root: string): boolean {
  return existsSync(indexPath(home, root));
}
