// The few commands that destroy what no snapshot holds, so that /undo could not bring it back.
import { existsSync, lstatSync } from "node:fs";
import { basename, join, relative } from "node:path";
import { orUndefined } from "../../core/failure.ts";
import type { Boundary } from "../../core/sandbox.ts";
import { listSome, quoteName } from "../../core/text.ts";
import { isWithin, isWithinAnyCase } from "../../core/within.ts";
import { MOST_FILE_BYTES, storedPath } from "../../platform/files/entry.ts";
import { ignoredEntries, isTooLargeIfIgnored } from "../../platform/files/ignored.ts";
import { findProjectRoot, listEntries, listFolder } from "../../platform/paths.ts";
import { type Invocation, expandPath, hasOption } from "./invocations.ts";
import { type AskGit, commitNamed } from "./repository.ts";

/** Gives what would be lost, in words that follow "destroys". */
type Judge = (call: Invocation, boundary: Boundary, git: AskGit) => Promise<string | false> | string | false;

/** A build or an install makes these again, and removing one by name is everyday work. */
const REBUILT =
  /^(node_modules|vendor|Pods|\.?venv|target|\.?build|_build|cmake-build-.*|dist|out|bin|obj|coverage|htmlcov|__pycache__|DerivedData|\.?(zig-)?cache|zig-out|\.\w+_cache|\.(next|nuxt|svelte-kit|turbo|gradle|tox|nox|dart_tool))$/;
const BUILT_FILE = /\.(log|tmp|o|a|so|dylib|exe|out|test|wasm|class|pyc|map|tsbuildinfo)$/;
/** The parts of a git directory that hold work. Locks and markers are removed to get git going again. */
const HISTORY =
  /^(\/(objects|refs|logs|reftable|modules|worktrees|lfs)(\/.*)?|\/packed-refs|\/HEAD|\/index)?$/is;
const MOST_SEARCHED = 500;
const MOST_WEIGHED = 20_000;
const MOST_NAMED = 3;

const UNREACHABLE = "commits that only the reflog or nothing at all still points to";
const REWRITTEN = "the repository's present history";

const verbOf = ({ operands }: Invocation) => operands[0]?.text ?? "";
const isDryRun = (call: Invocation) => hasOption(call, "n", "dry-run");
const isForced = (call: Invocation) => hasOption(call, "f", "force");

const JUDGES = new Map<string, Judge>(
  Object.entries({
    rm: removal,
    find: foundAndRemoved,
    "git clean": cleaning,
    "git branch": branchDeletion,
    "git push": (call) => overwritesRemote(call) && !isDryRun(call) && "commits on the remote",
    "git stash": (call) => /^(drop|clear)$/.test(verbOf(call)) && "stashed changes",
    "git reflog": (call) => /^(expire|delete|drop)$/.test(verbOf(call)) && !isDryRun(call) && UNREACHABLE,
    "git gc": ({ options }) => options.some((option) => /^--prune=(?!never)/.test(option)) && UNREACHABLE,
    "git prune": (call) => !isDryRun(call) && UNREACHABLE,
    "git filter-branch": () => REWRITTEN,
    "git filter-repo": (call) => !hasOption(call, "", "analyze", "dry-run") && REWRITTEN,
    "git worktree": (call) =>
      verbOf(call) === "remove" && isForced(call) && "a worktree's uncommitted changes",
    "git submodule": (call) =>
      verbOf(call) === "deinit" && isForced(call) && "a submodule's uncommitted changes",
  } satisfies Record<string, Judge>),
);

export async function lossFrom(
  call: Invocation,
  boundary: Boundary,
  git: AskGit,
): Promise<string | undefined> {
  const asksForHelp = call.options.includes("--help") || call.options.includes("-h");
  // A push reaches beyond the folder that it starts in.
  const isHarmless =
    call.name.startsWith("git ") && call.name !== "git push" && isScratch(call.folder, boundary);
  return asksForHelp || isHarmless
    ? undefined
    : (await JUDGES.get(call.name)?.(call, boundary, git)) || undefined;
}

/** A temp folder or a cache that has nothing to do with the project. */
function isScratch(path: string, { scratch = [], workspace, git, mainCheckout, grants }: Boundary): boolean {
  const project = [workspace && findProjectRoot(workspace), git?.common, mainCheckout, ...grants];
  const isRelated = project.some((part) => part && (isWithin(part, path) || isWithin(path, part)));
  return !isRelated && scratch.some((root) => isWithin(root, path));
}

function overwritesRemote(call: Invocation): boolean {
  const forces = hasOption(call, "fd", "force-with-lease", "mirror", "delete", "prune");
  return forces || call.operands.some(({ text }) => /^[+:]./.test(text));
}

