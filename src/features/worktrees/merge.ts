import { lstatSync } from "node:fs";
import { join } from "node:path";
import { Failure, describeError } from "../../core/failure.ts";
import { plural } from "../../core/text.ts";
import { type Worktree, branchOf } from "../../core/worktree.ts";
import { skippedFilters } from "../../platform/git.ts";
import { findWorktreeDirectories } from "../../platform/worktree-folders.ts";
import { commitOf, git, ignoredAmong, records } from "./git.ts";
import { listed } from "./remove.ts";

/** Merges the worktree's last commit into the branch of the main checkout, whole or not at all. */
export async function mergeWorktree(worktree: Worktree): Promise<string> {
  const { name, root } = worktree;
  try {
    const target = await targetBranch(root);
    const tip = await committedTip(worktree);
    const ahead = await countCommits(root, `HEAD..${tip}`);
    if (ahead === 0) {
      return `${target} already has every commit of worktree '${name}'.`;
    }
    await requireNoFilter(worktree);
    await requireNoIgnoredInTheWay(root, tip);
    if ((await countCommits(root, `${tip}..HEAD`)) === 0) {
      await git(root, ["merge", "--ff-only", tip]);
    } else {
      await commitMerge(worktree, tip);
    }
    return `Merged ${plural(ahead, "commit")} of worktree '${name}' into ${target}.`;
  } catch (error) {
    throw new Failure(`Worktree '${name}' was not merged: ${describeError(error)}`);
  }
}

async function targetBranch(root: string): Promise<string> {
  const branch = (await git(root, ["branch", "--show-current"])).trim();
  if (branch === "") {
    throw new Failure("the main checkout is on no branch.");
  }
  if (await isMerging(root)) {
    throw new Failure("the main checkout is in the middle of another merge.");
  }
  return branch;
}

/** The worktree's own HEAD counts, since the model may have switched branches there. */
async function committedTip(worktree: Worktree): Promise<string> {
  const { root, path } = worktree;
  const isPresent = findWorktreeDirectories(worktree) !== undefined;
  const files = isPresent ? await changedFiles(path, "all") : [];
  refuseAny("uncommitted file(s)", files, "Commit them first, or have the model do it.");
  const tip = isPresent
    ? await commitOf(path, "HEAD")
    : await commitOf(root, `refs/heads/${branchOf(worktree)}`);
  if (tip === undefined) {
    throw new Failure("it has no commit to merge.");
  }
  return tip;
}

async function requireNoFilter(worktree: Worktree): Promise<void> {
  const filters = await skippedFilters(worktree.root);
  refuseAny("filter(s) of the repository's own, which plank does not run", filters, byHand(worktree));
}

/** Git overwrites an ignored file without a word, and nothing could bring it back. */
async function requireNoIgnoredInTheWay(root: string, tip: string): Promise<void> {
  const added = await git(root, [
    "diff",
    "--name-only",
    "-z",
    "--no-renames",
    "--diff-filter=A",
    `HEAD...${tip}`,
  ]);
  const obstacles = new Set(records(added).flatMap((file) => obstacleTo(root, file) ?? []));
  const ignored = await ignoredAmong(root, [...obstacles]);
  refuseAny("ignored file(s) of the main checkout would be overwritten", ignored, "Move them away first.");
}

/** What is at `file` already, or the file that stands where one of its folders must go. */
function obstacleTo(root: string, file: string): string | undefined {
  const parts = file.split("/");
  for (let depth = 1; depth <= parts.length; depth++) {
    const path = parts.slice(0, depth).join("/");
    const status = lstatSync(join(root, path), { throwIfNoEntry: false });
    if (!status?.isDirectory()) {
      return status && path;
    }
  }
  return file;
}

/** Only a checkout with no changes can surely be put back if the merge stops halfway. */
async function commitMerge(worktree: Worktree, tip: string): Promise<void> {
  const { name, root } = worktree;
  const changed = await changedFiles(root, "no");
  refuseAny("uncommitted file(s) in the main checkout", changed, "Commit or stash them first.");
  try {
    await git(root, ["merge", "-m", `Merge worktree '${name}'`, tip]);
  } catch (error) {
    const conflicts = records(await git(root, ["diff", "--name-only", "-z", "--diff-filter=U"]));
    if (await isMerging(root)) {
      await git(root, ["reset", "--merge", "--quiet"]);
    }
    refuseAny("file(s) would conflict", conflicts, byHand(worktree));
    throw new Failure(`${describeError(error)}\n${byHand(worktree)}`);
  }
}

async function changedFiles(folder: string, untracked: "all" | "no"): Promise<string[]> {
  const flags = ["--porcelain", "-z", "--no-renames", `--untracked-files=${untracked}`];
  return records(await git(folder, ["status", ...flags])).map((entry) => entry.slice(3));
}

async function countCommits(root: string, range: string): Promise<number> {
  return Number(await git(root, ["rev-list", "--count", range, "--"]));
}

async function isMerging(root: string): Promise<boolean> {
  return (await commitOf(root, "MERGE_HEAD")) !== undefined;
}

function byHand(worktree: Worktree): string {
  return `Nothing has changed. To go on, run git merge ${branchOf(worktree)} in the main checkout.`;
}

function refuseAny(kind: string, names: string[], advice: string): void {
  const [line] = listed(kind, names);
  if (line !== undefined) {
    throw new Failure(`${line}\n${advice}`);
  }
}
