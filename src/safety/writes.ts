import type { Boundary } from "../core/boundary.ts";
import { isWithin, isWithinAnyCase } from "../core/within.ts";

export type Placement = "inside" | "outside" | "plank home" | "git control";

/** What makes git run a program or look elsewhere, within a git directory, its worktrees and its submodules. */
const GIT_CONTROL =
  /^\/(worktrees\/[^/]+\/|modules\/.+\/)?(hooks(\/.*)?|config(\.worktree)?|commondir|gitdir)$/s;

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
