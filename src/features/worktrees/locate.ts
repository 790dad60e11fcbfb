import { existsSync } from "node:fs";
import { join } from "node:path";
import { UsageError } from "../../core/failure.ts";
import { type Worktree, worktreeAt, worktreeNamed } from "../../core/worktree.ts";
import { findProjectRoot } from "../../platform/home.ts";

const LONGEST_NAME = 64;

/** Such a name is one folder, the end of one branch's name, and never a flag. */
export function isSafeName(name: string): boolean {
  return name.length <= LONGEST_NAME && /^\w[\w.-]*$/.test(name) && !/\.\.|\.$|\.lock$/i.test(name);
}

/** Where the worktree of this name belongs, seen from `cwd`. Worktrees lie side by side, never in one another. */
export function locateWorktree(cwd: string, name: string): Worktree {
  if (!isSafeName(name)) {
    throw new UsageError(
      `${JSON.stringify(name.slice(0, LONGEST_NAME + 1))} cannot name a worktree. Use up to ${LONGEST_NAME} ASCII letters, digits, "-", "_" and inner dots, as in "fix-parser".`,
    );
  }
  const root = worktreeAt(cwd)?.root ?? findProjectRoot(cwd);
  if (!existsSync(join(root, ".git"))) {
    throw new UsageError(`${cwd} is not in a git repository, so it cannot have a worktree.`);
  }
  return worktreeNamed(root, name);
}
