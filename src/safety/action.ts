// What a call would do, and where that lands.
import { existsSync } from "node:fs";
import { basename, dirname, join, resolve } from "node:path";
import type { Boundary } from "../core/sandbox.ts";
import type { Effect } from "../core/tool.ts";
import { isWithin, isWithinAnyCase } from "../core/within.ts";
import { expandHome, realPath } from "../platform/paths.ts";

/** An effect on a file. `path` is its real location, and `named` the absolute path before links were followed. */
export interface FileAction {
  kind: "read" | "write" | "delete" | "memory";
  path: string;
  named: string;
}

/** An effect as the policy judges it. */
export type Action = FileAction | Exclude<Effect, { path: string }>;

type Placement = "inside" | "outside" | "plank home" | "git control";

/** What makes git run a program or look elsewhere, within a git directory, its worktrees and its submodules. */
const GIT_CONTROL =
  /^\/(worktrees\/[^/]+\/|modules\/.+\/)?(hooks(\/.*)?|config(\.worktree)?|commondir|gitdir)$/s;

/** Follows the links in an effect's path. One effect may stand for several actions. */
export function resolveEffect(effect: Effect, cwd: string): Action[] {
  if (!("path" in effect)) {
    return [effect];
  }
  const { kind } = effect;
  const given = expandHome(effect.path);
  const named = resolve(cwd, given);
  const path =
    kind === "delete" ? join(realPath(cwd, dirname(given)), basename(given)) : realPath(cwd, given);
  // The result or the preview of a change can quote the file.
  const shown: Action[] = kind !== "read" && existsSync(path) ? [{ kind: "read", path, named }] : [];
  return [{ kind, path, named }, ...shown];
}

export function isFileChange(action: Action): action is FileAction & { kind: "write" | "delete" } {
  return action.kind === "write" || action.kind === "delete";
}

export function isChange({ kind }: Action): boolean {
  return kind !== "read" && kind !== "network";
}

/** The path, command line or host that an action is about. */
export function subjectOf(action: Action): string {
  switch (action.kind) {
    case "execute":
      return action.command;
    case "network":
      return action.host;
    case "unknown":
      return "";
    default:
      return action.path;
  }
}

/** Where a real path stands for a write. */
export function placeWrite(boundary: Boundary, path: string): Placement {
  const { workspace, roots, git, plankHome, grants } = boundary;
  if (isGitControl(boundary, path)) {
    return "git control";
  }
  const open = [...(workspace === undefined ? [] : [workspace]), ...roots, ...grants];
  if (isWithinAnyCase(plankHome, path)) {
    // Only a root that itself lies in plank's home opens any of it.
    return open.some((root) => isWithin(plankHome, root) && isWithin(root, path)) ? "inside" : "plank home";
  }
  const { mainCheckout } = boundary;
  const inMain = mainCheckout !== undefined && isWithinAnyCase(mainCheckout, path);
  const reaching = inMain ? roots.filter((root) => !isWithin(root, mainCheckout)) : roots;
  const others = [...reaching, ...grants, ...(git ? [git.own, git.common] : [])];
  const inside = others.some((root) => isWithin(root, path)) || isInWorkspace(boundary, path);
  return inside ? "inside" : "outside";
}

/** Started in the home folder, the workspace leaves out the files that configure the user's programs. */
function isInWorkspace({ workspace, userHome }: Boundary, path: string): boolean {
  if (workspace === undefined || !isWithin(workspace, path)) {
    return false;
  }
  return workspace !== userHome || !/^\/(\.|library(\/|$))/i.test(path.slice(workspace.length));
}

export function isGitControl({ git }: Boundary, path: string): boolean {
  const lowered = path.toLowerCase();
  const byName = [...lowered.matchAll(/\/\.git(?=\/|$)/g)].map(({ index }) =>
    lowered.slice(index + "/.git".length),
  );
  const byPlace = git && isWithinAnyCase(git.common, path) ? [lowered.slice(git.common.length)] : [];
  return [...byName, ...byPlace].some((rest) => rest === "" || GIT_CONTROL.test(rest));
}
