import { existsSync } from "node:fs";
import { dirname, join } from "node:path";
import { Failure, describeError } from "../../core/failure.ts";
import { WORKTREES_FOLDER, type Worktree, branchOf } from "../../core/worktree.ts";
import { findGitDirectories } from "../../platform/git-directories.ts";
import { type GitOptions, runCheckoutGit, skippedFilters } from "../../platform/git.ts";
import { waitForLock } from "../../platform/lock.ts";
import { findWorktreeDirectories, plainFolder } from "../../platform/worktree-folders.ts";
import { copyIncluded, linkFolders } from "./furnish.ts";
import { commitOf, git } from "./git.ts";
import { addIgnoreLine, requireUnlinked } from "./hide.ts";

export interface Layout {
  sparsePaths: string[];
  symlinkDirectories: string[];
}

/** What a new branch starts from: the last commit of a checkout, or a pull request of `origin`. */
export type Base = { checkout: string } | { pullRequest: number };

/**
 * Makes the worktree, unless it exists, and returns what is worth telling about it.
 * A branch of its name is never reset, and a failure leaves neither a folder nor a new branch.
 */
export async function openWorktree(
  worktree: Worktree,
  base: Base,
  layout: Layout,
  options: GitOptions,
): Promise<string[]> {
  const repository = findGitDirectories(worktree.root)?.common;
  if (repository === undefined) {
    throw new Failure(
      `${worktree.root}/.git is a link or points elsewhere, so plank makes no worktree here.`,
    );
  }
  // Without it, a plank that lost the race for a name would take back the winner's worktree.
  const lockPath = join(repository, "plank-worktrees.lock");
  requireUnlinked(lockPath);
  const lock = await waitForLock(lockPath, options.signal);
  try {
    const existing = findWorktreeDirectories(worktree);
    if (existing === undefined) {
      return await make(worktree, join(repository, "info", "exclude"), base, layout, options);
    }
    if (!existsSync(join(existing.own, "index"))) {
      throw new Failure(`${worktree.path} was never fully checked out. Delete that folder, then try again.`);
    }
    return [`It existed already, and is as it was left.${unfetched(base)}`];
  } finally {
    lock.release();
  }
}

function unfetched(base: Base): string {
  return "pullRequest" in base ? " The pull request was not fetched again." : "";
}

async function make(
  worktree: Worktree,
  excludeFile: string,
  base: Base,
  layout: Layout,
  options: GitOptions,
): Promise<string[]> {
  const { root, path } = worktree;
  requireUnlinked(path);
  if (existsSync(path)) {
    throw new Failure(`${path} exists and is no worktree of this repository. Choose another name.`);
  }
  const sparsePaths = layout.sparsePaths.map(requirePlain);
  const branch = branchOf(worktree);
  const resumed = (await commitOf(root, `refs/heads/${branch}`)) !== undefined;
  const start = resumed
    ? ["--", path, branch]
    : ["-b", branch, "--", path, await findBase(root, base, options)];
  hideWorktrees(worktree, excludeFile);
  // Git still lists a worktree whose folder was deleted, and would refuse its name.
  await runCheckoutGit(root, ["worktree remove", "--", path]);
  try {
    await git(root, ["worktree add", ...start]);
    await checkOut(path, sparsePaths, options);
    const { linked, remarks } = await linkFolders(worktree, layout.symlinkDirectories, excludeFile);
    await copyIncluded(worktree, linked);
    return [
      ...(resumed ? [`Its branch existed already, and keeps its commits.${unfetched(base)}`] : []),
      ...remarks,
      ...(await skippedFilters(path)).map(describeSkipped),
    ];
  } catch (error) {
    await takeBack(worktree, resumed);
    throw new Failure(`worktree '${worktree.name}' was not made: ${describeError(error)}`);
  }
}

/** `git clean` can delete the file in the folder, and a project's `.gitignore` can overrule the other. */
function hideWorktrees({ path }: Worktree, excludeFile: string): void {
  addIgnoreLine(excludeFile, `/${WORKTREES_FOLDER}/`);
  const ownFile = join(dirname(path), ".gitignore");
  if (!existsSync(ownFile)) {
    addIgnoreLine(ownFile, "/*");
  }
}

function requirePlain(written: string): string {
  const folder = plainFolder(written);
  if (folder === undefined) {
    throw new Failure(`worktree.sparsePaths: ${JSON.stringify(written)} is no folder within the repository.`);
  }
  return folder;
}

async function findBase(root: string, base: Base, { signal }: GitOptions): Promise<string> {
  if ("pullRequest" in base) {
    // Under a ref of its own, so that the request's commits do not count as the worktree's unsaved work.
    const ref = `refs/plank/pull/${base.pullRequest}`;
    const refspec = `+refs/pull/${base.pullRequest}/head:${ref}`;
    await git(root, ["fetch", "--quiet", "--no-tags", "--refmap=", "origin", refspec], { signal });
    return ref;
  }
  const head = await commitOf(base.checkout, "HEAD");
  if (head === undefined) {
    throw new Failure("this repository has no commit yet, and a worktree must start from one.");
  }
  return head;
}

async function checkOut(path: string, sparsePaths: string[], options: GitOptions): Promise<void> {
  if (sparsePaths.length > 0) {
    // It writes the shared configuration, which the sandbox closes, and touches no file as the index is empty.
    await git(path, ["sparse-checkout set", "--", ...sparsePaths], { signal: options.signal });
  }
  await git(path, ["reset", "--hard", "--quiet"], options);
}

async function takeBack(worktree: Worktree, keepBranch: boolean): Promise<void> {
  await runCheckoutGit(worktree.root, ["worktree remove", "--", worktree.path]);
  if (!keepBranch) {
    await runCheckoutGit(worktree.root, ["branch", "-D", "--", branchOf(worktree)]);
  }
}

function describeSkipped(filter: string): string {
  return `The repository's own filter ${JSON.stringify(filter)} was not run, so its files are as git stores them.`;
}