async function removal(call: Invocation, boundary: Boundary, git: AskGit): Promise<string | false> {
  const isRecursive = hasOption(call, "rR", "recursive");
  const targets = targetsOf(call, boundary).filter((path) => isRecursive || !isRealFolder(path));
  // With a variable in front, the name alone says enough.
  const unplaced = call.operands.find(
    ({ text, certain }) => certain !== undefined && /\$.*\/\.git\/?$/.test(text),
  );
  const history = targets
    .values()
    .map((target) => historyAt(target, boundary))
    .find(Boolean);
  if (history !== undefined || unplaced !== undefined) {
    return `git's history in ${history === undefined ? unplaced?.text : shown([history], call)}`;
  }
  const isRebuilt = (path: string) =>
    relative(findProjectRoot(call.folder), path)
      .split("/")
      .some((name) => REBUILT.test(name)) || existsSync(join(path, "CACHEDIR.TAG"));
  const isWork = (path: string) => !isRebuilt(path) && !isBuiltFile(path);
  const work = targets.filter(isWork);
  const lost = (await leftOutAmong(work, call.folder, boundary, git)).filter(isWork);
  return describeIgnored(lost, call) || describeHuge(work, isWork, call);
}

/** What a build or a run writes again. */
function isBuiltFile(path: string): boolean {
  const stats = orUndefined(() => lstatSync(path));
  const isProgram = stats !== undefined && (stats.mode & 0o100) !== 0 && !basename(path).includes(".");
  return stats?.isFile() === true && (isProgram || BUILT_FILE.test(path));
}

/** Files that are too large for a snapshot whether git ignores them or not. */
function describeHuge(
  targets: string[],
  isWork: (path: string) => boolean,
  call: Invocation,
): string | false {
  const [paths, huge] = [[...targets], new Array<string>()];
  for (const path of paths.values().take(MOST_WEIGHED)) {
    const stats = orUndefined(() => lstatSync(path));
    if (stats?.isDirectory() && isWork(path)) {
      listFolder(path).forEach((name) => paths.push(join(path, name)));
    } else if (stats?.isFile() && stats.size > MOST_FILE_BYTES && isWork(path)) {
      huge.push(path);
    }
  }
  return huge.length > 0 && `files that are too large for a snapshot (${shown(huge, call)})`;
}

function targetsOf(
  { operands, folder }: Pick<Invocation, "operands" | "folder">,
  boundary: Boundary,
): string[] {
  const paths = operands.flatMap((word) => expandPath(word, folder)).map(storedPath);
  return paths.filter((path) => !isScratch(path, boundary) && orUndefined(() => lstatSync(path)));
}

