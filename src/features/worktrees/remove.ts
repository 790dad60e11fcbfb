import { existsSync, lstatSync, readFileSync, readdirSync, rmdirSync } from "node:fs";
import { dirname, join } from "node:path";
import { Failure, describeError, orUndefined } from "../../core/failure.ts";
import { listSome, plural } from "../../core/text.ts";
import { type Worktree, branchOf, liesOutside } from "../../core/worktree.ts";
import type { GitOptions } from "../../platform/git.ts";
import { findWorktreeDirectories } from "../../platform/worktree-folders.ts";
import { commitOf, git, records } from "./git.ts";

const MOST_NAMES = 10;
const LARGEST_COMPARED = 64 * 1024 * 1024;
const SUBMODULE_MODE = "160000";

/** Ignored files that a build or an install makes again. Any other may be somebody's work. */
const REGENERATED =
  /(^|\/)(node_modules|target|dist|build|\.build|coverage|__pycache__|\.venv|\.tox|\.gradle|\.next|\.cache|\.\w+[-_]cache|[^/]+\.egg-info)\/|(\.(pyc|o|class|tsbuildinfo)|(^|\/)\.(DS_Store|coverage))$/;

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
  if (liesOutside(worktree)) {
    // It fails while the folder holds anything else.
    orUndefined(() => rmdirSync(dirname(path)));
  }
  if (tip === undefined) {
    return `Its branch ${branch} was gone already.`;
  }
  return git(root, ["branch", "-D", "--", branch]).then(
    () => `Deleted its branch ${branch}, which was at ${tip.slice(0, 12)}.`,
    (error: unknown) => `Its branch ${branch} stays: ${describeError(error)}`,
  );
}

/** What removing the worktree and its branch would destroy, a line for each kind. It throws if git cannot tell. */
export async function findLosses(worktree: Worktree, options: GitOptions): Promise<string[]> {
  // Git would answer for the main checkout instead. A folder that is gone may only have been moved.
  if (findWorktreeDirectories(worktree) === undefined) {
    throw new Failure(
      `its checkout is gone from ${worktree.path}, and ${branchOf(worktree)} may hold commits`,
    );
  }
  const flags = ["--porcelain", "-z", "--no-renames", "--untracked-files=all", "--ignored=matching"];
  const entries = records(await git(worktree.path, ["status", ...flags], options));
  const pathsOf = (ignored: boolean) =>
    entries.filter((entry) => entry.startsWith("!!") === ignored).map((entry) => entry.slice(3));
  const commits = await countOwnCommits(worktree);
  return [
    ...(commits > 0 ? [`${plural(commits, "commit")} not present on the base branch`] : []),
    ...listed("uncommitted file(s)", pathsOf(false)),
    ...listed(
      "ignored file(s) that the main checkout does not have in this form",
      pathsOf(true).filter((name) => holdsWork(worktree, name)),
    ),
    ...listed("submodule(s) or file(s) whose changes git status leaves out", await findUnseen(worktree)),
  ];
}

/** Commits that no other branch, tag or remote leads to. */
async function countOwnCommits(worktree: Worktree): Promise<number> {
  const { root, path } = worktree;
  const branch = branchOf(worktree);
  const own = ["HEAD", (await commitOf(root, `refs/heads/${branch}`)) ?? []].flat();
  const others = [`--exclude=${branch}`, "--branches", "--tags", "--remotes", "--glob=refs/plank/pull/*"];
  const mainHead = (await commitOf(root, "HEAD")) ?? [];
  return Number(
    await git(path, ["rev-list", "--count", ...own, "--not", ...others, ...[mainHead].flat(), "--"]),
  );
}

/** Checked-out submodules, and files marked `assume-unchanged` or `skip-worktree`. */
async function findUnseen({ path }: Worktree): Promise<string[]> {
  return records(await git(path, ["ls-files", "-z", "--stage", "-v"])).flatMap((entry) => {
    const [, tag = "", mode, name = ""] = /^(\S) (\d+) [^\t]*\t(.*)$/s.exec(entry) ?? [];
    const suspect = mode === SUBMODULE_MODE || /[a-zS]/.test(tag);
    const present = () => existsSync(join(path, name)) && !isEmptyFolder(join(path, name));
    return suspect && present() ? [name] : [];
  });
}

function isEmptyFolder(path: string): boolean {
  return lstatSync(path).isDirectory() && readdirSync(path).length === 0;
}

/** The name of a folder ends in a slash. A link holds nothing, and its target is never deleted. */
function holdsWork(worktree: Worktree, name: string): boolean {
  if (REGENERATED.test(name)) {
    return false;
  }
  const path = join(worktree.path, name);
  if (name.endsWith("/")) {
    return readdirSync(path, { withFileTypes: true }).some((entry) =>
      holdsWork(worktree, name + entry.name + (entry.isDirectory() ? "/" : "")),
    );
  }
  return lstatSync(path).isFile() && !isCopy(path, join(worktree.root, name));
}

function isCopy(path: string, original: string): boolean {
  const { size } = lstatSync(path);
  const other = existsSync(original) ? lstatSync(original) : undefined;
  const comparable = other?.isFile() === true && other.size === size && size <= LARGEST_COMPARED;
  return comparable && readFileSync(path).equals(readFileSync(original));
}

export function listed(kind: string, names: string[]): string[] {
  const shown = names.map((name) => name.replaceAll(/\p{Cc}/gu, "?"));
  return names.length === 0 ? [] : [`${names.length} ${kind}: ${listSome(shown, MOST_NAMES)}`];
}
