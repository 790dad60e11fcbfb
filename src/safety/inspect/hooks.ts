// Where a repository's hooks really lie, when that is not in its git directory.
import { statSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { orUndefined } from "../../core/failure.ts";
import type { GitDirectories } from "../../core/sandbox.ts";
import { isWithin } from "../../core/within.ts";
import { configuredHooksPath } from "../../platform/git.ts";
import { findProjectRoot, listEntries, realPath } from "../../platform/paths.ts";

const HOOK_NAMES = [
  ..."applypatch commit merge-commit rebase push auto-gc receive".split(" ").map((step) => `pre-${step}`),
  ..."applypatch commit checkout merge rewrite index-change receive update"
    .split(" ")
    .map((step) => `post-${step}`),
  ..."applypatch-msg prepare-commit-msg commit-msg reference-transaction push-to-checkout update".split(" "),
];

/** By the top of each checkout. Git is asked again only when the repository's configuration has changed. */
const known = new Map<string, { stamp: string; hooksPath: Promise<string | undefined> }>();

/** The real paths of the files and folders whose content git would run as a hook. */
export async function findHooks(cwd: string, git: GitDirectories): Promise<string[]> {
  const top = findProjectRoot(cwd);
  const given = (await hooksPathOf(top, git)) || join(git.common, "hooks");
  const folder = orUndefined(() => realPath(top, given));
  if (folder === undefined || folder === "/dev/null") {
    return [];
  }
  const entries = listEntries(folder);
  const linked = entries
    .filter((entry) => entry.isSymbolicLink() && HOOK_NAMES.includes(entry.name))
    .flatMap(({ name }) => orUndefined(() => realPath(folder, name)) ?? []);
  // Husky's stubs lie in `.husky/_`, and each runs its namesake one folder up.
  const holder = basename(folder) === "_" ? dirname(folder) : folder;
  const hooks = isWithin(holder, cwd) ? HOOK_NAMES.map((name) => join(holder, name)) : [holder];
  return [...hooks, ...linked];
}

function hooksPathOf(top: string, { own, common }: GitDirectories): Promise<string | undefined> {
  const files = [join(common, "config"), join(own, "config.worktree")];
  const statuses = files.map((file) => orUndefined(() => statSync(file, { bigint: true })));
  const stamp = statuses.map((status) => `${status?.ino} ${status?.ctimeNs}`).join();
  const last = known.get(top);
  const entry =
    last?.stamp === stamp ? last : { stamp, hooksPath: configuredHooksPath(top).catch(() => undefined) };
  known.set(top, entry);
  return entry.hooksPath;
}
