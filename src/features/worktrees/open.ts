import {
  appendFileSync,
  constants,
  copyFileSync,
  existsSync,
  lstatSync,
  mkdirSync,
  readFileSync,
  statSync,
  symlinkSync,
} from "node:fs";
import { dirname, join, relative } from "node:path";
import type { Configured } from "../../config/configured.ts";
import type { Settings } from "../../config/schema.ts";
import { Failure, describeError } from "../../core/failure.ts";
import { isWithin } from "../../core/within.ts";
import { WORKTREES_FOLDER, type Worktree, branchOf, liesOutside } from "../../core/worktree.ts";
import { decodeTypedText } from "../../platform/files/codec.ts";
import { findGitDirectories } from "../../platform/git-directories.ts";
import { type GitOptions, runCheckoutGit, skippedFilters } from "../../platform/git.ts";
import { waitForLock } from "../../platform/lock.ts";
import { realPath } from "../../platform/paths.ts";
import {
  findWorktreeDirectories,
  linkableFolder,
  plainFolder,
  recordOuterFolder,
} from "../../platform/worktree-folders.ts";
import { commitOf, git, ignoredAmong, records } from "./git.ts";

const INCLUDE_FILE = ".worktreeinclude";
const LARGEST_INCLUDE_FILE = 65_536;
const MOST_COPIES = 10_000;

/** What a new branch starts from: the last commit of a checkout, or a pull request of `origin`. */
type Base = { checkout: string } | { pullRequest: number };

/**
 * Makes the worktree, unless it exists, and returns what is worth telling about it.
 * A branch of its name is never reset, and a failure leaves neither a folder nor a new branch.
 */
export async function openWorktree(
  worktree: Worktree,
  base: Base,
  { home, settings }: Pick<Configured, "home" | "settings">,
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
      recordOuterFolder(home, worktree);
      return await make(worktree, join(repository, "info", "exclude"), base, settings, options);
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
  settings: Settings,
  options: GitOptions,
): Promise<string[]> {
  const { root, path } = worktree;
  requireUnlinked(path);
  if (existsSync(path)) {
    throw new Failure(`${path} exists and is no worktree of this repository. Choose another name.`);
  }
  const sparsePaths = settings["worktree.sparsePaths"].map(requirePlain);
  const branch = branchOf(worktree);
  const resumed = (await commitOf(root, `refs/heads/${branch}`)) !== undefined;
  const start = resumed
    ? ["--", path, branch]
    : ["-b", branch, "--", path, await findBase(root, base, options)];
  if (!liesOutside(worktree)) {
    hideWorktrees(worktree, excludeFile);
  }
  // Git still lists a worktree whose folder was deleted, and would refuse its name.
  await runCheckoutGit(root, ["worktree remove", "--", path]);
  try {
    await git(root, ["worktree add", ...start]);
    await checkOut(path, sparsePaths, options);
    const { linked, remarks } = await linkFolders(
      worktree,
      settings["worktree.symlinkDirectories"],
      excludeFile,
    );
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

/** Links ignored folders of the main checkout. Returns the ones linked, and a remark for each other. */
async function linkFolders(worktree: Worktree, folders: string[], excludeFile: string) {
  const linked: string[] = [];
  const remarks: string[] = [];
  for (const written of new Set(folders)) {
    try {
      linked.push(await linkFolder(worktree, written, excludeFile));
    } catch (error) {
      const name = JSON.stringify(written);
      remarks.push(`worktree.symlinkDirectories: ${name} is not linked: ${describeError(error)}`);
    }
  }
  return { linked, remarks };
}

async function linkFolder({ root, path }: Worktree, written: string, excludeFile: string): Promise<string> {
  const target = linkableFolder(root, written);
  if (target === undefined) {
    throw new Failure("it is no folder of the main checkout.");
  }
  const folder = relative(root, target);
  if ((await ignoredAmong(root, [folder])).length === 0) {
    throw new Failure("git does not ignore it.");
  }
  // A pattern such as `target/` fits a folder, and would leave the link for `git add` to find.
  addIgnoreLine(excludeFile, exactPattern(folder));
  symlinkSync(target, prepare(join(path, folder)));
  return folder;
}

/** Copies the files that `.worktreeinclude` lists and git ignores, apart from those in the `linked` folders. */
async function copyIncluded({ root, path }: Worktree, linked: string[]): Promise<void> {
  const patterns = readPatterns(join(root, INCLUDE_FILE)).map((pattern) => `--exclude=${pattern}`);
  if (patterns.length === 0) {
    return;
  }
  // A name that ends in a slash is another repository or worktree.
  const listed = records(await git(root, ["ls-files", "-z", "--others", "--ignored", ...patterns])).filter(
    (file) => !file.endsWith("/") && !linked.some((folder) => isWithin(`/${folder}`, `/${file}`)),
  );
  const files = await ignoredAmong(root, listed);
  if (files.length > MOST_COPIES) {
    throw new Failure(
      `${INCLUDE_FILE} lists ${files.length} files, and the limit is ${MOST_COPIES}. Link big folders with worktree.symlinkDirectories.`,
    );
  }
  for (const file of files.filter((name) => !lstatSync(join(path, name), { throwIfNoEntry: false }))) {
    copy(join(root, file), prepare(join(path, file)));
  }
}

function readPatterns(file: string): string[] {
  if (!existsSync(file)) {
    return [];
  }
  const status = statSync(file);
  if (!status.isFile() || status.size > LARGEST_INCLUDE_FILE) {
    throw new Failure(`${file} must be a text file of at most ${LARGEST_INCLUDE_FILE} bytes.`);
  }
  return decodeTypedText(readFileSync(file))
    .split(/[\r\n]+/)
    .map((line) => line.trim().replace(/^\.\//, "/"))
    .filter((line) => line !== "" && !line.startsWith("#"));
}

function prepare(destination: string): string {
  requireUnlinked(destination);
  mkdirSync(dirname(destination), { recursive: true });
  return destination;
}

/** A link stays one, so that what it leads to keeps the rules of its real place. */
function copy(source: string, destination: string): void {
  if (lstatSync(source).isSymbolicLink()) {
    symlinkSync(realPath("/", source), destination);
  } else {
    copyFileSync(source, destination, constants.COPYFILE_EXCL | constants.COPYFILE_FICLONE);
  }
}

/** A cloned project or a command could have planted a link, to make plank write somewhere else. */
function requireUnlinked(path: string): void {
  if (realPath("/", path) !== path) {
    throw new Failure(`${path} lies behind a symbolic link, which plank does not follow for a worktree.`);
  }
}

/** Adds a line to one of git's ignore files, unless it is there. */
function addIgnoreLine(file: string, line: string): void {
  requireUnlinked(file);
  const text = existsSync(file) ? readFileSync(file, "utf8") : "";
  if (!text.split(/\r?\n/).includes(line)) {
    mkdirSync(dirname(file), { recursive: true });
    appendFileSync(file, `${text === "" || text.endsWith("\n") ? "" : "\n"}${line}\n`);
  }
}

/** The pattern that fits this path, from the top of a checkout, and no other. */
function exactPattern(path: string): string {
  return `/${path.replaceAll(/[\\*?[ ]/g, "\\$&")}`;
}
