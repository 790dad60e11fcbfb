import { isWithin } from "./within.ts";

/** Where the model may write, by a file tool or by a command. Every path is real. */
export interface Boundary {
  /** The working directory, unless that lies above the user's home folder. */
  workspace: string | undefined;
  /** Temp folders, toolchain caches and `writablePaths`. */
  roots: string[];
  /** The git directory of the workspace and, for a linked worktree, the one that it shares. */
  git: GitDirectories | undefined;
  /** Set in one of plank's worktrees. It stays closed also under a root, such as a temp folder. */
  mainCheckout?: string;
  /** Closed, also under a root, until the user grants it. */
  plankHome: string;
  userHome: string;
  /** What the user has opened for the rest of the run. */
  grants: string[];
}

export interface GitDirectories {
  own: string;
  common: string;
}

/**
 * Tells how to open a refused path. `name` is the path as it should be granted on its own, which is
 * what is offered when its folder is the home folder or wider.
 */
export function howToAllow({ userHome, plankHome }: Boundary, path: string, name = path): string {
  const folder = path.slice(0, path.lastIndexOf("/"));
  const offer = isWithin(folder, userHome) ? name : `${folder}/`;
  return `The user can allow it for this run with "/sandbox allow ${offer}", or for good with "writablePaths" in ${plankHome}/sandbox.json.`;
}