/** Only where `find` takes all that it meets, or looks for `.git` by name. */
function foundAndRemoved(call: Invocation, boundary: Boundary): string | false {
  const { words, folder, text } = call;
  const firstTest = words.findIndex((word) => /^[-(!]/.test(word.text));
  const starts = targetsOf(
    { operands: firstTest > 0 ? words.slice(0, firstTest) : [{ text: "." }], folder },
    boundary,
  );
  const removes = / -delete\b| -exec(dir)? (\S*\/)?rm /.test(text);
  const isChoosy = / -(i?name|i?path|i?regex|empty|newer|size|[acm](time|min))\b/.test(text);
  const seeksGit = /(?<! !| -not) -i?name \.git (?!-prune -o)/.test(text);
  const history =
    removes && (!isChoosy || seeksGit) && starts.map((start) => historyAt(start, boundary)).find(Boolean);
  return history ? `git's history in ${shown([history], call)}` : false;
}

/** The git directory, or the part of one, that would go with `path`. */
function historyAt(path: string, { git }: Boundary): string | undefined {
  const inside =
    git && isWithinAnyCase(git.common, path)
      ? path.slice(git.common.length)
      : /^.*\/\.git(\/.*|)$/is.exec(path)?.[1];
  if (inside !== undefined) {
    return HISTORY.test(inside) && !/\.lock$|\/\w+_HEAD$/.test(inside) ? path : undefined;
  }
  return git && isWithin(path, git.common) ? git.common : repositoryUnder(path);
}

/** Breadth first and bounded, since a repository lies near the top of what holds it. */
function repositoryUnder(path: string): string | undefined {
  const folders = isRealFolder(path) ? [path] : [];
  for (const folder of folders.values().take(MOST_SEARCHED)) {
    const entries = listEntries(folder);
    if (entries.some(({ name }) => name === ".git")) {
      return join(folder, ".git");
    }
    // What a build has cloned, it clones again.
    const inner = REBUILT.test(basename(folder)) && basename(folder) !== "vendor" ? [] : entries;
    folders.push(...inner.filter((entry) => entry.isDirectory()).map(({ name }) => join(folder, name)));
  }
  return undefined;
}

async function cleaning(call: Invocation, boundary: Boundary, git: AskGit): Promise<string | false> {
  if (isDryRun(call)) {
    return false;
  }
  const { words, folder, options } = call;
  const isExclusion = (index: number) => /^(-\w*e|--exclude)$/.test(words[index - 1]?.text ?? "");
  const named = call.operands.filter((word) => !isExclusion(words.indexOf(word)));
  const spared = words.flatMap(({ text }, index) =>
    isExclusion(index) ? text : (/^--exclude=(.+)/.exec(text)?.[1] ?? []),
  );
  const expanded = named.map((word) => expandPath(word, folder).filter((path) => existsSync(path)));
  // Git has patterns of its own, so one that names no file may name any.
  const isBounded = named.length > 0 && named.every(({ text }) => !/[*?[$]|^:/.test(text));
  const targets = isBounded ? expanded.flat() : [named.length > 0 ? findProjectRoot(folder) : folder];
  const takesFolders = named.length > 0 || hasOption(call, "d");
  const forces = options.join(" ").replaceAll("--force", "-f").replaceAll(/--\S+/g, "").split("f").length - 1;
  const untracked = async (...flags: string[]) =>
    targets.length > 0
      ? git.paths(folder, ["ls-files", "-z", "--full-name", "--others", ...flags, "--", ...targets])
      : [];
  if (forces > 1 && takesFolders) {
    const nested = (await untracked()).find((path) => existsSync(join(path, ".git")));
    if (nested !== undefined) {
      return `the repository in ${shown([nested], call)}`;
    }
  }
  const ignored = hasOption(call, "xX") ? await leftOutAmong(targets, folder, boundary, git) : [];
  // To -X, an exclusion is one more thing to remove.
  const isSpared = (path: string) =>
    hasOption(call, "x") &&
    spared.some((pattern) => new Bun.Glob(pattern.replaceAll(/^\/|\/$/g, "")).match(basename(path)));
  const isTaken = (path: string) => !isSpared(path) && (takesFolders || !isRealFolder(path));
  const kept = ["--exclude-standard", ...spared.map((pattern) => `--exclude=${pattern}`)];
  const others = hasOption(call, "X")
    ? []
    : await untracked(...kept, ...(takesFolders ? [] : ["--directory"]));
  return describeIgnored(ignored.filter(isTaken), call) || describeHuge(others, isTaken, call);
}

/** What a snapshot leaves out of these paths and within them as ignored and large, a folder counting as one. */
async function leftOutAmong(
  targets: string[],
  folder: string,
  { workspace }: Boundary,
  git: AskGit,
): Promise<string[]> {
  if (targets.length === 0) {
    return [];
  }
  const flags = ["-z", "--others", "--ignored", "--exclude-standard", "--directory"];
  const listed = await git.paths(findProjectRoot(folder), ["ls-files", ...flags]);
  const ignored = ignoredEntries(listed)
    .filter((entry) => targets.some((target) => isWithin(entry, target) || isWithin(target, entry)))
    .filter(isTooLargeIfIgnored);
  // A working folder that git ignores gets a snapshot of its own.
  const isHeld = (path: string) =>
    workspace !== undefined &&
    isWithin(workspace, path) &&
    ignored.some((entry) => isWithin(entry, workspace));
  const taken = targets.flatMap((target) =>
    ignored.some((entry) => isWithin(entry, target))
      ? [target]
      : ignored.filter((entry) => isWithin(target, entry)),
  );
  return [...new Set(taken)].filter((path) => !isHeld(path));
}

function describeIgnored(large: string[], call: Invocation): string | false {
  return large.length > 0 && `ignored files that are too large for a snapshot (${shown(large, call)})`;
}

async function branchDeletion(call: Invocation, _boundary: Boundary, git: AskGit): Promise<string | false> {
  const { folder, operands } = call;
  const forces = hasOption(call, "D") || (hasOption(call, "d", "delete") && isForced(call));
  if (!forces || hasOption(call, "r", "remotes")) {
    return false;
  }
  // The names come from a variable or from xargs.
  if (operands.length === 0 || operands.some(({ certain }) => certain !== undefined)) {
    return "branches that may not be merged";
  }
  const tips = await Promise.all(operands.map(({ text }) => commitNamed(git, folder, `refs/heads/${text}`)));
  const others = [...operands.map(({ text }) => `--exclude=${text}`), "--branches", "--remotes", "--tags"];
  const own = await git.text(folder, [
    "rev-list",
    "-1",
    ...tips.flatMap((tip) => tip ?? []),
    "--not",
    ...others,
  ]);
  return own !== "" && "commits that no other branch holds";
}

function isRealFolder(path: string): boolean {
  return orUndefined(() => lstatSync(path).isDirectory()) ?? false;
}

function shown(paths: string[], { folder }: Invocation): string {
  return listSome(
    paths.map((path) => quoteName(relative(folder, path) || ".")),
    MOST_NAMED,
  );
}
