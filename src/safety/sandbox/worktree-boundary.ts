import { relative } from "node:path";
import type { Boundary } from "../../core/boundary.ts";
import type { Worktree } from "../../core/worktree.ts";
import { realPath } from "../../platform/paths.ts";
import { findWorktreeDirectories, linkableFolder } from "../../platform/worktree-folders.ts";

/**
 * The boundary of an agent in one of plank's worktrees, where a vanished one has no workspace.
 * `sharedFolders` are the folders of the main checkout that the user lets worktrees write to.
 */
export function worktreeBoundary(base: Boundary, worktree: Worktree, sharedFolders: string[]): Boundary {
  const git = findWorktreeDirectories(worktree);
  const isLinked = (target: string) => realPath(worktree.path, relative(worktree.root, target)) === target;
  const shared = sharedFolders
    .flatMap((folder) => linkableFolder(worktree.root, folder) ?? [])
    .filter(isLinked);
  return {
    ...base,
    workspace: git && worktree.path,
    roots: [...base.roots, ...shared],
    git,
    mainCheckout: worktree.root,
  };
}
