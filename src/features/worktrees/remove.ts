import { describeError } from "../../core/failure.ts";
import { type Worktree, branchOf } from "../../core/worktree.ts";
import type { GitOptions } from "../../platform/git.ts";
import { commitOf, git } from "./git.ts";
import { findLosses } from "./losses.ts";

/** Why the worktree must stay, if it must. Not knowing what it holds is such a reason. */
export async function reasonToKeep(worktree: Worktree, options: GitOptions): Promise<string | undefined> {
  const explain = (cause: string, lines: string[]) =>
    [`worktree '${worktree.name}' ${cause}, so it was not removed.`, ...lines].join("\n  ");
  try {
    const losses = await findLosses(worktree, options);
    return losses.length === 0 ? undefined : explain("has unsaved work", losses);
  } catch (error) {
    return explain("could not be checked for unsaved work", [describeError(error)]);
  }
}

/** Deletes the folder and the branch, whatever they hold, and says what became of the branch. */
export async function removeWorktree(worktree: Worktree): Promise<string> {
  const { root, path } = worktree;
  const branch = branchOf(worktree);
  const tip = await commitOf(root, `refs/heads/${branch}`);
  await git(root, ["worktree remove", "--", path]);
  if (tip === undefined) {
    return `Its branch ${branch} was gone already.`;
  }
  return git(root, ["branch", "-D", "--", branch]).then(
    () => `Deleted its branch ${branch}, which was at ${tip.slice(0, 12)}.`,
    (error: unknown) => `Its branch ${branch} stays: ${describeError(error)}`,
  );
}
